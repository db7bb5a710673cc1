package loopguard

import (
	"sync/atomic"

	"flowd.dev/flowd/engine/internal/kube"
)

// Echoes remembers some versions that a workflow's busy subjects have lately written, so that one subject does not take
// another's write for a person's edit. The zero value is ready, and it is safe for concurrent use.
type Echoes struct{ slots [128]atomic.Uint64 }

func (e *Echoes) add(id uint64, o *kube.Object) { e.slot(id).Store(id ^ digest(o.Version)) }

func (e *Echoes) has(id uint64, o *kube.Object) bool {
	return e.slot(id).Load() == id^digest(o.Version)
}

// slot is shared by many objects. One that is forgotten only delays the finding of a loop.
func (e *Echoes) slot(id uint64) *atomic.Uint64 { return &e.slots[id%uint64(len(e.slots))] }
