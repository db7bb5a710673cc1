package template

import (
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

// maxNames bounds the variables in scope at one place, since each slows the compiling of an expression there.
const maxNames = 1000

// A Binding gives a name to a value, which may be nil.
type Binding struct {
	Name  string
	Value *Template
	// Uses are the earlier bindings of the same let that Value reads.
	Uses []string
}

// NamedValues returns the entries of a let or of a file's with, by name. It reports false if some may be missing.
func NamedValues(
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

// Let compiles values by name, each of which sees the others, and puts them in the order to compute them.
// The entries are those of the written map. It also returns what gives the type of each.
func (c Context) Let(written *schema.Node, entries map[string]*schema.Node, path string) ([]Binding, func(name string) *typecheck.Type) {
	types := letTypes{outer: c, entries: entries, known: map[string]*typecheck.Type{}}
	names := slices.Sorted(maps.Keys(entries))
	order := letOrder{
		problems: c.Problems, bindings: map[string]Binding{}, uses: map[string]map[string]schema.Span{},
	}
	var uses map[string]schema.Span
	siblings := make([]Variable, len(names))
	for i, name := range names {
		siblings[i] = types.variable(name).NamedIn(written)
		siblings[i].Values = []*schema.Node{entries[name]}
		siblings[i].Check = func(use Use) bool {
			uses[name] = use.Span(0)
			return true
		}
	}
	withAll := c.Declare(siblings...)
	for i, name := range names {
		inner := withAll
		if _, hasOuter := c.Lookup(name); hasOuter {
			inner = c.Declare(slices.Concat(siblings[:i], siblings[i+1:])...)
		}
		uses = map[string]schema.Span{}
		compiled := inner.Binding(entries[name], path+"."+name)
		order.bindings[name] = Binding{Name: name, Value: compiled, Uses: slices.Sorted(maps.Keys(uses))}
		order.uses[name] = uses
	}
	for _, name := range names {
		order.visit(name)
	}
	return order.sorted, types.of
}

// letOrder puts each binding after those that it uses.
type letOrder struct {
	problems *schema.Problems
	// bindings holds those that are not yet placed.
	bindings map[string]Binding
	uses     map[string]map[string]schema.Span
	trail    []string
	sorted   []Binding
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

// BindingType is the type of a variable's value. For "" and false it is unknown: authors use them for "none", and test
// for that before they use the value as another type.
func (c Context) BindingType(n *schema.Node) *typecheck.Type {
	if meansNone(n) {
		return nil
	}
	return c.TypeOf(n)
}

func meansNone(n *schema.Node) bool {
	return n.Kind == schema.Scalar && (n.Value == "" || n.Value == false)
}

// letTypes works out the types of a let's names, which may use one another.
type letTypes struct {
	outer   Context
	entries map[string]*schema.Node
	known   map[string]*typecheck.Type
}

func (l letTypes) variable(name string) Variable {
	return Variable{Name: name, Type: func() *typecheck.Type { return l.of(name) }}
}

func (l letTypes) of(name string) *typecheck.Type {
	if t, begun := l.known[name]; begun {
		return t
	}
	l.known[name] = nil
	var siblings []Variable
	for sibling := range l.entries {
		if sibling != name {
			siblings = append(siblings, l.variable(sibling))
		}
	}
	l.known[name] = l.outer.Declare(siblings...).BindingType(l.entries[name])
	return l.known[name]
}
