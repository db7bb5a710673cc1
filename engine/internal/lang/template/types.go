package template

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// infer checks the types in an expression, and returns that of its result.
func (c Context) infer(e *embedded) *typecheck.Type {
	if c.Checker == nil {
		return nil
	}
	return c.Checker.Check(typecheck.Expression{
		Source: e.source.text, In: e.node, Variable: c.TypeOfVariable, Values: c.ValuesOf, Shared: c.Shared, Call: c.callType,
		Within: func(from, to int) schema.Span { return e.node.Within(e.source.offset+from, e.source.offset+to) },
	})
}

// embedAsWritten only finds out whether an expression compiles. Types are asked for often, so the answer is kept.
func (c Context) embedAsWritten(e *embedded, compile func() (*expression.Expression, error)) *embedded {
	e.compiled = typecheck.Kept(c.onlooker, e.place.Span, func() *expression.Expression {
		compiled, _ := compile()
		return compiled
	})
	if e.compiled == nil {
		return e
	}
	// The names of a $let are put in order by their uses.
	for _, reference := range e.compiled.References() {
		if variable, _ := c.Lookup(reference.Name); variable.Check != nil {
			variable.Check(Use{node: e.node})
		}
	}
	return e
}

// callType returns the type of what a function gives for arguments of some types, and its body. That is nil if the
// workflow defines no such function.
func (c Context) callType(name string, arguments []*typecheck.Type) (*typecheck.Type, *schema.Node) {
	f := c.Functions.ByName[name]
	if f == nil || len(arguments) != len(f.Parameters) {
		return nil, nil
	}
	return c.resultOf(f, arguments), f.Body
}

func (c Context) resultOf(f *Function, arguments []*typecheck.Type) *typecheck.Type {
	return c.Checker.Call(f.Body, arguments, func(arguments []*typecheck.Type) *typecheck.Type {
		inner := c.Inside(f)
		inner.Checker = c.Checker
		for i, t := range arguments {
			inner.variables[i].Type = func() *typecheck.Type { return t }
		}
		return typer{Context: inner, thorough: true}.of(f.Body)
	})
}

// CheckUncalled checks the body of a function for arguments of unknown types, unless a call has had it checked.
func (c Context) CheckUncalled(f *Function) {
	if c.Checker != nil && !c.Checker.Called(f.Body) {
		c.resultOf(f, make([]*typecheck.Type, len(f.Parameters)))
	}
}

func (c Context) anyChecker() *typecheck.Checker { return cmp.Or(c.Checker, c.onlooker) }

// noteVariable tells the Checker of a use of the variable at an index.
func (c Context) noteVariable(index int, use Use) {
	variable := c.variables[index]
	if c.anyChecker() == nil || variable.In == nil {
		return
	}
	var later []typecheck.Name
	for _, other := range c.variables[index:] {
		if alike, _ := spelling.OneEdit(other.Name, variable.Name); alike && other.In != nil && other.In != variable.In {
			later = append(later, typecheck.Name{Text: other.Name, At: other.At})
		}
	}
	c.anyChecker().ReadVariable(typecheck.Name{Text: variable.Name, At: variable.At}, use.Span(0), later)
}

// noteUnknown tells the Checker of a use of a variable that does not exist.
func (c Context) noteUnknown(name string, at schema.Span) {
	if c.anyChecker() != nil {
		c.anyChecker().MissVariable(typecheck.Name{Text: name, At: at}, lo.FilterMap(c.variables, func(v Variable, _ int) (typecheck.Name, bool) {
			return typecheck.Name{Text: v.Name, At: v.At}, v.In != nil
		}))
	}
}

// need checks that an expression may give a value of a sort. The message has a %s for the sort that it gives instead.
func (c Context) need(e *embedded, sort typecheck.Sort, message, hint string) {
	if c.Checker != nil && e.compiled != nil && !e.fixed {
		c.Checker.Need(e.place.Span, e.result, sort, message, hint)
	}
}

func (c Context) needItems(e *embedded) {
	c.need(e, typecheck.List|typecheck.Map, "a loop needs a list or a map, not %s", "to count, write 1..n; to cut a string, use split")
}

