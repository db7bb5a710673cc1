package controller

import (
	"slices"
	"sync"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/outcome"
	"flowd.dev/flowd/engine/internal/program"
)

type change struct {
	trigger       *trigger
	before, after *kube.Object
}

// An eventBuffer holds changes until a worker looks at them: a `where` is never evaluated in the cache's callback,
// where a slow one would stall every workflow.
type eventBuffer struct {
	mu      sync.Mutex
	changes []change
}

func (w *workflow) noteEvent(t *trigger, before, after *kube.Object) {
	w.coalesced.mu.Lock()
	w.coalesced.changes = append(w.coalesced.changes, change{t, before, after})
	w.coalesced.mu.Unlock()
	w.queue.add(coalescedKey, news{})
}

func (b *eventBuffer) drain() []change {
	b.mu.Lock()
	defer b.mu.Unlock()
	changes := b.changes
	b.changes = nil
	return changes
}

// counts takes a `where` that fails for a match: one run too many is harmless, and one too few is not.
func (p pass) counts(c change) bool {
	matches := func(o *kube.Object) bool {
		ok, err := c.trigger.matches(o, p.env)
		return ok || err != nil
	}
	was, is := matches(c.before), matches(c.after)
	same := was && is && c.before.UID == c.after.UID
	wanted := func(event program.Event) bool { return slices.Contains(c.trigger.Events, event) }
	return same && wanted(program.Update) || !same && (is && wanted(program.Create) || was && wanted(program.Delete))
}

// coalesce is the run with no self.
func (p pass) coalesce(why news) standing {
	if !slices.ContainsFunc(p.coalesced.drain(), p.counts) && !why.woken {
		return present
	}
	var resync time.Duration
	coalescing := false
	for _, t := range p.triggers {
		if !t.Coalesce {
			continue
		}
		coalescing, resync = true, sooner(resync, t.Resync)
		if _, err := t.feed.Resource(p.subject.reader); err != nil {
			p.conclude(p.begin(nil, kube.Resource{}, false), resultOf(outcome.ErrSyncing))
			return present
		}
	}
	if !coalescing {
		return p.release(nil, kube.Resource{})
	}
	p.reconcile(p.begin(nil, kube.Resource{}, false), resync)
	return present
}
