// Package brake decides which deletes flowd may send by itself, and which wait for an approval. It does no I/O.
//
// Attribute names the cause of one delete from what a run knows. The deletes of a cause are then added up in a Tally,
// over all subjects and shards, and Exceeds says whether they are held. A Record is what must outlast a restart,
// and carries the Poll by which shards add up their tallies.
package brake

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
)

// Bounds are a workflow's spec.brake.
type Bounds struct {
	Off bool
	// Objects is how many objects one cause may delete without an approval. A change to what runs read may delete more,
	// as long as that stays within Percent of each kind.
	Objects, Percent int
	// Kinds are further kinds that hold data. Each is a Kind of any group, or Kind.group.
	Kinds []string
}

// Default is the bounds of a workflow that sets none.
var Default = Bounds{Objects: 10, Percent: 30}

// HoldsData is [kinds.HoldsData], and also true of the workflow's own Kinds.
func (b Bounds) HoldsData(kind schema.GroupKind) bool {
	return kinds.HoldsData(kind) || slices.ContainsFunc(b.Kinds, func(name string) bool {
		return strings.EqualFold(name, kind.Kind) || strings.EqualFold(name, kind.String())
	})
}

// mostObjects is the most that a change of input may delete, however small a share that is.
const mostObjects = 500

// A Census counts objects by Kind.group.
type Census map[string]int

// Raise sets each count to the higher of its own and the other's.
func (c Census) Raise(other Census) {
	for kind, objects := range other {
		c[kind] = max(c[kind], objects)
	}
}

// A Tally counts the objects that some deletes would remove.
type Tally struct {
	Kinds Census `json:"kinds,omitempty"`
	// Data means that one of the objects holds data.
	Data bool `json:"data,omitempty"`
}

func (t *Tally) Count(kind string, objects int, data bool) {
	if t.Kinds == nil {
		t.Kinds = Census{}
	}
	t.Kinds[kind] += objects
	t.Data = t.Data || data
}

func (t *Tally) Add(other Tally) {
	for kind, objects := range other.Kinds {
		t.Count(kind, objects, other.Data)
	}
}

// Exceeds reports whether the deletes of one cause are held, given all that the workflow owns.
func (b Bounds) Exceeds(cause Cause, deletes Tally, owned Census) bool {
	// A kind that loses only a small share counts towards the total alone.
	total, inLargeShares := 0, 0
	for kind, objects := range deletes.Kinds {
		if total += objects; objects*100 > b.Percent*owned[kind] {
			inLargeShares += objects
		}
	}
	switch {
	case total == 0 || cause == Meant:
		return false
	case !cause.Counted():
		return true
	case b.Off:
		return false
	case deletes.Data:
		return true
	case cause == Edit:
		return total > b.Objects
	}
	return inLargeShares > b.Objects || total > max(mostObjects, b.Objects)
}
