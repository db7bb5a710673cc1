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

// namedValues returns the entries of a let or of a file's with, by name. It reports false if some may be missing.
func namedValues(
	problems *schema.Problems, n *schema.Node, field string, inSight int,
) (entries map[string]*schema.Node, complete bool) {
	if n.Kind != schema.Map {
		if n.Kind != schema.Invalid {
			problems.Add(n.Span(), "%s must be a map of names to values", field)
		}
		return nil, false
	}
	if inSight+len(n.Entries) > maxNames {
		problems.Add(n.Span(), "more than %d names are in sight here", maxNames).Hint =
			"put them in a map, or the steps in groups"
		return nil, false
	}
	entries, complete = map[string]*schema.Node{}, true
	for _, entry := range n.Entries {
		name, sound := entry.Key.Text()
		if err := expression.CheckName(name); sound && err != nil {
			sound = false
			if problem := problems.Add(entry.Key.Span(), "%v", err); strings.HasPrefix(name, "$") {
				problem.Hint = "names are fixed; directives and expressions go inside a name's value"
			}
		}
		if complete = complete && sound; sound {
			entries[name] = entry.Value
		}
	}
	return entries, complete
}

// compileLet compiles a let step, and declares its names for the rest of the frame.
func compileLet(f *frame, context template.Context, written *schema.Step, results *results) *program.Let {
	problems := context.Problems
	if has(written.Origin, "for") {
		problems.Add(keySpan(written.Origin, "for"), "let takes no for").Hint =
			"build a list with $for or map(), or loop over a group"
	}
	entries, complete := namedValues(problems, written.Let, "let", context.Declared())
	context.Lenient = context.Lenient || !complete
	types := letTypes{outer: context, entries: entries, known: map[string]*typecheck.Type{}}
	let := &program.Let{Bindings: compileBindings(context, entries, types)}

	// If the let is skipped or fails, each name keeps its outer meaning.
	mayBeSkipped := written.If != nil || written.OnError == "continue"
	names := slices.Sorted(maps.Keys(entries))
	if outer, _ := f.context.Lookup("steps"); mayBeSkipped && entries["steps"] != nil && outer.Check != nil {
		// So a use of a name `steps` may read any step's output.
		names = slices.DeleteFunc(names, func(name string) bool { return name == "steps" })
		readsAll := func(template.Use) bool { return results.checkSteps(template.Use{}) }
		f.context = f.context.Declare(template.Variable{Name: "steps", Check: readsAll})
	}
	for _, name := range names {
		t, values := types.of(name), []*schema.Node{entries[name]}
		if mayBeSkipped {
			t, values = typecheck.Union(t, context.TypeOfVariable(name)), append(values, context.ValuesOf(name)...)
		}
		f.context = f.context.Declare(template.Typed(name, t, values...))
	}
	f.context.Lenient = f.context.Lenient || !complete
	return let
}

// compileBindings compiles a let's values, each of which sees the others, and puts them in the order to compute them.
func compileBindings(context template.Context, entries map[string]*schema.Node, types letTypes) []program.Binding {
	names := slices.Sorted(maps.Keys(entries))
	order := letOrder{
		problems: context.Problems, bindings: map[string]program.Binding{}, uses: map[string]map[string]schema.Span{},
	}
	var uses map[string]schema.Span
	siblings := make([]template.Variable, len(names))
	for i, name := range names {
		siblings[i] = types.variable(name)
		siblings[i].Values = []*schema.Node{entries[name]}
		siblings[i].Check = func(use template.Use) bool {
			uses[name] = use.Span(0)
			return true
		}
	}
	withAll := context.Declare(siblings...)
	for i, name := range names {
		inner := withAll
		if _, hasOuter := context.Lookup(name); hasOuter {
			inner = context.Declare(slices.Concat(siblings[:i], siblings[i+1:])...)
		}
		uses = map[string]schema.Span{}
		compiled := inner.Binding(entries[name], "let."+name)
		order.bindings[name] = program.Binding{Name: name, Value: compiled, Uses: slices.Sorted(maps.Keys(uses))}
		order.uses[name] = uses
	}
	for _, name := range names {
		order.visit(name)
	}
	return order.sorted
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
			o.problems.Add(o.uses[name][used], "these names use one another: %s uses %s",
				name, strings.Join(o.trail[i:], " uses "))
		default:
			o.visit(used)
		}
	}
	o.trail = o.trail[:len(o.trail)-1]
	delete(o.bindings, name)
	o.sorted = append(o.sorted, binding)
}

// bindingType is the type of a variable's value. For "" and false it is unknown: authors use them for "none", and test
// for that before they use the value as another type.
func bindingType(context template.Context, n *schema.Node) *typecheck.Type {
	if n.Kind == schema.Scalar && (n.Value == "" || n.Value == false) {
		return nil
	}
	return context.TypeOf(n)
}

// letTypes works out the types of a let's names, which may use one another.
type letTypes struct {
	outer   template.Context
	entries map[string]*schema.Node
	known   map[string]*typecheck.Type
}

func (l letTypes) variable(name string) template.Variable {
	return template.Variable{Name: name, Type: func() *typecheck.Type { return l.of(name) }}
}

func (l letTypes) of(name string) *typecheck.Type {
	if t, begun := l.known[name]; begun {
		return t
	}
	l.known[name] = nil
	var siblings []template.Variable
	for sibling := range l.entries {
		if sibling != name {
			siblings = append(siblings, l.variable(sibling))
		}
	}
	l.known[name] = bindingType(l.outer.Declare(siblings...), l.entries[name])
	return l.known[name]
}
