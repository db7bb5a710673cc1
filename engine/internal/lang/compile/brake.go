package compile

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

var brakeFields = []string{"objects", "percent", "kinds"}

// brake compiles spec.brake over the default bounds.
func (c *compiler) brake(base template.Context) {
	n, sound := given(c.workflow.Spec.Origin, "brake")
	if !sound {
		return
	}
	computed, ok := base.Constant(n, "brake")
	if !ok || value.IsNil(computed) {
		return
	}
	switch computed := computed.(type) {
	case bool:
		c.program.Brake.Off = !computed
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(computed)) {
			c.brakeField(n, name, computed[name])
		}
	default:
		c.problems.Add(n.Span(), "brake must be true, false or a map, not %s", input.TypeName(computed)).Hint =
			"write it as in {objects: 10, percent: 30, kinds: [Database]}"
	}
}

func (c *compiler) brakeField(brake *schema.Node, name string, computed any) {
	// A field that an expression or a $merge gave has no place of its own.
	key, n := brake, brake
	if i := slices.IndexFunc(brake.Entries, func(e schema.Entry) bool { return e.Key.Written() == name }); i >= 0 {
		key, n = brake.Entries[i].Key, brake.Entries[i].Value
	}
	switch bounds := &c.program.Brake; {
	case !slices.Contains(brakeFields, name):
		c.problems.Add(key.Span(), "brake has no field %q", name).Hint = spelling.Suggest(name, brakeFields)
	case computed == nil:
	case name == "objects":
		bounds.Objects = c.bound(n, "brake.objects must be a whole number, 0 or more", computed, math.MaxInt64)
	case name == "percent":
		bounds.Percent = c.bound(n, "brake.percent must be a whole number from 0 to 100", computed, 100)
	default:
		bounds.Kinds = c.dataKinds(n, computed)
	}
}

func (c *compiler) bound(n *schema.Node, rule string, computed any, most int64) int {
	number, isWhole := computed.(int64)
	switch _, isFraction := computed.(float64); {
	case !isWhole && !isFraction:
		c.problems.Add(n.Span(), "%s, not %s", rule, input.TypeName(computed))
	case isFraction || number < 0 || number > most:
		c.problems.Add(n.Span(), "%s, not %v", rule, computed)
	}
	return int(min(number, math.MaxInt32))
}

// validDataKind wants a capital, as a resource's name such as databases.example.com would match nothing and guard nothing.
var validDataKind = regexp.MustCompile(`^[A-Z][A-Za-z0-9-]*(\.[a-z0-9][a-z0-9-]*)*$`)

func (c *compiler) dataKinds(n *schema.Node, computed any) (kinds []string) {
	items, isList := computed.([]any)
	if !isList {
		c.problems.Add(n.Span(), "brake.kinds must be a list, not %s", input.TypeName(computed)).Hint = "write it as in [Database]"
	}
	for i, item := range items {
		at := n
		if len(n.Items) == len(items) {
			at = n.Items[i]
		}
		kind, _ := item.(string)
		if !validDataKind.MatchString(kind) {
			c.problems.Add(at.Span(), "%q is not a valid kind", fmt.Sprint(item)).Hint =
				"write it as in a manifest, like Database, or with its group, like Database.example.com"
		}
		kinds = append(kinds, kind)
	}
	return kinds
}
