package hold

import (
	"cmp"
	"encoding/base32"
	"encoding/binary"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

const (
	// mostCodes is how many earlier states of the holds can still be approved.
	mostCodes = 256
	// mostStored keeps the approvals of all shards within one Secret. Any more need a new approval after a restart.
	mostStored = 40_000
)

// A code stands for the requests of one cause that were held at one moment. It is a digest of their IDs, so it means
// the same after a restart, and never approves another object.
type code struct {
	text  string
	cause brake.Cause
	at    Moment
}

// letters has no digits, so that YAML reads any code as a string.
var letters = base32.NewEncoding("abcdefghijklmnopqrstuvwxyzBDFHKM").WithPadding(base32.NoPadding)

func spell(digest uint64) string {
	return letters.EncodeToString(binary.BigEndian.AppendUint64(nil, digest))
}

func (e *entry) storedDigest() string { return spell(e.digest) }

// codeOf returns the code for a cause's held requests as they are now.
func (k *Keeper) codeOf(cause brake.Cause, entries []*entry) code {
	sum := lo.SumBy(entries, func(e *entry) uint64 { return e.digest })
	return code{spell(sum), cause, k.clock}
}

func (k *Keeper) heldByCause() map[brake.Cause][]*entry {
	byCause := map[brake.Cause][]*entry{}
	for e := range k.entries {
		if e.state == held {
			byCause[e.Cause.Group()] = append(byCause[e.Cause.Group()], e)
		}
	}
	return byCause
}

// Approve approves the requests that the given codes stand for, and counts them. They go ahead only after Stored.
func (k *Keeper) Approve(given []string) (count int) {
	if len(given) == 0 {
		return 0
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for cause, entries := range k.heldByCause() {
		// The present code counts too, as it may have been shown before a restart.
		matching := slices.DeleteFunc(append(slices.Clone(k.codes), k.codeOf(cause, entries)), func(c code) bool {
			return c.cause != cause || !slices.Contains(given, c.text)
		})
		for _, e := range entries {
			if slices.ContainsFunc(matching, func(c code) bool { return e.heldAt <= c.at }) {
				e.state, e.byApproval = approved, true
				count++
			}
		}
	}
	return count
}

func anyCause(brake.Cause) bool { return true }

// Part returns what the shard must store now. settled means that every subject has had its run. Until then what was
// stored before is kept, since it may be about objects that have not been found yet.
func (k *Keeper) Part(stored brake.Part, settled bool, shards int) brake.Part {
	k.mu.Lock()
	defer k.mu.Unlock()
	var fresh []string
	approving := false
	for e := range k.entries {
		settled, approving = settled && e.state != counting, approving || e.byApproval
		// A request that was approved before the start may be stored only in another shard's part.
		if e.state == approved || e.byApproval && len(stored.Approved) == 0 {
			fresh = append(fresh, e.storedDigest())
		}
	}
	part := stored
	part.Spent = slices.Clone(k.edited[:min(len(k.edited), mostStored/shards)])
	if settled {
		k.inherited, part.Open, part.Holds = brake.Meant, brake.Meant, nil
		if !approving {
			k.approvals, part.Approved = map[string]bool{}, nil
		}
	}
	part.Holds = brake.Merged(part.Holds, k.holds(brake.Cause.Counted)...)
	if len(fresh) > 0 {
		all := slices.Compact(slices.Sorted(slices.Values(append(fresh, part.Approved...))))
		part.Approved = all[:min(len(all), mostStored/shards)]
	}
	return part
}

// Stored says that the Part has been stored, and lets the requests go ahead that waited for that.
func (k *Keeper) Stored() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for e := range k.entries {
		if e.state == approved {
			k.approvals[e.storedDigest()] = true
		}
		if e.state == approved || e.state == passed {
			e.state = cleared
			e.asker.Wake()
		}
	}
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

// Report lists what is held, by cause. It remembers the codes, so that they still work once more has been held.
func (k *Keeper) Report() (report []workflowstatus.Held) {
	k.mu.Lock()
	defer k.mu.Unlock()
	rank := func(e *entry) int {
		if e.Always || k.options.Bounds.HoldsData(e.Object.GroupKind()) {
			return 0
		}
		return 1
	}
	byCause := k.heldByCause()
	for _, h := range k.holds(anyCause) {
		entries := byCause[h.Cause]
		slices.SortFunc(entries, func(a, b *entry) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name)) })
		shown := k.codeOf(h.Cause, entries)
		k.codes = slices.DeleteFunc(k.codes, func(c code) bool { return c.text == shown.text })
		k.codes = append(k.codes[max(0, len(k.codes)-mostCodes):], shown)
		listed := workflowstatus.Held{Cause: h.Cause, Message: h.String(), Approval: shown.text, Kinds: map[string]int{}}
		for _, e := range entries {
			listed.Objects = append(listed.Objects, e.Name)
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
	counts := lo.MapValues(k.heldByCause(), func(entries []*entry, _ brake.Cause) int { return len(entries) })
	return k.holds(anyCause), counts
}
