package template

import (
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

// infer checks the types in an expression, and returns that of its result.
func (c Context) infer(e *embedded) *typecheck.Type {
	if c.Checker == nil {
		return nil
	}
	return c.Checker.Check(typecheck.Expression{
		Source: e.source.text, In: e.node, Variable: c.TypeOfVariable, Values: c.ValuesOf, Shared: c.Shared,
		Within: func(from, to int) schema.Span { return e.node.Within(e.source.offset+from, e.source.offset+to) },
	})
}

// need checks that an expression may give a value of a sort. The message has a %s for the sort that it gives instead.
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
	// The value's problems are dropped here, since they are reported where it is compiled to be run.
	quiet := Context{Problems: &schema.Problems{}, Functions: c.Functions, asWritten: true}.With(c.names()...)
	return analyse(typer{c}, compiler{Context: quiet}.weighing().value(n, ""))
}

// A typer is the domain of types. It needs a template that was compiled as written.
type typer struct{ Context }

type typed = *typecheck.Type

func (typer) constant(c constant) typed {
	text, isText := c.value.(string)
	if !isText {
		text = c.node.Written()
	}
	return &typecheck.Type{Sort: typecheck.SortOf(c.value), Literal: &typecheck.Literal{At: c.node.Span(), Text: text}}
}

func (d typer) expression(w whole) typed {
	if w.compiled == nil {
		return nil
	}
	return typecheck.Placed(d.infer(w.embedded), w.node.Span())
}

// text knows nothing of a string with a mistake in it, so that the mistake is reported only once.
func (d typer) text(j joined) typed {
	for _, e := range j.expressions {
		if e.compiled == nil || d.infer(e).Never(typecheck.Scalar) {
			return nil
		}
	}
	return typecheck.Placed(typecheck.Of(typecheck.String), j.node.Span())
}

func (typer) captured(captured) typed   { return nil }
func (d typer) guarded(g guarded) typed { return analyse(d, g.body) } // Every type allows nil.

func (d typer) named(b Binding) domain[typed] {
	return typer{d.Declare(Typed(b.Name, d.BindingType(b.Value.node), b.Value.node))}
}

func (d typer) repeat(l *Loop) ([]domain[typed], typed) {
	for head := range l.heads {
		if len(head.names) > 0 {
			d.Context = d.withItem(head, d.infer(head.over))
		}
	}
	return []domain[typed]{d}, nil
}

func (typer) list(l list, items []itemOf[typed]) typed {
	literal := &typecheck.Literal{At: l.node.Span()}
	for _, item := range items {
		literal.Items = append(literal.Items, item.value)
	}
	return &typecheck.Type{Sort: typecheck.List, Item: typecheck.Union(literal.Items...), Literal: literal}
}

func (typer) mapping(m mapping, _ typed, entries []entryOf[typed]) typed {
	literal := &typecheck.Literal{At: m.node.Span(), Keys: map[string]schema.Span{}}
	t := &typecheck.Type{Sort: typecheck.Map, Fields: map[string]typed{}, Open: m.merge != nil, Literal: literal}
	for _, e := range entries {
		if name, isKnown := e.written.name(); isKnown {
			t.Fields[name], literal.Keys[name] = e.value, e.written.place.Span
		} else {
			t.Open = true
		}
	}
	return t
}
