package compare

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/value"
)

// A fieldSet is in FieldsV1 form. It is nil where nothing is held, and empty where a value is held whole.
type fieldSet = map[string]any

// holders says who holds which parts of one value.
type holders struct {
	ours   fieldSet
	others []holder
}

type holder struct {
	manager string
	fields  fieldSet
}

// holdersOf sorts an object's managed fields into what manager applied, and what others hold.
func holdersOf(entries []metav1.ManagedFieldsEntry, manager string) (h holders) {
	for _, entry := range entries {
		if entry.FieldsV1 == nil {
			continue
		}
		parsed, _ := value.FromJSON(string(entry.FieldsV1.GetRawBytes()))
		fields, _ := parsed.(fieldSet)
		if entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" {
			h.ours = fields
		} else if len(fields) > 0 {
			h.others = append(h.others, holder{entry.Manager, fields})
		}
	}
	return h
}

// foldStringData counts a Secret's values as held by whoever applied them as stringData. The server does not.
func (h holders) foldStringData() {
	ours, _ := h.ours["f:data"].(fieldSet)
	for _, other := range h.others {
		plain, _ := other.fields["f:stringData"].(fieldSet)
		if len(plain) == 0 {
			continue
		}
		encoded, _ := other.fields["f:data"].(fieldSet)
		other.fields["f:data"] = value.Merge(encoded, plain)
		for member := range plain {
			delete(ours, member)
		}
	}
}

func (h holders) at(member string) (inner holders) {
	inner.ours, _ = h.ours[member].(fieldSet)
	for _, other := range h.others {
		if fields, held := other.fields[member].(fieldSet); held {
			inner.others = append(inner.others, holder{other.manager, fields})
		}
	}
	return inner
}

// members are the parts that anyone holds, sorted. A value that is held whole has none.
func (h holders) members() []string {
	members := slices.Collect(maps.Keys(h.ours))
	for _, other := range h.others {
		members = slices.AppendSeq(members, maps.Keys(other.fields))
	}
	slices.Sort(members)
	return slices.Compact(members)
}

// managers returns the names of the other holders.
func (h holders) managers() (names []string) {
	for _, other := range h.others {
		names = append(names, other.manager)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// swappers names the managers that added a field which the manifest lacks to a list item that they did not create.
func (h holders) swappers(wanted map[string]any) []string {
	return holders{others: slices.DeleteFunc(slices.Clone(h.others), func(other holder) bool {
		if other.fields["."] != nil {
			return true
		}
		for member := range other.fields {
			if wanted[strings.TrimPrefix(member, "f:")] == nil {
				return false
			}
		}
		return true
	})}.managers()
}
