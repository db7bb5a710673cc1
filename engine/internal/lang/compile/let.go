package compile

import (
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

// variables returns the entries of a let or of a file's with, by name. It reports false if some may be missing.
func (c *compiler) variables(n *schema.Node, field string, inSight int) (entries map[string]*schema.Node, complete bool) {
	if n.Kind != schema.Map {
		if n.Kind != schema.Invalid {
			c.problems.Add(n.Span(), "%s must be a map of names to values", field)
		}
		return nil, false
	}
	if inSight+len(n.Entries) > maxNames {
		c.problems.Add(n.Span(), "more than %d names are in sight here", maxNames).Hint = "put them in a map, or the steps in groups"
		return nil, false
	}
	entries, complete = map[string]*schema.Node{}, true
	for _, entry := range n.Entries {
		name, sound := entry.Key.Text()
		if err := expression.CheckName(name); sound && err != nil {
			sound = false
			if problem := c.problems.Add(entry.Key.Span(), "%v", err); strings.HasPrefix(name, "$") {
				problem.Hint = "names are fixed; directives and expressions go inside a name's value"
			}
		}
		if complete = complete && sound; sound {
			entries[name] = entry.Value
		}
	}
	return entries, complete
}

// let compiles a let step, and declares its names for the rest of the frame.
func (c *compiler) let(f *frame, context template.Context, written schema.Step) *program.Let {
	if has(written.Origin, "for") {
		c.problems.Add(keySpan(written.Origin, "for"), "let takes no for").Hint = "build a list with $for or map(), or loop over a group"
	}
	entries, complete := c.variables(written.Let, "let", context.Declared())
	context.Lenient = context.Lenient || !complete
	names := slices.Sorted(maps.Keys(entries))
	types := letTypes{outer: context, entries: entries, known: map[string]*typecheck.Type{}}
	order := letOrder{problems: c.problems, bindings: map[string]program.Binding{}, uses: map[string]map[string]schema.Span{}}
	var uses map[string]schema.Span
	siblings := make([]template.Variable, len(names))
	for i, name := range names {
		siblings[i] = template.Variable{Name: name, Type: func() *typecheck.Type { return types.of(name) }, Check: func(use template.Use) bool {
			uses[name] = use.Span(0)
			return true
		}, Values: []*schema.Node{entries[name]}}
	}
	withAll := context.Declare(siblings...)
	for i, name := range names {
		inner := withAll
		if _, hasOuter := context.Lookup(name); hasOuter {
			inner = context.Declare(slices.Concat(siblings[:i], siblings[i+1:])...)
		}
		uses = map[string]schema.Span{}
		compiled := inner.Binding(entries[name], "let."+name)
		order.bindings[name], order.uses[name] = program.Binding{Name: name, Value: compiled, Uses: slices.Sorted(maps.Keys(uses))}, uses
	}
	for _, name := range names {
		order.visit(name)
	}

	// A let that is skipped or fails may leave the built-in `steps` in sight, whatever it means to hide.
	if outer, _ := f.context.Lookup("steps"); entries["steps"] != nil && outer.Check != nil && (written.If != nil || written.OnError == "continue") {
		names = slices.DeleteFunc(names, func(name string) bool { return name == "steps" })
		f.context = f.context.Declare(template.Variable{Name: "steps", Check: func(template.Use) bool { return c.checkSteps(template.Use{}) }})
	}
	for _, name := range names {
		t, values := types.of(name), []*schema.Node{entries[name]}
		if written.If != nil || written.OnError == "continue" {
			t, values = typecheck.Union(t, context.TypeOfVariable(name)), append(values, context.ValuesOf(name)...)
		}
		f.context = f.context.Typed(name, t, values...)
	}
	f.context.Lenient = f.context.Lenient || !complete
	return &program.Let{Bindings: order.sorted}
}

// letOrder puts each binding after those that it uses.
type letOrder struct {
	problems *schema.Problems
	// bindings holds those that are not yet placed.
	bindings map[string]program.Binding
	uses     map[string]map[string]schema.Span
	trail    []string
	sorted   []program.Binding
}

func (o *letOrder) visit(name string) {
	binding, waiting := o.bindings[name]
	if !waiting {
		return
	}
	o.trail = append(o.trail, name)
	for _, used := range binding.Uses {
		switch i := slices.Index(o.trail, used); {
		case used == name:
			o.problems.Add(o.uses[name][used], "%s uses itself, and there is no outer %[1]s", name)
		case i >= 0:
			o.problems.Add(o.uses[name][used], "these names use one another: %s uses %s", name, strings.Join(o.trail[i:], " uses "))
		default:
			o.visit(used)
		}
	}
	o.trail = o.trail[:len(o.trail)-1]
	delete(o.bindings, name)
	o.sorted = append(o.sorted, binding)
}
