package hold

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
)

const (
	// mostChanges is how many objects a round names before it names only their kinds.
	mostChanges = 20
	// mostSpent is how many changes are remembered, so that deletes which come late are added to the earlier ones.
	mostSpent = 1000
)

// A Moment is a reading of the keeper's logical clock, which orders requests and counts.
type Moment uint64

func (e *entry) change() change {
	if e.Cause == brake.Edit {
		return change{cause: brake.Edit}
	}
	return change{e.Cause.Group(), e.ChangeID}
}

func (k *Keeper) count(into *brake.Tally, kind schema.GroupKind, objects int) {
	into.Count(kind.String(), objects, k.options.Bounds.HoldsData(kind))
}

// harmless reports whether a cause could delete all that the workflow owns and stay within the bounds. Its deletes then
// need no count.
func (k *Keeper) harmless(e *entry, owned map[schema.GroupKind]int) bool {
	var all brake.Tally
	for kind, objects := range owned {
		k.count(&all, kind, objects)
	}
	all.Add(k.spent[e.change()].taken)
	return !k.options.Bounds.Exceeds(e.Cause, all, nil)
}

// pass clears a request, and adds it to what its change has been allowed to delete.
func (k *Keeper) pass(e *entry, owned map[schema.GroupKind]int) {
	e.state = cleared
	if e.Cause != brake.Edit && e.ChangeID == 0 {
		return
	}
	if len(k.spent) > mostSpent {
		maps.DeleteFunc(k.spent, func(c change, _ spending) bool { return c.cause != brake.Edit })
	}
	spent, known := k.spent[e.change()]
	if !known {
		spent.owned = censusOf(owned)
	}
	k.count(&spent.taken, e.Object.GroupKind(), 1)
	k.spent[e.change()] = spent
}

// Uncounted reports whether any request waits for a count, and which changes led to those that do.
func (k *Keeper) Uncounted() (changes []brake.Change, now Moment, found bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	named, kinds := map[brake.Change]bool{}, map[brake.Change]bool{}
	for e := range k.entries {
		if e.state != counting {
			continue
		}
		found = true
		for _, c := range e.Changes {
			named[c], kinds[brake.Change{APIVersion: c.APIVersion, Kind: c.Kind}] = true, true
		}
	}
	if len(named) > mostChanges {
		named = kinds
	}
	return slices.Collect(maps.Keys(named)), k.clock, found
}

// UncountedIDs returns the ChangeIDs of the requests that wait for a count, as far as a round has room.
func (k *Keeper) UncountedIDs() []uint64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	ids := map[uint64]bool{}
	for e := range k.entries {
		if e.state == counting && e.Cause != brake.Edit && e.ChangeID != 0 && len(ids) < mostSpent {
			ids[e.ChangeID] = true
		}
	}
	return slices.Sorted(maps.Keys(ids))
}

// Ballot adds up the requests that wait for a count, and what their changes have deleted. So it does for the changes
// with these IDs, whose late deletes are another shard's.
func (k *Keeper) Ballot(ids ...uint64) (brake.Ballot, Moment) {
	owned, _ := k.options.Owned()
	k.mu.Lock()
	defer k.mu.Unlock()
	ballot := brake.Ballot{Tallies: map[brake.Cause]brake.Tally{}, Owned: censusOf(owned)}
	// Another shard may be the one with late deletes of an edit.
	changes := map[change]bool{{cause: brake.Edit}: true}
	for _, id := range ids {
		changes[change{brake.Input, id}] = true
	}
	for e := range k.entries {
		if e.state == counting {
			tally := ballot.Tallies[e.Cause.Group()]
			k.count(&tally, e.Object.GroupKind(), 1)
			ballot.Tallies[e.Cause.Group()], changes[e.change()] = tally, true
			ballot.Holds = brake.Merged(ballot.Holds, e.asHold())
		}
	}
	for c := range changes {
		tally := ballot.Tallies[c.cause]
		tally.Add(k.spent[c].taken)
		if ballot.Tallies[c.cause] = tally; c.cause != brake.Edit {
			ballot.Owned.Raise(k.spent[c].owned)
		}
	}
	return ballot, k.clock
}

func censusOf(owned map[schema.GroupKind]int) brake.Census {
	return lo.MapKeys(owned, func(_ int, kind schema.GroupKind) string { return kind.String() })
}

// Decide applies the result of a count. The count began at one moment, and this shard cast its ballot at the other. A
// change that came in between may have been counted only in part, so its requests wait for the next count.
func (k *Keeper) Decide(heldCauses []brake.Cause, began, cast Moment) {
	owned, _ := k.options.Owned()
	k.mu.Lock()
	defer k.mu.Unlock()
	for e := range k.entries {
		if e.state == counting && e.asked <= cast && slices.Contains(heldCauses, e.Cause.Group()) {
			k.hold(e)
		}
	}
	k.join()
	whole := map[change]bool{{cause: brake.Edit}: true}
	for e := range k.entries {
		if e.state == counting && e.asked <= began && e.ChangeID != 0 && e.ChangeID != BeforeStart {
			whole[e.change()] = true
		}
	}
	for e := range k.entries {
		if e.state == counting && (e.asked <= began || whole[e.change()] && e.asked <= cast) {
			if k.pass(e, owned); e.Cause == brake.Edit {
				// A subject that has yet to run may add to these after a restart.
				e.state, k.edited = passed, append(k.edited, e.storedDigest())
			} else {
				e.asker.Wake()
			}
		}
	}
}

// Follow takes in the holds that the shards have stored.
func (k *Keeper) Follow(record brake.Record) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.standing = brake.Merged(record.Holds(), k.holds(brake.Cause.Counted)...)
	k.join()
}

// join holds each request that waits for a count and that a standing hold covers.
func (k *Keeper) join() {
	for e := range k.entries {
		if e.state == counting && k.covered(e) {
			k.hold(e)
		}
	}
}
