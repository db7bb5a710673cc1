package controller

import (
	"slices"
	"sync"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/program"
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
	w.queue.add(noSubject, news{})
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

// visitWorkflow sees to the runs that have no self.
func (p pass) visitWorkflow(why news) standing {
	found := match{ticksOnly: true}
	loaded := true
	for _, t := range p.triggers {
		if t.Coalesce {
			_, err := t.feed.Resource(p.track.reader)
			found.ticksOnly, found.resync, loaded = false, sooner(found.resync, t.Resync), loaded && err == nil
			found.debounce = max(found.debounce, t.Debounce)
		}
	}
	if found.ticksOnly && p.program.HasSubjects() {
		return p.release(nil, kube.Resource{})
	}
	if slices.ContainsFunc(p.coalesced.drain(), p.counts) {
		p.track.loading = false
		p.track.changed.Store(true)
	}
	reconcile := p.track.takeTurn(nil, why.woken)
	// A watch that is not working wakes the run when it is. Upkeep reports it, and ticks go on.
	found.ticksOnly = found.ticksOnly || !loaded
	p.attend(found, reconcile)
	return present
}
