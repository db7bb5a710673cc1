package compile

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

var brakeFields = []string{"objects", "percent", "kinds"}

// compileBrake compiles spec.brake over the default bounds.
func compileBrake(c template.Context, spec schema.Spec) brake.Bounds {
	bounds := brake.Default
	n, _ := given(spec.Origin, "brake")
	computed, ok := constant(c, n, "brake")
	if !ok {
		return bounds
	}
	switch computed := computed.(type) {
	case bool:
		bounds.Off = !computed
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(computed)) {
			brakeField(c, &bounds, n, name, computed[name])
		}
	default:
		c.Problems.Add(n.Span(), "brake must be true, false or a map, not %s", input.TypeName(computed)).Hint =
			"write it as in {objects: 10, percent: 30, kinds: [Database]}"
	}
	return bounds
}

func brakeField(c template.Context, bounds *brake.Bounds, written *schema.Node, name string, computed any) {
	// A field that an expression or a $merge gave has no place of its own.
	key, n := written, written
	if i := slices.IndexFunc(written.Entries, func(e schema.Entry) bool { return e.Key.Written() == name }); i >= 0 {
		key, n = written.Entries[i].Key, written.Entries[i].Value
	}
	switch {
	case !slices.Contains(brakeFields, name):
		c.Problems.Add(key.Span(), "brake has no field %q", name).Hint = spelling.Suggest(name, brakeFields)
	case computed == nil:
	case name == "objects":
		bounds.Objects = bound(c, n, "brake.objects must be a whole number, 0 or more", computed, math.MaxInt64)
	case name == "percent":
		bounds.Percent = bound(c, n, "brake.percent must be a whole number from 0 to 100", computed, 100)
	default:
		bounds.Kinds = dataKinds(c, n, computed)
	}
}

func bound(c template.Context, n *schema.Node, rule string, computed any, most int64) int {
	number, isWhole := computed.(int64)
	switch _, isFraction := computed.(float64); {
	case !isWhole && !isFraction:
		c.Problems.Add(n.Span(), "%s, not %s", rule, input.TypeName(computed))
	case isFraction || number < 0 || number > most:
		c.Problems.Add(n.Span(), "%s, not %v", rule, computed)
	}
	return int(min(number, math.MaxInt32))
}

// validDataKind demands a capital letter, since a name like databases.example.com matches no kind and protects nothing.
var validDataKind = regexp.MustCompile(`^[A-Z][A-Za-z0-9-]*(\.[a-z0-9][a-z0-9-]*)*$`)

func dataKinds(c template.Context, n *schema.Node, computed any) (kinds []string) {
	items, isList := computed.([]any)
	if !isList {
		c.Problems.Add(n.Span(), "brake.kinds must be a list, not %s", input.TypeName(computed)).Hint =
			"write it as in [Database]"
	}
	for i, item := range items {
		kind, _ := item.(string)
		if !validDataKind.MatchString(kind) {
			c.Problems.Add(itemSpan(n, items, i), "%q is not a valid kind", fmt.Sprint(item)).Hint =
				"write it as in a manifest, like Database, or with its group, like Database.example.com"
		}
		kinds = append(kinds, kind)
	}
	return kinds
}
