package trigger

import (
	"slices"
	"sync"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
)

type change struct {
	trigger       *Trigger
	before, after *kube.Object
}

// counts reports whether the change is one of the events that its trigger asks for. A `where` that fails counts as
// a match, because one run too many is harmless and one too few is not.
func (c change) counts(env *expression.Env) bool {
	was, is := c.trigger.mayMatch(c.before, env), c.trigger.mayMatch(c.after, env)
	wanted := func(event program.Event) bool { return slices.Contains(c.trigger.Events, event) }
	if was && is && c.before.UID == c.after.UID {
		return wanted(program.Update)
	}
	return is && wanted(program.Create) || was && wanted(program.Delete)
}

// A changeBuffer holds the changes that coalesced watches see until a worker looks at them. Evaluating a slow `where`
// in the cache's callback would stall every workflow.
type changeBuffer struct {
	mu      sync.Mutex
	changes []change
}

func (b *changeBuffer) add(c change) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changes = append(b.changes, c)
}

func (b *changeBuffer) drain() (changes []change) {
	b.mu.Lock()
	defer b.mu.Unlock()
	changes, b.changes = b.changes, nil
	return changes
}

// Coalesced returns the match for the runs that have no subject. While a coalesced watch is not working only ticks go
// on, and reader is woken when it works again.
func (s *Set) Coalesced(reader *cache.Reader) (match Match) {
	found, working := false, true
	for _, t := range s.All {
		if t.Coalesce {
			_, err := t.Feed.Resource(reader)
			match.add(t)
			found, working = true, working && err == nil
		}
	}
	match.TicksOnly = !found || !working
	return match
}

// TakeChanges reports whether a coalesced watch has seen a change that counts since the last call.
func (s *Set) TakeChanges(env *expression.Env) bool {
	return slices.ContainsFunc(s.changes.drain(), func(c change) bool { return c.counts(env) })
}
