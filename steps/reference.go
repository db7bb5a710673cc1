package steps

import (
	"context"
	"slices"

	"flowd.dev/flowd/engine/step"
)

// A reference is all that a plan holds of an object.
type reference struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

func referenceTo(o step.Object) reference {
	return reference{textAt(o, "metadata", "namespace"), textAt(o, "metadata", "name"), uidOf(o)}
}

func referencesTo(objects []step.Object) []reference {
	references := make([]reference, len(objects))
	for i, o := range objects {
		references[i] = referenceTo(o)
	}
	return references
}

func uidOf(o step.Object) string { return textAt(o, "metadata", "uid") }

func byUID(objects []step.Object) map[string]step.Object {
	index := make(map[string]step.Object, len(objects))
	for _, o := range objects {
		index[uidOf(o)] = o
	}
	return index
}

// recall finds, by UID, those objects of a plan that still exist. Some may no longer be among the address's
// matches, since the plan may be an earlier attempt's.
func recall(ctx context.Context, call *step.Call, address step.Address, matches []step.Object, planned []reference) (map[string]step.Object, error) {
	live := byUID(matches)
	if !slices.ContainsFunc(planned, func(r reference) bool { return live[r.UID] == nil }) {
		return live, nil
	}
	address.Selector, address.Where = step.Selector{}, step.Lazy[bool]{}
	all, err := call.List(ctx, address)
	return byUID(all), err
}
