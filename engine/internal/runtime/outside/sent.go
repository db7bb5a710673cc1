package outside

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// sent is what a create leaves behind to know its thing by. A service may show a secret as stars, so those are left out.
func (c comparison) sent(t *progress.Thing, secrets *secret.Set) map[string]string {
	digests := map[string]string{}
	for path, v := range plainFields(c.compared(c.desired)) {
		if !secrets.In(v) {
			digests[secrets.Mask(path)] = fieldDigest(t, v)
		}
	}
	return digests
}

// unlikeSent names a field that shows a thing to be other than its unanswered create would have made it, or returns "".
func unlikeSent(t *progress.Thing, live any) string {
	if len(t.Sent) == 0 {
		return ""
	}
	fields := plainFields(live)
	for _, path := range slices.Sorted(maps.Keys(t.Sent)) {
		if v, shown := fields[path]; shown && fieldDigest(t, v) != t.Sent[path] {
			return path
		}
	}
	return ""
}

// fieldDigest overlooks the commonest respellings: of case, of blanks, and between a number and its text.
func fieldDigest(t *progress.Thing, v any) string {
	return digest(t.Key, strings.ToLower(strings.Join(strings.Fields(fmt.Sprint(v)), "")))[:8]
}

// plainFields gives the numbers, booleans and strings that are not empty, by path. Lists are too often respelled to count.
func plainFields(v any) map[string]any {
	fields := map[string]any{}
	for name, field := range value.Map(v) {
		switch field.(type) {
		case nil, []any:
		case map[string]any:
			for path, inner := range plainFields(field) {
				fields[name+"."+path] = inner
			}
		default:
			if field != "" {
				fields[name] = field
			}
		}
	}
	return fields
}
