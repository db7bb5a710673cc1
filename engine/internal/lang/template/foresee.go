package template

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
)

// mostForeseen bounds the items of a loop that are looked at one by one.
const mostForeseen = 1000

// Foresee is Eval before a run: the scope's values and the result are those of package partial.
// What would fail is unknown.
func (t *Template) Foresee(scope *expression.Scope) any { return foresee(t.root, scope) }

// Foresee says whether the condition may hold, and whether it must. A nil condition must.
func (c *Condition) Foresee(scope *expression.Scope) (may, must bool) {
	if c == nil {
		return true, true
	}
	if truth, known := c.known(); known {
		return truth, truth
	}
	truth, err := expression.Truth(c.expression.foresee(scope))
	return truth || err != nil, truth
}

// Foresee gives a scope for each item. Unless the result is exact, a run may have any of them any number of times.
func (l *Loop) Foresee(scope *expression.Scope) (items []*expression.Scope, exact bool) {
	over := l.over.foresee(scope)
	exact = partial.Known(over)
	bind := func(position, element any) { items = append(items, l.foreseeItem(scope, position, element)) }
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
	if len(items) > mostForeseen || scope.Env().Budget.Loop(len(items)) != nil {
		return l.ForeseeAny(scope), false
	}
	return items, exact
}

// ForeseeAny is Foresee for a list that is not looked at.
func (l *Loop) ForeseeAny(scope *expression.Scope) []*expression.Scope {
	return []*expression.Scope{l.foreseeItem(scope, partial.Unknown, partial.Unknown)}
}

func (l *Loop) foreseeItem(scope *expression.Scope, position, element any) *expression.Scope {
	if len(l.names) == 2 {
		scope = scope.With(l.names[0], position)
	}
	return scope.With(l.names[len(l.names)-1], element)
}

// plainPath matches an expression that only reads a field of a variable.
var plainPath = regexp.MustCompile(`^\s*\w+(\??\.\w+|\["[^"\\]*"\])*\s*$`)

// foresee evaluates the expression, and gives up only if that reaches a variable of which it reads something unknown.
func (e *embedded) foresee(scope *expression.Scope) any {
	if e.compiled == nil || len(changingCalls(e.compiled.Source())) > 0 {
		return partial.Unknown
	}
	watched, reached := scope, false
	for _, reference := range e.compiled.References() {
		variable, _ := scope.Lookup(reference.Name)
		switch read := partial.Field(variable, reference.Path...); {
		case plainPath.MatchString(e.compiled.Source()):
			return read
		case !partial.Known(read):
			watched = watched.WithFunc(reference.Name, func() any {
				reached = true
				return nil
			})
		}
	}
	result, err := e.compiled.Eval(watched)
	if err != nil || reached {
		return partial.Unknown
	}
	return result
}

func foresee(p part, scope *expression.Scope) any {
	switch p := p.(type) {
	case constant:
		return p.value
	case captured:
		return p.get(scope)
	case whole:
		return p.foreseeWhole(scope)
	case joined:
		return p.foresee(scope)
	case guarded:
		return p.foresee(scope)
	case list:
		return p.foresee(scope)
	case mapping:
		return p.foresee(scope)
	}
	return partial.Unknown
}

func (w whole) foreseeWhole(scope *expression.Scope) any {
	result := w.foresee(scope)
	if !w.allowNil {
		// Nil would fail the run.
		return partial.Present(result)
	}
	return result
}

func (j joined) foresee(scope *expression.Scope) any {
	var out strings.Builder
	for i, e := range j.expressions {
		result := partial.Present(e.foresee(scope))
		text, err := value.Text(result)
		if err != nil || !partial.Known(result) {
			return partial.Unknown
		}
		out.WriteString(j.literals[i] + text)
	}
	return out.String() + j.literals[len(j.expressions)]
}

func (g guarded) foresee(scope *expression.Scope) any {
	switch may, must := g.condition.Foresee(scope); {
	case must:
		return foresee(g.body, scope)
	case may:
		return partial.Perhaps(foresee(g.body, scope))
	}
	return value.Omit
}

func (l list) foresee(scope *expression.Scope) any {
	out := []any{}
	for _, item := range l {
		scopes, exact := []*expression.Scope{scope}, true
		if item.loop != nil {
			scopes, exact = item.loop.Foresee(scope)
		}
		_, isExpression := item.body.(whole)
		for _, inner := range scopes {
			result := foresee(item.body, inner)
			switch _, mayBeNil := result.(partial.Maybe); {
			case result == value.Omit:
			case mayBeNil && isExpression:
				// In a list, Maybe would say that it is never nil.
				out = append(out, partial.Unknown)
			case exact:
				out = append(out, nullAsNil(result))
			default:
				out = append(out, partial.Perhaps(result))
			}
		}
	}
	return out
}

func (m mapping) foresee(scope *expression.Scope) any {
	out := map[string]any{}
	if m.merge != nil {
		overlay(out, foresee(m.merge.operand, scope), true)
	}
	own := map[string]any{}
	for _, e := range m.entries {
		name, kept := foresee(e.key, scope).(string)
		switch result := foresee(e.value, scope); {
		case !kept || result == value.Omit:
		case partial.IsUnknown(name):
			partial.Open(own)
		default:
			own[name] = nullAsNil(result)
		}
	}
	overlay(out, own, true)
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
		if source[partial.Unknown] != nil {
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
