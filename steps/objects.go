package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/step"
)

func asList(objects []step.Object) []any {
	list := make([]any, len(objects))
	for i, o := range objects {
		// A nil map would not be a nil item.
		if o != nil {
			list[i] = o
		}
	}
	return list
}

// shaped gives one object, or nil, for an address that can match only one, and otherwise a list.
func shaped(address step.Address, objects []step.Object) any {
	switch {
	case !address.IsSingle():
		return asList(objects)
	case len(objects) == 0:
		return nil
	}
	return objects[0]
}

func waitToExist(address step.Address) error {
	return step.Wait("NotFound", fmt.Sprintf("%s does not exist", address))
}

// isNamed reports whether an address means one certain object, and not whatever matches.
func isNamed(address step.Address) bool {
	return address.IsSingle() && !address.Where.Given() && !address.Selector.Given()
}

// findTargets waits for an object that is named and does not exist; a selector may match nothing.
func findTargets(ctx context.Context, call *step.Call, target step.Target) ([]step.Object, error) {
	objects, err := call.List(ctx, target.Address)
	if err == nil && len(objects) == 0 && isNamed(target.Address) {
		err = waitToExist(target.Address)
	}
	return objects, err
}

// changeEach changes every object at a target, whatever becomes of the others, and returns the results.
func changeEach(ctx context.Context, call *step.Call, target step.Target, change func(step.Object) (step.Object, error)) ([]step.Object, error) {
	objects, err := findTargets(ctx, call, target)
	if err != nil {
		return nil, err
	}
	results, errs := make([]step.Object, len(objects)), make([]error, len(objects))
	for i, o := range objects {
		results[i], errs[i] = change(o)
	}
	return results, step.Combine(errs)
}

// textAt is empty unless there is a string at the path.
func textAt(o step.Object, path ...string) string {
	found, _ := step.Field(o, path...)
	text, _ := found.(string)
	return text
}

func isTerminating(o step.Object) bool { return textAt(o, "metadata", "deletionTimestamp") != "" }

// metadata is that of an object to be made. Without a namespace it goes in that of self.
func metadata(namespace, name string, labels map[string]string) map[string]any {
	fields := map[string]any{"name": name}
	if namespace != "" {
		fields["namespace"] = namespace
	}
	if len(labels) > 0 {
		fields["labels"] = lo.MapValues(labels, func(label, _ string) any { return label })
	}
	return fields
}

// nameFor makes a valid name that belongs to this step in this firing.
func nameFor(call *step.Call, prefix string, parts ...string) string {
	const keyLength = 10
	if prefix = strings.TrimSuffix(prefix, "-"); prefix != "" {
		parts = append([]string{prefix}, parts...)
	}
	return step.DNSName(append(parts, call.Key()[:keyLength])...)
}

// compareAt orders objects by the text at a path. That suits timestamps too, which are all in UTC.
func compareAt(a, b step.Object, path ...string) int {
	return strings.Compare(textAt(a, path...), textAt(b, path...))
}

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
	return lo.Map(objects, func(o step.Object, _ int) reference { return referenceTo(o) })
}

func uidOf(o step.Object) string { return textAt(o, "metadata", "uid") }

func byUID(objects []step.Object) map[string]step.Object {
	return lo.KeyBy(objects, uidOf)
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
