package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
)

// An Edit is someone else's change to a field that a manifest names.
type Edit struct {
	Path string
	// Managers is empty if the server does not say, as for a field that was removed.
	Managers []string
}

func (e Edit) String() string {
	if len(e.Managers) == 0 {
		return e.Path
	}
	return e.Path + " (by " + strings.Join(e.Managers, " and ") + ")"
}

// Concede returns desired with other people's edits of live left in place, and lists those edits.
//
// An edit takes a field out of the applier's set. So a field is conceded if it differs, others hold it, and manager
// does not. A field that nobody holds was either removed by someone or is new in the manifest. It is conceded only if
// the manifest cannot have new fields, or if manager holds nothing by which to tell.
func Concede(desired map[string]any, live *unstructured.Unstructured, manager string, mayBeNew bool) (map[string]any, []Edit) {
	h := holdersOf(live.GetManagedFields(), manager)
	if live.GetAPIVersion() == "v1" && live.GetKind() == "Secret" {
		h.foldStringData()
	}
	c := concession{unheldToo: !mayBeNew || h.ours == nil}
	return c.fields("", desired, live.Object, h, nil), c.edits
}

type concession struct {
	unheldToo bool
	edits     []Edit
}

// part returns the value to apply at a path, or nil if it is to be left out.
func (c *concession) part(path string, desired, live any, h holders) any {
	wanted, isMap := desired.(map[string]any)
	items, isList := desired.([]any)
	hasParts := len(h.members()) > 0
	switch {
	case value.Equal(desired, live), live == nil && isEmpty(desired):
		return desired
	case isMap && (hasParts || h.ours == nil && h.others == nil && live != nil):
		return c.fields(path+".", wanted, live, h, nil)
	case isList && hasParts:
		return c.items(path, items, live, h)
	case h.ours != nil, h.others == nil && !c.unheldToo:
		return desired
	}
	c.edits = append(c.edits, Edit{path, h.managers()})
	return live
}

// fields handles a map. If swappers is not empty, a field that live lacks counts as removed by those managers.
func (c *concession) fields(prefix string, desired map[string]any, live any, h holders, swappers []string) map[string]any {
	have, _ := live.(map[string]any)
	result := maps.Clone(desired)
	for _, key := range slices.Sorted(maps.Keys(desired)) {
		inner := h.at("f:" + key)
		if len(swappers) > 0 && have[key] == nil && inner.ours == nil && !isEmpty(desired[key]) {
			c.edits = append(c.edits, Edit{prefix + key, swappers})
			delete(result, key)
		} else if result[key] = c.part(prefix+key, desired[key], have[key], inner); result[key] == nil && desired[key] != nil {
			delete(result, key)
		}
	}
	return result
}

// items handles a list whose items are held one by one.
func (c *concession) items(path string, desired []any, live any, h holders) []any {
	have, _ := live.([]any)
	result := make([]any, 0, len(desired))
	for i, want := range desired {
		at := fmt.Sprintf("%s[%d]", path, i)
		fields, isMap := want.(map[string]any)
		item, inner := counterpart(want, have, h)
		switch {
		case item == nil && c.unheldToo:
			c.edits = append(c.edits, Edit{Path: at})
		case item != nil && isMap && len(inner.members()) > 0:
			// Swapping a variable's value for valueFrom removes one field, and the two cannot stand together.
			result = append(result, c.fields(at+".", fields, item, inner, inner.swappers(fields)))
		default:
			result = append(result, c.part(at, want, item, inner))
		}
	}
	return result
}

// counterpart finds the live item that has the key of want, and its holders. It is nil if there is none.
func counterpart(want any, have []any, h holders) (any, holders) {
	for _, member := range h.members() {
		key, keyed := strings.CutPrefix(member, "k:")
		if id, _ := value.FromJSON(key); keyed && fieldset.HasID(want, id) {
			if at := slices.IndexFunc(have, func(item any) bool { return fieldset.HasID(item, id) }); at >= 0 {
				return have[at], h.at(member)
			}
		}
	}
	if slices.ContainsFunc(have, func(item any) bool { return value.Equal(want, item) }) {
		return want, holders{}
	}
	return nil, holders{}
}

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
	for _, other := range h.others {
		plain := value.Map(other.fields, "f:stringData")
		if len(plain) == 0 {
			continue
		}
		other.fields["f:data"] = value.Merge(value.Map(other.fields, "f:data"), plain)
		for member := range plain {
			delete(value.Map(h.ours, "f:data"), member)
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
