package workflowstatus

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/store/shard"
)

// heldBytes is the room for the names of held objects, which all shards and causes share.
const heldBytes = 128 << 10

// A Held is the deletes of one cause that wait for an approval. Its text has secrets masked.
type Held struct {
	Cause brake.Cause `json:"cause"`
	// Message names the cause.
	Message string `json:"message"`
	// Kinds counts all the held objects. Objects names as many as there is room for, with those that hold data first.
	Kinds   map[string]int `json:"kinds"`
	Objects []string       `json:"objects"`
	// Approval is the code that approves these deletes, and no others. Each shard has a Held and a code of its own.
	Approval string    `json:"approval"`
	Shard    int       `json:"shard,omitempty"`
	Since    time.Time `json:"since,omitzero"`
}

func (h Held) Count() int { return lo.Sum(lo.Values(h.Kinds)) }

// Summary is as in "3 ConfigMap, 1 Secret".
func (h Held) Summary() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(h.Kinds)) {
		parts = append(parts, fmt.Sprintf("%d %s", h.Kinds[kind], kind))
	}
	return strings.Join(parts, ", ")
}

func Approvals(holds []Held) []string {
	return lo.Map(holds, func(h Held, _ int) string { return h.Approval })
}

// ByCause puts the shards' holds together, with their codes joined by commas.
func ByCause(holds []Held) (joined []Held) {
	for _, h := range holds {
		at := slices.IndexFunc(joined, func(other Held) bool { return other.Cause == h.Cause })
		if at < 0 {
			h.Shard, h.Kinds, h.Objects = 0, maps.Clone(h.Kinds), slices.Clone(h.Objects)
			joined = append(joined, h)
			continue
		}
		all := &joined[at]
		all.Objects, all.Approval = append(all.Objects, h.Objects...), all.Approval+","+h.Approval
		slices.Sort(all.Objects)
		for kind, objects := range h.Kinds {
			all.Kinds[kind] += objects
		}
		if h.Since.Before(all.Since) {
			all.Since = h.Since
		}
	}
	return joined
}

// Total counts all that waits for an approval.
func Total(holds []Held) int { return lo.SumBy(holds, Held.Count) }

// HeldDeletes is like Total, but leaves out the subjects that wait for their once memory.
func HeldDeletes(holds []Held) int {
	return Total(slices.DeleteFunc(slices.Clone(holds), func(h Held) bool { return h.Cause == brake.Memory }))
}

func (s Status) heldWith(from shard.Shard, reported []Held, now time.Time) (all []Held) {
	shards := from.Total()
	for _, h := range reported {
		h.Shard, h.Since = from.Index, now.UTC().Truncate(time.Second)
		if at := slices.IndexFunc(s.Held, func(earlier Held) bool { return earlier.Cause == h.Cause }); at >= 0 {
			h.Since = s.Held[at].Since
		}
		room := heldBytes / shards / len(reported)
		if full := slices.IndexFunc(h.Objects, func(name string) bool { room -= len(name) + len(`"",`); return room < 0 }); full >= 0 {
			h.Objects = h.Objects[:full]
		}
		all = append(all, h)
	}
	for _, h := range s.Held {
		divided := slices.ContainsFunc(s.Shards, func(p Part) bool { return p.Shard == h.Shard && p.Of == from.Count })
		if h.Shard != from.Index && divided {
			all = append(all, h)
		}
	}
	slices.SortFunc(all, func(a, b Held) int { return cmp.Or(cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Shard, b.Shard)) })
	return all
}

func (s Status) heldMessage() string {
	var causes []string
	for _, h := range ByCause(s.Held) {
		if h.Cause != brake.Memory {
			causes = append(causes, fmt.Sprintf("%s for %s", h.Summary(), h.Message))
		}
	}
	return clip("deletes are held: "+strings.Join(causes, "; ")+". Undo the cause, or see flowd approve.", longestProblem)
}
