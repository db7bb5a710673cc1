package interpreter

import (
	"errors"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/kinds/structural"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
)

// A reach is how far a list of steps got. Only a workflow whose api has status values keeps one.
type reach struct {
	// stopped is nil if the list got to its end. If it is a group, inner is how far that got.
	stopped *program.Step
	inner   *reach
	scope   *expression.Scope
	visible results
	outputs map[string]any
}

// statusOf returns the status fields that a run is to set.
func statusOf(s Setting, part Part) program.Status {
	api := s.Program.API
	if api == nil || part != Reconcile && part != Last {
		return nil
	}
	if self := s.Session.Self(); !api.Is(value.String(self, "apiVersion"), value.String(self, "kind")) {
		return nil
	}
	return api.Status
}

// noteReach is called as each list ends, and so last for the reconcile's own.
func (w *walker) noteReach(stopped *program.Step, at place, outputs map[string]any) {
	if !w.keepsStatus || w.firing.active() {
		return
	}
	r := &reach{stopped: stopped, scope: at.scope, visible: w.vars.visible, outputs: outputs}
	if s := stopped; s != nil && s.Group != nil && s.For == nil && w.reach != nil && slices.Contains(s.Group.Steps, w.reach.stopped) {
		r.inner = w.reach
	}
	w.reach = r
}

// finished reports whether the run has got past a step.
func (r *reach) finished(s *program.Step) bool {
	switch {
	case r.stopped == nil || s.Ordinal < r.stopped.Ordinal:
		return true
	case s == r.stopped || r.inner == nil:
		return false
	}
	return r.inner.finished(s)
}

// withUnfinished adds to some outputs those that a group which has stopped had by then.
func (r *reach) withUnfinished(outputs map[string]any) map[string]any {
	if r.inner == nil || r.stopped.ID == "" {
		return outputs
	}
	return with(outputs, r.stopped.ID, r.inner.withUnfinished(r.inner.outputs))
}

// knows reports whether the run has the results that a field reads. A step that the run went on from, though it had not
// finished, has none.
func (r *reach) knows(field *program.StatusField, passedOver []*program.Step) bool {
	return !slices.ContainsFunc(field.Sources, func(s *program.Step) bool {
		failed := s.Continue && r.visible.errors[s.ID] != nil && r.visible.steps[s.ID] == nil
		return !r.finished(s) || slices.Contains(passedOver, s) || failed && !field.ReadsErrors
	})
}

// setStatus sets the status fields of the workflow's api. They are written with the ready condition.
// A field that fails is left as it is, and fails the run without keeping it from pruning.
func (w *walker) setStatus(status program.Status, served map[string]any) {
	r, v := w.reach, &w.vars
	if r == nil {
		return
	}
	outer := v.visible
	defer func() { v.visible = outer }()
	v.visible = results{r.withUnfinished(r.visible.steps), r.visible.errors}
	self := v.session.Self()
	before := value.Map(self, "status")
	after, errs := before, []error(nil)
	passedOver := program.AllSteps(program.Steps(w.tally.passedOver))
	for _, field := range status {
		if !r.knows(field, passedOver) {
			continue
		}
		if wanted, err := statusValue(field, r.scope); err != nil {
			errs = append(errs, err)
		} else if served == nil || wanted == nil || takes(served, field.Path, wanted) {
			after = withField(after, field.Path, wanted)
		}
	}
	if change := compare.Difference(before, after); len(change) > 0 {
		errs = append(errs, v.session.SetStatus(w.ctx, self, plugin.StatusChange{Fields: change}))
	}
	if e := EndingOf(outcome.Combine(errs)); e.Kind != outcome.Finished {
		e.Step, e.excused = "status", true
		w.tally.continued = append(w.tally.continued, e)
	}
}

// takes reports whether a status schema allows a value. A server that refused it would refuse the other fields too.
func takes(schema map[string]any, path []string, v any) bool {
	status, misfits := structural.ConformValue(withField(nil, path, v), schema, "status")
	return len(misfits.Unknown) == 0 && structural.CheckValue(status, schema, "status") == nil
}

// statusValue gives a field's value as the server would store it.
func statusValue(field *program.StatusField, scope *expression.Scope) (any, error) {
	computed, err := field.Value.Eval(scope)
	if err != nil && !field.Value.Blank(scope) {
		return nil, err
	}
	at := template.Place{Span: field.Value.Span(), Path: "api." + field.Name()}
	if err := scope.Env().Budget.Handle(computed); err != nil {
		return nil, at.Errorf("%w", err)
	}
	computed = withoutNils(value.Plain(computed))
	if err := input.CheckStatusField(field.Path, computed, field.Origin, scope.Env().Secrets, at); err != nil {
		return nil, err
	}
	if field.Schema == nil {
		return computed, nil
	}
	if computed, err = conformed(field, computed); err != nil {
		return nil, at.Errorf("%w", err)
	}
	return computed, nil
}

// conformed holds a value to its given type here, since the server would refuse all other fields along with it.
func conformed(field *program.StatusField, v any) (any, error) {
	v, misfits := structural.ConformValue(v, field.Schema, field.Name())
	switch {
	case v == nil:
		return nil, nil
	case len(misfits.Mistyped) > 0:
		return nil, errors.New(misfits.Mistyped[0])
	case len(misfits.Unknown) > 0 && !field.Borrows:
		return nil, errors.New("its type has no field for " + misfits.Unknown[0])
	}
	if err := structural.CheckValue(v, field.Schema, field.Name()); err != nil {
		return nil, err
	}
	return v, nil
}

// withoutNils leaves out what a server would drop or refuse.
func withoutNils(v any) any {
	switch v := v.(type) {
	case map[string]any:
		kept := lo.OmitBy(v, func(_ string, item any) bool { return item == nil })
		return lo.MapValues(kept, func(item any, _ string) any { return withoutNils(item) })
	case []any:
		return lo.FilterMap(v, func(item any, _ int) (any, bool) { return withoutNils(item), item != nil })
	}
	return v
}

// withField returns a copy with a value at a path. Nil removes the field, and the maps that it leaves empty.
func withField(fields map[string]any, path []string, v any) map[string]any {
	if len(path) > 1 {
		if inner := withField(value.Map(fields, path[0]), path[1:], v); len(inner) > 0 {
			v = inner
		}
	}
	changed := with(fields, path[0], v)
	if v == nil {
		delete(changed, path[0])
	}
	return changed
}
