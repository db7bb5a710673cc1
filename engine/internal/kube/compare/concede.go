package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"flowd.dev/flowd/engine/internal/data/value"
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
		if id, _ := value.FromJSON(key); keyed && hasID(want, id) {
			if at := slices.IndexFunc(have, func(item any) bool { return hasID(item, id) }); at >= 0 {
				return have[at], h.at(member)
			}
		}
	}
	if slices.ContainsFunc(have, func(item any) bool { return value.Equal(want, item) }) {
		return want, holders{}
	}
	return nil, holders{}
}
