package template

import (
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/influence"
)

// Trace says which steps' results bear on each part of the value. The scope's values are those of package influence.
// The template may be nil.
func (t *Template) Trace(scope *expression.Scope) *influence.Value {
	if t == nil {
		return nil
	}
	return analyse(tracer{scope}, t.root)
}

// Trace returns what bears on the condition, which may be nil.
func (c *Condition) Trace(scope *expression.Scope) *influence.Cause {
	if c == nil {
		return nil
	}
	return c.expression.trace(scope).All().TestedAt(c.expression.place.Span)
}

// Trace returns what bears on which items there are, and the scope of any of them. The loop may be nil.
func (l *Loop) Trace(scope *expression.Scope) (*influence.Cause, *expression.Scope) {
	if l == nil || len(l.names) == 0 {
		return nil, scope
	}
	over := l.over.trace(scope)
	members := over.Members().TestedAt(l.over.place.Span)
	further, scope := l.inner.Trace(l.bind(scope, influence.Of(members.Steady()), over.LoopItem()))
	return influence.Join(members, further), scope
}

func (e *embedded) trace(scope *expression.Scope) *influence.Value {
	if e.compiled == nil {
		return nil
	}
	return e.compiled.Trace(scope, e.place.Span)
}

// A tracer is the domain of the values of package influence.
type tracer struct{ scope *expression.Scope }

type traced = *influence.Value

func (tracer) constant(c constant) traced {
	if c.value == value.Omit {
		return influence.Omit
	}
	return nil
}

func (d tracer) expression(w whole) traced { return w.trace(d.scope) }

func (d tracer) text(j joined) (out traced) {
	for _, e := range j.expressions {
		out = out.With(e.trace(d.scope).Whole())
	}
	return out
}

func (d tracer) captured(c captured) (out traced) {
	for _, e := range c.expressions {
		out = out.With(e.trace(d.scope).All())
	}
	return out
}

func (d tracer) guarded(g guarded) traced {
	return influence.Either(analyse(d, g.body), influence.Omit).With(g.condition.Trace(d.scope))
}

func (d tracer) named(b Binding) domain[traced] {
	return tracer{d.scope.With(b.Name, b.Value.Trace(d.scope))}
}

func (d tracer) repeat(l *Loop) ([]domain[traced], traced) {
	members, inner := l.Trace(d.scope)
	return []domain[traced]{tracer{inner}}, influence.Of(members)
}

func (tracer) list(_ list, items []itemOf[traced]) (out traced) {
	for _, item := range items {
		out = influence.Either(out, influence.ListOf(item.value, item.count.Whole()))
	}
	return out
}

func (tracer) mapping(_ mapping, merged traced, entries []entryOf[traced]) traced {
	out := influence.Merged(merged)
	// A computed key cannot replace one that is written out, so the written ones are set last.
	for _, e := range entries {
		if _, isKnown := e.written.name(); !isKnown {
			out = out.SetComputed(e.key.All(), e.value)
		}
	}
	for _, e := range entries {
		if name, isKnown := e.written.name(); isKnown {
			out = out.Set(name, e.value)
		}
	}
	return out
}
