package template

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/internal/lazyregexp"
)

// maxEstimated bounds the items of a loop that are looked at one by one.
const maxEstimated = 1000

// Estimate says what is known of the value before a run. The scope's values and the result are those of package
// partial. A part that would fail is unknown.
func (t *Template) Estimate(scope *expression.Scope) any {
	estimate := analyse(estimator{scope}, t.root)
	switch _, mayBeNil := estimate.(partial.Maybe); {
	case t.fallback == nil:
	case mayBeNil:
		return partial.Unknown
	case estimate == nil || estimate == value.Omit:
		return t.fallback
	}
	return estimate
}

// Estimate says whether the condition may hold, and whether it must. A nil condition must.
func (c *Condition) Estimate(scope *expression.Scope) (may, must bool) {
	if c == nil {
		return true, true
	}
	if c.settled {
		return c.truth, c.truth
	}
	truth, err := expression.Truth(c.expression.estimate(scope))
	return truth || err != nil, truth
}

// Estimate gives a scope for each item. Unless the result is exact, a run may have any of them any number of times.
func (l *Loop) Estimate(scope *expression.Scope) (items []*expression.Scope, exact bool) {
	over := l.over.estimate(scope)
	exact = partial.Known(over)
	bind := func(position, element any) { items = append(items, l.bind(scope, position, element)) }
	switch over := partial.Present(over).(type) {
	case nil, value.Sentinel:
	case []any:
		for i, element := range over {
			if exact {
				bind(int64(i), element)
			} else {
				bind(partial.Unknown, partial.Present(element))
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(over)) {
			bind(key, over[key])
		}
	default:
		bind(partial.Unknown, partial.Unknown)
	}
	if len(items) > maxEstimated || scope.Env().Budget.Loop(len(items)) != nil {
		return l.EstimateAny(scope), false
	}
	if l.inner == nil {
		return items, exact
	}
	var flat []*expression.Scope
	for _, item := range items {
		further, known := l.inner.Estimate(item)
		if flat, exact = append(flat, further...), exact && known; len(flat) > maxEstimated {
			return l.EstimateAny(scope), false
		}
	}
	return flat, exact
}

// EstimateAny gives one scope that stands for any item, without looking at the list.
func (l *Loop) EstimateAny(scope *expression.Scope) []*expression.Scope {
	for head := range l.heads {
		scope = head.bind(scope, partial.Unknown, partial.Unknown)
	}
	return []*expression.Scope{scope}
}

// plainPath matches an expression that only reads a field of a variable.
var plainPath = lazyregexp.New(`^\s*\w+(\??\.\w+|\["[^"\\]*"\])*\s*$`)

// estimate evaluates the expression. The result is unknown only if that in fact reads an unknown part of a variable.
func (e *embedded) estimate(scope *expression.Scope) any {
	if e.compiled == nil || len(e.compiled.Changing()) > 0 {
		return partial.Unknown
	}
	return estimate(e.compiled, scope)
}

func estimate(x *expression.Expression, scope *expression.Scope) any {
	watched, reached := scope, false
	for _, reference := range x.References() {
		variable, _ := scope.Lookup(reference.Name)
		switch read := partial.Field(variable, reference.Path...); {
		case plainPath.MatchString(x.Source()):
			return read
		case !partial.Known(read):
			watched = watched.WithFunc(reference.Name, func() any {
				reached = true
				return nil
			})
		}
	}
	if result, err := x.Eval(watched); err == nil && !reached {
		return result
	}
	whole, isCall := x.AsCall()
	if !isCall {
		return partial.Unknown
	}
	arguments := lo.Map(whole.Arguments, func(argument *expression.Expression, _ int) any { return estimate(argument, scope) })
	return partial.Field(whole.Call.Callee.(*callee).estimate(scope.Env(), arguments), whole.Path...)
}

// An estimator is the domain of the values of package partial.
type estimator struct{ scope *expression.Scope }

func (estimator) constant(c constant) any   { return c.value }
func (d estimator) captured(c captured) any { return c.get(d.scope) }

func (d estimator) guarded(g guarded) any {
	switch may, must := g.condition.Estimate(d.scope); {
	case must:
		return analyse(d, g.body)
	case may:
		return partial.Perhaps(analyse(d, g.body))
	}
	return value.Omit
}

func (d estimator) expression(w whole) any {
	result := w.estimate(d.scope)
	if !w.allowNil {
		// A run in which it is nil fails, and needs no estimate.
		return partial.Present(result)
	}
	return result
}

func (d estimator) text(j joined) any {
	out := j.literals[0]
	for i, e := range j.expressions {
		result := partial.Present(e.estimate(d.scope))
		text, err := value.Text(result)
		if err != nil || !partial.Known(result) {
			return partial.Unknown
		}
		out += text + j.literals[i+1]
	}
	return out
}

func (d estimator) named(b Binding) domain[any] {
	return estimator{d.scope.With(b.Name, b.Value.Estimate(d.scope))}
}

func (d estimator) repeat(l *Loop) (bodies []domain[any], count any) {
	scopes, exact := l.Estimate(d.scope)
	for _, scope := range scopes {
		bodies = append(bodies, estimator{scope})
	}
	if !exact {
		count = partial.Unknown
	}
	return bodies, count
}

func (estimator) list(_ list, items []itemOf[any]) any {
	out := []any{}
	for _, item := range items {
		_, isExpression := item.written.(whole)
		switch _, mayBeNil := item.value.(partial.Maybe); {
		case item.value == value.Omit:
		case mayBeNil && isExpression:
			// In a list, Maybe means that the item may be missing, and not that it may be nil.
			out = append(out, partial.Unknown)
		case item.count != nil:
			out = append(out, partial.Perhaps(item.value))
		default:
			out = append(out, nullAsNil(item.value))
		}
	}
	return out
}

func (estimator) mapping(_ mapping, merged any, entries []entryOf[any]) any {
	own := map[string]any{}
	for _, e := range entries {
		switch name, kept := e.key.(string); {
		case !kept || e.value == value.Omit:
		case partial.IsUnknown(name):
			partial.Open(own)
		default:
			own[name] = nullAsNil(e.value)
		}
	}
	out := map[string]any{}
	overlay(out, []any{merged, own}, true)
	return out
}

// overlay merges a map, or a list of them, into out.
func overlay(out map[string]any, source any, certain bool) {
	switch source := source.(type) {
	case nil, value.Sentinel:
	case partial.Maybe:
		overlay(out, source.Value, false)
	case []any:
		for _, item := range source {
			overlay(out, item, certain)
		}
	case map[string]any:
		before := maps.Clone(out)
		if partial.IsOpen(source) {
			overlay(out, partial.Unknown, certain)
		}
		for key, entry := range source {
			_, mayBeAbsent := entry.(partial.Maybe)
			switch {
			case certain && !mayBeAbsent:
				out[key] = entry
			case partial.Field(before, key) == nil:
				out[key] = partial.Perhaps(entry)
			default:
				out[key] = partial.Unknown
			}
		}
	default:
		clear(out)
		partial.Open(out)
	}
}

// Sketch returns the value as far as it is known at load. That is a value of package partial, but with an [Unknown]
// in place of each expression.
func (t *Template) Sketch() any { return sketcher{detailed: true}.of(t.root) }

// Outline is Sketch with partial.Unknown in place of each expression.
func (t *Template) Outline() any { return sketcher{}.of(t.root) }

// Unknown stands for a value that only a run can compute.
type Unknown struct {
	// Present is true if it is neither left out nor null, and Text if it is a string.
	Present, Text bool
}

// A sketcher is an estimator that evaluates no expression, so that its result holds in every run.
type sketcher struct {
	estimator
	detailed bool
}

func (s sketcher) of(p part) any {
	if sketch := analyse(s, p); !value.IsNil(sketch) {
		return sketch
	}
	return nil
}

func (s sketcher) unknown(detail Unknown) any {
	if s.detailed {
		return detail
	}
	return partial.Unknown
}

func (s sketcher) expression(w whole) any {
	return s.unknown(Unknown{Present: w.present && w.compiled != nil})
}

func (s sketcher) text(j joined) any {
	if len(j.literals) == 1 {
		return j.literals[0]
	}
	return s.unknown(Unknown{Present: true, Text: true})
}

func (s sketcher) captured(c captured) any {
	result := c.get(c.fixed)
	if detail, isUnknown := result.(Unknown); isUnknown {
		return s.unknown(detail)
	}
	return result
}

func (s sketcher) guarded(g guarded) any             { return partial.Perhaps(analyse(s, g.body)) }
func (s sketcher) named(Binding) domain[any]         { return s }
func (s sketcher) repeat(*Loop) ([]domain[any], any) { return []domain[any]{s}, partial.Unknown }

// mapping looks into the operand of $merge only if all of it is known.
func (sketcher) mapping(m mapping, _ any, entries []entryOf[any]) any {
	out := map[string]any{}
	if m.merge != nil && (!isConstant(m.merge.operand) || m.merge.into(out, nil) != nil) {
		partial.Open(out)
	}
	for _, e := range entries {
		if name, isKnown := e.written.name(); isKnown && e.value != value.Omit {
			out[name] = nullAsNil(e.value)
		} else if !isConstant(e.written.key) {
			partial.Open(out)
		}
	}
	return out
}
