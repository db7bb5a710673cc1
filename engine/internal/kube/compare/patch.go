package compare

import (
	"maps"

	"k8s.io/apimachinery/pkg/api/resource"

	"flowd.dev/flowd/engine/internal/data/value"
)

// Patched applies a JSON merge patch to a copy of base.
func Patched(base, patch map[string]any) map[string]any {
	result := make(map[string]any, len(base)+len(patch))
	maps.Copy(result, base)
	for key, change := range patch {
		switch change := change.(type) {
		case nil:
			delete(result, key)
		case map[string]any:
			merged := Patched(value.Map(base, key), change)
			// Removing keys from a map that is not there must not create it.
			if _, there := base[key]; there || len(merged) > 0 || len(change) == 0 {
				result[key] = merged
			}
		default:
			result[key] = change
		}
	}
	return result
}

// Difference is the least JSON merge patch that turns before into after. It is empty if they are equal.
func Difference(before, after map[string]any) map[string]any {
	patch := map[string]any{}
	for key := range before {
		if _, kept := after[key]; !kept {
			patch[key] = nil
		}
	}
	for key, want := range after {
		wanted, isMap := want.(map[string]any)
		had, wasMap := before[key].(map[string]any)
		if isMap && wasMap {
			if inner := Difference(had, wanted); len(inner) > 0 {
				patch[key] = inner
			}
		} else if !value.Equal(before[key], want) {
			patch[key] = want
		}
	}
	return patch
}

// MayBeCosmetic reports whether the server might turn the patched object back into live, by filling in defaults
// in a list's items or, if it respells values as it does those of a built-in kind, by dropping zeros and
// rewriting quantities. Only the server can tell for sure.
func MayBeCosmetic(patch, live any, respells bool) bool {
	switch change := patch.(type) {
	case map[string]any:
		have, _ := live.(map[string]any)
		for key, inner := range change {
			if !MayBeCosmetic(inner, have[key], respells) {
				return false
			}
		}
		return have != nil || respells
	case []any:
		have, _ := live.([]any)
		if len(have) != len(change) {
			return false
		}
		for i := range change {
			if !MayBeCosmetic(change[i], have[i], respells) {
				return false
			}
		}
		return have != nil || respells
	}
	if value.Equal(patch, live) {
		return true
	}
	if live == nil {
		return respells && (patch == "" || patch == false || value.Equal(patch, int64(0)))
	}
	return respells && sameQuantity(patch, live)
}

func sameQuantity(a, b any) bool {
	parse := func(v any) (resource.Quantity, error) {
		text, _ := value.Text(v)
		return resource.ParseQuantity(text)
	}
	first, errFirst := parse(a)
	second, errSecond := parse(b)
	return errFirst == nil && errSecond == nil && first.Cmp(second) == 0
}
