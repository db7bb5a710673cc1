package template

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

// Typed declares a variable of a type, which may be unknown.
func (c Context) Typed(name string, t *typecheck.Type, values ...*schema.Node) Context {
	return c.Declare(Variable{Name: name, Type: func() *typecheck.Type { return t }, Values: values})
}

// TypeOfVariable returns what is known of the variable that a name means here. One that is not in scope is nil.
func (c Context) TypeOfVariable(name string) *typecheck.Type {
	switch variable, declared := c.Lookup(name); {
	case !declared && !c.Lenient:
		return typecheck.Nil
	case variable.Type == nil || c.Checker == nil:
		return nil
	default:
		return variable.Type()
	}
}

// ValuesOf returns the Values of the variable that a name means here.
func (c Context) ValuesOf(name string) []*schema.Node {
	variable, _ := c.Lookup(name)
	return variable.Values
}

// infer checks the types in a piece of the node's string, and returns that of its result.
func (c Context) infer(n *schema.Node, source piece) *typecheck.Type {
	if c.Checker == nil {
		return nil
	}
	return c.Checker.Check(typecheck.Expression{
		Source: source.text, In: n, Variable: c.TypeOfVariable, Values: c.ValuesOf, Shared: c.Shared,
		Within: func(from, to int) schema.Span { return n.Within(source.offset+from, source.offset+to) },
	})
}

// need checks that an expression may give a value of a sort. The message has a place for the sort that it gives.
func (c Context) need(e *embedded, sort typecheck.Sort, message, hint string) {
	if c.Checker != nil && e.compiled != nil && !e.fixed {
		c.Checker.Need(e.place.Span, e.result, sort, message, hint)
	}
}

// TypeOf returns what is known of a value, with the places of its parts. Without a Checker that is nothing.
func (c Context) TypeOf(n *schema.Node) *typecheck.Type {
	if c.Checker == nil || n == nil {
		return nil
	}
	switch n.Kind {
	case schema.Scalar:
		return c.typeOfScalar(n)
	case schema.List:
		items := make([]*typecheck.Type, len(n.Items))
		for i, item := range n.Items {
			items[i] = c.withinItem(item).TypeOf(item)
		}
		return &typecheck.Type{Sort: typecheck.List, Item: typecheck.Union(items...), Literal: &typecheck.Literal{At: n.Span(), Items: items}}
	case schema.Map:
		return c.typeOfMap(n)
	case schema.Null, schema.Invalid:
	}
	return nil
}

func (c Context) typeOfScalar(n *schema.Node) *typecheck.Type {
	text, isText := n.Text()
	if !isText {
		return &typecheck.Type{Sort: typecheck.SortOf(n.Value), Literal: &typecheck.Literal{At: n.Span(), Text: n.Written()}}
	}
	if literal, ok := literalText(text); ok {
		return &typecheck.Type{Sort: typecheck.String, Literal: &typecheck.Literal{At: n.Span(), Text: literal}}
	}
	pieces, _ := split(text)
	for _, p := range pieces {
		if !p.isExpression {
			continue
		}
		// Of a value whose mistake is reported in its place, nothing is known.
		if _, err := expression.Compile(p.text, c.names()); err != nil {
			return nil
		}
		if t := c.infer(n, p); len(pieces) == 1 {
			return typecheck.Placed(t, n.Span())
		} else if t.Never(typecheck.Scalar) {
			return nil
		}
	}
	return typecheck.Placed(typecheck.Of(typecheck.String), n.Span())
}

// literalText undoes the escapes of a string. It reports false if that holds an expression.
func literalText(text string) (string, bool) {
	pieces, unclosed := split(text)
	if unclosed >= 0 || slices.ContainsFunc(pieces, func(p piece) bool { return p.isExpression }) {
		return "", false
	}
	return strings.ReplaceAll(text, "$"+opening, opening), true
}

// withinItem gives the context of a list's item, which may have $for.
func (c Context) withinItem(item *schema.Node) Context {
	head := item.Get(forDirective)
	text, _ := head.Text()
	names, source, ok := parseLoop(text)
	if !ok {
		return c
	}
	loop := &Loop{over: &embedded{result: c.infer(head, source)}}
	for _, name := range names {
		loop.names = append(loop.names, name.text)
	}
	return c.Within(loop)
}

// variables gives the position and the element, as far as the loop names them.
func (l *Loop) variables() []Variable {
	variables := make([]Variable, len(l.names))
	for i, name := range l.names {
		variables[i].Name = name
	}
	if over := l.over.result; len(variables) > 0 && !over.Never(typecheck.List|typecheck.Map) {
		variables[len(variables)-1].Type = over.Element
	}
	return variables
}

func (c Context) typeOfMap(n *schema.Node) *typecheck.Type {
	t := &typecheck.Type{Sort: typecheck.Map, Fields: map[string]*typecheck.Type{}, Literal: &typecheck.Literal{At: n.Span(), Keys: map[string]schema.Span{}}}
	for _, entry := range n.Entries {
		name, isLiteral := literalText(entry.Key.Written())
		switch {
		case name == ifDirective || name == forDirective:
			continue
		case directiveLike.MatchString(name) && strings.HasPrefix(name, "$$"):
			name = name[1:]
		case directiveLike.MatchString(name) || !isLiteral || entry.Key.Kind == schema.Invalid:
			t.Open = true
			continue
		}
		t.Fields[name], t.Literal.Keys[name] = c.TypeOf(entry.Value), entry.Key.Span()
	}
	return t
}
