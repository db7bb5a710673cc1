// Package compare decides, without asking the server, whether a write would change anything.
package compare

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
)

// A Verdict says whether an object has drifted. The highest of its fields' is the object's.
type Verdict int

const (
	// Intact needs no request.
	Intact Verdict = iota
	// Unsure depends on the kind's schema, so only a dry run can tell.
	Unsure
	// Drifted needs an apply.
	Drifted
)

// Drift tells whether someone has changed a field of live that was applied as in desired.
//
// Values alone cannot tell, since the server defaults, normalises and drops them. Ownership can: whoever edits
// or removes a field takes it out of the applier's set. So a field has drifted only if it differs and has left
// the set, which applied holds in FieldsV1 form.
func Drift(desired, live map[string]any, applied []byte) Verdict {
	c := comparison{builtIn: kinds.OfKubernetes(object.KindOf(desired).GroupKind())}
	return c.fieldsDrift(desired, live, fieldset.Parse(applied))
}

// A comparison is builtIn if the server keeps the object as a Go struct, which drops what is empty.
type comparison struct{ builtIn bool }

// drift judges one value. held is the value's part of the field set, and nil if none of it is held.
func (c comparison) drift(desired, live, held any) Verdict {
	set, _ := held.(map[string]any)
	list, isList := desired.([]any)
	_, isMap := desired.(map[string]any)
	switch {
	case len(set) > 0 && isList:
		return c.itemsDrift(list, live, set)
	case len(set) > 0:
		return c.fieldsDrift(desired, live, set)
	case set != nil:
		// A map or list that has lost all its entries looks just like one that is held whole.
		if (isMap || isList) && !isEmpty(desired) && !MayBeCosmetic(desired, live, false) {
			return Unsure
		}
		return Intact
	case value.Equal(desired, live), c.builtIn && isList && len(list) == 0 && live == nil:
		return Intact
	case isEmpty(desired):
		// An empty list is never held if its items are owned one by one, and has been lost if it is atomic.
		// An empty map, such as emptyDir, may or may not mean something.
		return Unsure
	}
	return Drifted
}

func (c comparison) fieldsDrift(desired, live any, set map[string]any) Verdict {
	verdict := Intact
	for key, want := range value.Map(desired) {
		verdict = max(verdict, c.drift(want, value.At(live, key), set["f:"+key]))
	}
	return verdict
}

// itemsDrift is for a list whose items are owned one by one, by key ("k:") or by value ("v:").
func (c comparison) itemsDrift(desired []any, live any, set map[string]any) Verdict {
	have, _ := live.([]any)
	type heldItem struct{ id, live, fields any }
	var held []heldItem
	for name, fields := range set {
		if strings.HasPrefix(name, "k:") || strings.HasPrefix(name, "v:") {
			id, _ := value.FromJSON(name[2:])
			if at := slices.IndexFunc(have, func(item any) bool { return fieldset.HasID(item, id) }); at >= 0 {
				held = append(held, heldItem{id, have[at], fields})
			}
		}
	}
	verdict := Intact
	for _, want := range desired {
		if slices.ContainsFunc(have, func(item any) bool { return value.Equal(want, item) }) {
			continue
		}
		best := Drifted
		for _, item := range held {
			if fieldset.HasID(want, item.id) {
				best = min(best, c.drift(want, item.live, item.fields))
			}
		}
		verdict = max(verdict, best)
	}
	return verdict
}

// isEmpty is true of values that name no field to own: nil, and maps and lists with nothing in them.
func isEmpty(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		for _, item := range v {
			if !isEmpty(item) {
				return false
			}
		}
		return true
	case []any:
		return len(v) == 0
	}
	return v == nil
}
