package interpreter

import (
	"cmp"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// list runs steps in order, with these results visible, and returns their outputs by id.
func (r *interpreter) list(steps []*program.Step, at place, visible results) (map[string]any, Ending) {
	outer := r.visible
	defer func() { r.visible = outer }()
	r.visible = visible
	if e := r.followEdits(steps, at); !e.ended() {
		return nil, e
	}
	outputs := map[string]any{}
	for i, s := range steps {
		output, caught, stop := r.step(s, at.step(s, i))
		if stop.Kind != outcome.Finished {
			// The steps that are skipped might have applied something.
			stop.excused = stop.excused && i == len(steps)-1
			return nil, stop
		}
		if s.Let != nil {
			values, _ := output.(map[string]any)
			at.scope = bind(at.scope, s.Let.Bindings, values)
		}
		if s.ID == "" {
			continue
		}
		outputs[s.ID] = output
		_ = r.Env.Budget.Spend(entrySteps * len(r.visible.steps)) // For the copy.
		r.visible.steps = with(r.visible.steps, s.ID, output)
		if caught.Kind != outcome.Finished {
			r.visible.errors = with(r.visible.errors, s.ID, r.Env.Secrets.Mask(caught.Err.Error()))
		}
	}
	return outputs, Ending{}
}

// step is the place of one of the steps of the list at this place.
func (at place) step(s *program.Step, order int) place {
	if at.record == nil {
		at.path += "/" + s.Key
		return at
	}
	record := progress.Child(&at.record.Steps, s.Key)
	if !record.Ended || record.Let {
		record.Order, record.Let = order, s.Let != nil
	}
	if s.ID == "" && s.Group != nil {
		record.Leaves = s.Group.Leaves
	}
	return at.under(s.Key, record)
}

func (at place) under(key string, record *progress.Record) place {
	at.path, at.record, at.lazy = at.path+"/"+cmp.Or(record.Was, key), record, false
	return at
}

// followEdits matches what is stored with a list that may have been edited since. A group with no id is known
// by any step that it still has. Whatever is gone from the list gets its finally now, before anything new begins.
func (r *interpreter) followEdits(steps []*program.Step, at place) Ending {
	if at.record == nil {
		return Ending{}
	}
	records := at.record.Steps
	var endings []Ending
	for _, key := range inOrder(records) {
		record := records[key]
		if slices.ContainsFunc(steps, func(s *program.Step) bool { return s.Key == key }) {
			continue
		}
		heir := slices.IndexFunc(steps, func(s *program.Step) bool {
			return s.ID == "" && s.Group != nil && records[s.Key] == nil &&
				slices.ContainsFunc(s.Group.Leaves, func(leaf string) bool { return slices.Contains(record.Leaves, leaf) })
		})
		if heir >= 0 {
			record.Was, records[steps[heir].Key] = cmp.Or(record.Was, key), record
			delete(records, key)
		} else {
			endings = append(endings, r.windUp(at.under(key, record)))
		}
	}
	return combine(endings)
}

func bind(scope *expression.Scope, bindings []program.Binding, values map[string]any) *expression.Scope {
	for _, binding := range bindings {
		scope = scope.With(binding.Name, values[binding.Name])
	}
	return scope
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
