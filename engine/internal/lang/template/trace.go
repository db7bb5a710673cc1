package template

import (
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/influence"
)

// Trace is Eval for what bears on the result: the scope's values are those of package influence.
// Nothing bears on a nil template.
func (t *Template) Trace(scope *expression.Scope) *influence.Value {
	if t == nil {
		return nil
	}
	return trace(t.root, scope)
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
	return members, l.foreseeItem(scope, influence.Of(members.Steady()), over.LoopItem())
}

func (e *embedded) trace(scope *expression.Scope) *influence.Value {
	if e.compiled == nil {
		return nil
	}
	return e.compiled.Trace(scope, e.place.Span)
}

func trace(p part, scope *expression.Scope) (traced *influence.Value) {
	switch p := p.(type) {
	case constant:
		if p.value == value.Omit {
			return influence.Omit
		}
	case whole:
		return p.trace(scope)
	case joined:
		for _, e := range p.expressions {
			traced = traced.With(e.trace(scope).Whole())
		}
	case captured:
		for _, e := range p.expressions {
			traced = traced.With(e.trace(scope).All())
		}
	case guarded:
		return influence.Either(trace(p.body, scope), influence.Omit).With(p.condition.Trace(scope))
	case list:
		for _, item := range p {
			members, inner := item.loop.Trace(scope)
			traced = influence.Either(traced, influence.ListOf(trace(item.body, inner), members))
		}
	case mapping:
		return p.trace(scope)
	}
	return traced
}

func (m mapping) trace(scope *expression.Scope) (traced *influence.Value) {
	if m.merge != nil {
		traced = influence.Merged(trace(m.merge.operand, scope))
	}
	// A computed key cannot take the place of one that is written out, so those go on top.
	for _, e := range m.entries {
		if _, isKnown := e.key.sketch().(string); !isKnown {
			traced = traced.SetComputed(trace(e.key, scope).All(), trace(e.value, scope))
		}
	}
	for _, e := range m.entries {
		if name, isKnown := e.key.sketch().(string); isKnown {
			traced = traced.Set(name, trace(e.value, scope))
		}
	}
	return traced
}
