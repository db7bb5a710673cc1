package helm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/step"
)

// refuseOverwrite is for a release that has no record. If a Secret already has a value where the chart has just drawn
// one, the record was lost or the release was Helm's, and something relies on that value.
func (r Release) refuseOverwrite(ctx context.Context, call *step.Call, first *rendering) error {
	if !first.draws.Used() {
		return nil
	}
	var second *rendering
	var threatened []string
	for _, secret := range first.secrets(call) {
		live, err := call.Read(ctx, addressOf(secret))
		if err != nil {
			return err
		}
		data, _ := live["data"].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(data)) {
			if data[key] == "" || valueAt(secret, key) == "" {
				continue
			}
			// What is drawn shows by differing between two renderings.
			if second == nil {
				if second, err = r.render(ctx, call, record{}); err != nil {
					return err
				}
			}
			if slices.ContainsFunc(second.secrets(call), func(again step.Object) bool {
				return step.Describe(again) == step.Describe(secret) && valueAt(again, key) != valueAt(secret, key)
			}) {
				threatened = append(threatened, key+" in "+step.Describe(secret))
			}
		}
	}
	if threatened == nil {
		return nil
	}
	slices.Sort(threatened)
	const message = "there is no Secret %s, so what the chart draws would overwrite %s; restore it, give those in values, or remove them to have them drawn anew"
	return step.Terminal("RecordMissing", fmt.Errorf(message, r.recordAddress().Name, strings.Join(threatened, ", ")))
}

// secrets leaves out the hooks that are kept, which are never replaced.
func (r *rendering) secrets(call *step.Call) []step.Object {
	return slices.DeleteFunc(r.withHooks(), func(o step.Object) bool { return !isSecret(o) || isHook(o) && call.Kept(o) })
}

// valueAt gives a Secret's value as it is written.
func valueAt(secret step.Object, key string) string {
	return textAt(secret, "data", key) + textAt(secret, "stringData", key)
}
