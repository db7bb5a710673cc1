package run

import (
	"fmt"
	"slices"

	"flowd.dev/flowd/engine/internal/expression"
	"flowd.dev/flowd/engine/internal/outcome"
	"flowd.dev/flowd/engine/internal/program"
	"flowd.dev/flowd/engine/internal/template"
	"flowd.dev/flowd/engine/internal/value"
)

// step runs one step, for each of its items. It returns apart the failures that onError caught,
// and what stops the list that the step is in.
func (r *interpreter) step(s *program.Step, scope *expression.Scope) (output any, caught, stop Ending) {
	var catches, stops []Ending
	note := func(e Ending, scope *expression.Scope) {
		switch e = r.attribute(e, s, scope); {
		case e.Kind == outcome.Finished:
		case s.Continue && e.Failed():
			catches = append(catches, e)
		default:
			stops = append(stops, e)
		}
	}
	if s.For == nil {
		var e Ending
		output, _, e = r.item(s, scope)
		note(e, scope)
	} else {
		items, err := s.For.Items(scope)
		note(EndingOf(err), scope)
		outputs := make([]any, 0, len(items))
		for _, item := range items {
			itemOutput, ran, e := r.item(s, item.Scope)
			if ran && e.Kind == outcome.Finished {
				outputs = append(outputs, itemOutput)
			}
			note(forItem(e, item), item.Scope)
		}
		output = outputs
	}
	r.continued = append(r.continued, catches...)
	return output, combine(catches), combine(stops)
}

// forItem names the item in an expression's error, which would otherwise read the same for all of them.
func forItem(e Ending, item template.Item) Ending {
	if e.Kind == outcome.Terminal && !e.ownReason {
		e.Err = fmt.Errorf("%w (for %s)", e.Err, item.Key)
	}
	return e
}

// attribute adds what the step knows to an ending that came from it.
func (r *interpreter) attribute(e Ending, s *program.Step, scope *expression.Scope) Ending {
	if e.Kind == outcome.Finished {
		return e
	}
	if e.Step == "" {
		e.Step = s.Label
	}
	e.excused = e.excused && !s.OutputRead
	if s.Reason != nil && (s.Plugin != nil || !e.ownReason) {
		// A reason that cannot be computed must not hide the ending that it was meant to explain.
		if reason, _ := s.Reason.Eval(scope); value.String(reason) != "" {
			e.Reason, e.ownReason = value.String(reason), true
		}
	}
	return e
}

func (r *interpreter) item(s *program.Step, scope *expression.Scope) (output any, ran bool, e Ending) {
	if err := r.ctx.Err(); err != nil {
		return nil, false, EndingOf(outcome.Stale(err))
	}
	if s.If != nil {
		if wanted, err := s.If.Eval(scope); err != nil || !wanted {
			return nil, false, EndingOf(err)
		}
	}
	var outputs map[string]any
	switch {
	case s.Plugin != nil:
		output, e = r.plugin(s, scope)
		return output, true, e
	case s.Let != nil:
		outputs, e = evaluate(s.Let.Bindings, scope, true)
	case s.Group != nil:
		outputs, e = r.list(s.Group.Steps, scope, r.visible)
	default:
		var with map[string]any
		if with, e = evaluate(s.File.With, scope, false); e.Kind == outcome.Finished {
			outputs, e = r.list(s.File.Steps, bind(r.root, s.File.With, with), noResults)
		}
	}
	if outputs == nil {
		return nil, true, e
	}
	return outputs, true, e
}

// evaluate gives the values that can be computed. One that fails, or uses one that failed, is left out.
// If chained, each binding sees those before it.
func evaluate(bindings []program.Binding, scope *expression.Scope, chained bool) (map[string]any, Ending) {
	values := make(map[string]any, len(bindings))
	var errs []error
	for _, binding := range bindings {
		if slices.ContainsFunc(binding.Uses, func(name string) bool { _, ok := values[name]; return !ok }) {
			continue
		}
		v, err := binding.Value.Eval(scope)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		values[binding.Name] = v
		if chained {
			scope = scope.With(binding.Name, v)
		}
	}
	return values, EndingOf(outcome.Combine(errs))
}