func (c Context) needScalar(e *embedded) {
	c.need(e, typecheck.Scalar, "%s cannot be part of a string",
		"use toJSON or join; as the whole value, with no space around it, it keeps its type")
}

// TypeOf returns what is known of a value, with the places of its parts. Without a Checker that is nothing.
func (c Context) TypeOf(n *schema.Node) *typecheck.Type {
	if c.Checker == nil || n == nil {
		return nil
	}
	return typer{Context: c}.of(n)
}

// A typer is the domain of types. It needs a template that was compiled as written.
type typer struct {
	Context
	// thorough means that it also makes the checks which compiling with a Checker would.
	thorough bool
}

func (d typer) of(n *schema.Node) typed {
	// The value's problems are dropped here, since they are reported where it is compiled to be run.
	quiet := Context{Problems: &schema.Problems{}, Functions: d.Functions, asWritten: true, onlooker: d.Checker}.With(d.names()...)
	return analyse(d, compiler{Context: quiet}.weighing().value(n, ""))
}

type typed = *typecheck.Type

func (d typer) constant(c constant) typed {
	text, isText := c.value.(string)
	if d.Checker.NoteText(text); !isText {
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
	sound := true
	for _, e := range j.expressions {
		if e.compiled != nil {
			e.result = d.infer(e)
		}
		if sound = sound && e.compiled != nil && !e.result.Never(typecheck.Scalar); d.thorough {
			d.needScalar(e)
		}
	}
	if !sound {
		return nil
	}
	return typecheck.Placed(typecheck.Of(typecheck.String), j.node.Span())
}

func (typer) captured(captured) typed { return nil }

// guarded has the type of its body, since every type allows nil.
func (d typer) guarded(g guarded) typed {
	if e := g.condition.expression; d.thorough && e.compiled != nil {
		d.Checker.Decides(e.node)
		d.Checker.NeedCondition(e.place.Span, d.infer(e))
	}
	return analyse(d, g.body)
}

func (d typer) named(b Binding) domain[typed] {
	t := analyse(d, b.Value.root)
	d.Context = d.Declare(Typed(b.Name, lo.Ternary(meansNone(b.Value.node), nil, t), b.Value.node))
	return d
}

func (d typer) repeat(l *Loop) ([]domain[typed], typed) {
	for head := range l.heads {
		if head.over.compiled == nil {
			d.Context = d.With(head.names...)
		} else {
			if head.over.result = d.infer(head.over); d.thorough {
				d.Checker.Decides(head.over.node)
				d.needItems(head.over)
			}
			d.Context = d.withItem(head, head.over.result)
		}
	}
	return []domain[typed]{d}, nil
}

func (d typer) list(l list, items []itemOf[typed]) typed {
	t := typecheck.Tuple(lo.Map(items, func(item itemOf[typed], _ int) typed { return item.value })...)
	t.Literal.At, t.Literal.Steady = l.node.Span(), !slices.ContainsFunc(l.items, mayMoveOthers)
	d.Checker.CompareItems(t)
	return t
}

// mayMoveOthers reports whether an item may be left out or repeated.
func mayMoveOthers(item listItem) bool {
	switch body := item.body.(type) {
	case constant, joined, list, mapping:
	case whole:
		return item.loop != nil || strings.Contains(body.source.text, "omit")
	default:
		return true
	}
	return item.loop != nil
}

func (d typer) mapping(m mapping, merged typed, entries []entryOf[typed]) typed {
	t := typecheck.WrittenMap(m.node.Span())
	var computed []typed
	for _, e := range entries {
		if name, isKnown := e.written.name(); isKnown {
			t.Put(name, e.written.place.Span, e.value)
			if w, isWhole := e.written.value.(whole); isWhole {
				d.Checker.CompareWithValue(name, e.written.place.Span, w.source.text)
			}
		} else {
			computed = append(computed, e.value)
		}
	}
	if t = d.Checker.Finish(t, computed); m.merge != nil {
		return t.Merging(merged)
	}
	return t
}
