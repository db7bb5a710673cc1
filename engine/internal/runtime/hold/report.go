package hold

import (
	"cmp"
	"slices"

	"flowd.dev/flowd/engine/internal/data/brake"
)

// A Held is one cause's requests that wait for an approval.
type Held struct {
	brake.Hold
	// Code approves these requests, and no others.
	Code string
	// Names lists the objects, with those that hold data first.
	Names []string
	Kinds map[string]int
}

// holds returns a hold for each picked cause that has held requests. The order of the requests does not affect it.
func (k *Keeper) holds(pick func(brake.Cause) bool) (holds []brake.Hold) {
	details := map[brake.Cause][]string{}
	for e := range k.entries {
		if cause := e.Cause.Group(); e.state == held && pick(cause) {
			details[cause] = append(details[cause], e.Detail)
		}
	}
	for cause, all := range details {
		slices.Sort(all)
		// A restart forgets what changed, and the stored hold does not.
		for _, stored := range k.standing {
			if stored.Cause == cause {
				all = slices.Concat(stored.Details, all)
			}
		}
		holds = brake.Merged(holds, brake.Hold{Cause: cause}.With(slices.Compact(all)...))
	}
	return holds
}

// Report lists what is held, by cause.
func (k *Keeper) Report() (report []Held) {
	k.mu.Lock()
	defer k.mu.Unlock()
	rank := func(e *entry) int {
		if e.Always || k.options.Bounds.HoldsData(e.Object.GroupKind()) {
			return 0
		}
		return 1
	}
	for _, h := range k.holds(anyCause) {
		var entries []*entry
		for e := range k.entries {
			if e.state == held && e.Cause.Group() == h.Cause {
				entries = append(entries, e)
			}
		}
		slices.SortFunc(entries, func(a, b *entry) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name)) })
		listed := Held{Hold: h, Code: k.codeOf(h.Cause), Kinds: map[string]int{}}
		for _, e := range entries {
			listed.Names = append(listed.Names, e.Name)
			listed.Kinds[e.Object.Kind]++
		}
		report = append(report, listed)
	}
	return report
}

// Holds returns the holds and the number of requests in each. It is cheaper than Report.
func (k *Keeper) Holds() ([]brake.Hold, map[brake.Cause]int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	counts := map[brake.Cause]int{}
	for e := range k.entries {
		if e.state == held {
			counts[e.Cause.Group()]++
		}
	}
	return k.holds(anyCause), counts
}
