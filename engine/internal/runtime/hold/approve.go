package hold

import (
	"cmp"
	"encoding/base32"
	"encoding/binary"
	"slices"

	"flowd.dev/flowd/engine/internal/data/brake"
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
	at    uint64
}

// The letters leave out digits, so that YAML reads any code as a string.
var letters = base32.NewEncoding("abcdefghijklmnopqrstuvwxyzBDFHKM").WithPadding(base32.NoPadding)

func spell(digest uint64) string {
	return letters.EncodeToString(binary.BigEndian.AppendUint64(nil, digest))
}

func (e *entry) storedDigest() string { return spell(e.digest) }

// codeOf returns the code for a cause's held requests as they are now, and remembers it.
func (k *Keeper) codeOf(cause brake.Cause) string {
	var sum uint64
	for e := range k.entries {
		if e.state == held && e.Cause.Group() == cause {
			sum += e.digest
		}
	}
	text := spell(sum)
	k.codes = slices.DeleteFunc(k.codes, func(c code) bool { return c.text == text })
	k.codes = append(k.codes[max(0, len(k.codes)-mostCodes):], code{text, cause, k.clock})
	return text
}

// Approve approves the requests that the given codes stand for, and counts them. They go ahead only after Stored.
func (k *Keeper) Approve(given []string) (count int) {
	if len(given) == 0 {
		return 0
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	isGiven := func(c code) bool { return slices.Contains(given, c.text) }
	shown := slices.Clone(k.codes)
	for _, h := range k.holds(anyCause) {
		k.codeOf(h.Cause)
	}
	matching := slices.DeleteFunc(slices.Concat(shown, k.codes), func(c code) bool { return !isGiven(c) })
	// Codes that nobody has been shown must not push out those that someone may be reading.
	k.codes = shown
	for e := range k.entries {
		if e.state == held && slices.ContainsFunc(matching, func(c code) bool { return c.cause == e.Cause.Group() && e.heldAt <= c.at }) {
			e.state, e.byApproval = approved, true
			count++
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
	if settled {
		k.inherited, part.Open, part.Holds = brake.Meant, brake.Meant, nil
		if !approving {
			k.approvals, part.Approved = nil, nil
		}
	}
	part.Holds = brake.Merged(part.Holds, k.holds(brake.Cause.Counted)...)
	if len(fresh) > 0 {
		all := slices.Compact(slices.Sorted(slices.Values(append(fresh, part.Approved...))))
		part.Approved = all[:min(len(all), mostStored/shards)]
	}
	return part
}

// Stored says that the approvals have been stored, and lets the approved requests go ahead.
func (k *Keeper) Stored() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for e := range k.entries {
		if e.state == approved {
			if e.state = cleared; k.approvals == nil {
				k.approvals = map[string]bool{}
			}
			k.approvals[e.storedDigest()] = true
			e.asker.Wake()
		}
	}
}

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
