package replica

import (
	"bytes"
	"encoding/json"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
)

const (
	// workflowBytes is what any running workflow takes, and markBytes what the parser takes for each value of its text.
	workflowBytes, markBytes = 100 << 10, 500

	noRoomReason = "NoRoom"
)

// crowdedPause is the time between the attempts to load a Workflow that does not fit.
func crowdedPause() time.Duration { return wait.Jitter(30*time.Second, 1) }

// A programRoom keeps the compiled versions of one Workflow resource within its tenant's share of the memory.
type programRoom struct {
	holdings map[*program.Program]*capacity.Holding
	// evicted is set when one of them has to make room.
	evicted atomic.Pointer[error]
}

// compileInRoom compiles a resource with this spec, which it decodes only once there is room for that.
func (m *member) compileInRoom(o *kube.Object, spec json.RawMessage) (p *program.Program, err error) {
	share := m.options.Pool.Share(m.id.Namespace, m.id.Name)
	holding := share.Hold(func(cause error) {
		m.room.evicted.Store(&cause)
		m.ask(look)
	})
	defer func() {
		if p == nil {
			_ = holding.Resize(0)
		}
	}()
	needed := workflowBytes + 3*len(spec)
	for _, mark := range []string{",", "[", "{", `\n`} {
		needed += markBytes * bytes.Count(spec, []byte(mark))
	}
	claim := share.Load(m.ctx, holding)
	defer claim.End()
	if err = claim.Take(int64(needed)); err == nil {
		claim.Work(time.Duration(10 * needed))
		p, err = compile.Resource(o.Abridged(nil, map[string]any{"spec": spec}).Content(), compile.Options{Steps: m.options.Steps, Claim: claim})
	}
	// A check of its fields compiles it again, beside this copy.
	if refusal := claim.Double(); refusal != nil {
		return nil, refusal
	}
	if p != nil {
		m.room.holdings[p] = holding
	}
	return p, err
}

// mindEviction stops a workflow whose program has been evicted.
func (m *member) mindEviction() {
	if cause := m.room.evicted.Swap(nil); cause != nil {
		m.program = nil
		m.reject(*cause)
	}
}

// freeUnused gives back the memory of each version that neither runs nor is being checked.
func (m *member) freeUnused() {
	for p, holding := range m.room.holdings {
		if p != m.program && (m.candidate == nil || p != m.candidate.program) {
			_ = holding.Resize(0)
			delete(m.room.holdings, p)
		}
	}
}
