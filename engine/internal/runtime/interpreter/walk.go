package interpreter

import (
	"cmp"
	"context"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A walker takes steps in order, and decides for each whether and where it runs. Each stage calls the next:
// list, step, loop (if the step has a for), after, item, perform. It holds the other parts, in one allocation.
type walker struct {
	ctx       context.Context
	firing    firing
	tally     tally
	vars      variables
	recorder  recorder
	meter     meter
	timeouts  timeouts
	caller    caller
	onces     onces
	finallies finallies
	restraint restraint
	// keepsStatus means that the subject has status values, for which reach notes how far the steps got.
	keepsStatus bool
	reach       *reach
}

// list runs steps in order, with these results visible, and returns their outputs by id.
func (w *walker) list(steps []*program.Step, at place, visible results) (map[string]any, Ending) {
	v, outer := &w.vars, w.vars.visible
	defer func() { v.visible = outer }()
	v.visible = visible
	if e := w.followEdits(steps, at); !e.ended() {
		return nil, e
	}
	outputs := map[string]any{}
	for i, s := range steps {
		output, caught, stop := w.step(s, at.step(s, i))
		if stop.Kind != outcome.Finished {
			// The steps that are skipped might have applied something.
			stop.excused = stop.excused && i == len(steps)-1
			w.noteReach(s, at, outputs)
			return nil, stop
		}
		if !w.firing.inFinally {
			w.restraint.noting.finished = max(w.restraint.noting.finished, s.Ordinal)
		}
		if s.Let != nil {
			at.scope = bind(at.scope, s.Let.Bindings, value.Map(output))
		}
		if s.ID == "" {
			continue
		}
		output = onlyNeeded(s, output)
		outputs[s.ID] = output
		w.meter.copied(len(v.visible.steps))
		v.visible.steps = with(v.visible.steps, s.ID, output)
		if caught.Kind != outcome.Finished {
			v.visible.errors = with(v.visible.errors, s.ID, v.env.Secrets.Mask(caught.Err.Error()))
		}
	}
	w.noteReach(nil, at, outputs)
	return outputs, Ending{}
}

// followEdits matches what is stored with a list that may have been edited since. A group with no id is known
// by any step that it still has. Whatever is gone from the list gets its finally now, before anything new begins.
func (w *walker) followEdits(steps []*program.Step, at place) Ending {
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
			endings = append(endings, w.finallies.windUp(at.under(key, record)))
		}
	}
	return combine(endings)
}

// step runs one step. It returns apart the failures that onError caught, and what stops the list that the step is in.
func (w *walker) step(s *program.Step, at place) (output any, caught, stop Ending) {
	if w.restraint.holdsBack(s, at.record) {
		return nil, Ending{}, EndingOf(errHeldBack)
	}
	at.oneTry = at.oneTry || s.Continue && at.record != nil
	if s.For != nil {
		return w.loop(s, at)
	}
	output, _, e := w.after(s, at)
	if e = e.from(s, at.scope); w.tally.catch(e, s, at) {
		return output, e, Ending{}
	}
	return output, Ending{}, e
}

// after runs a step even while its after is false, to repair what exists, although values may then be missing.
// Waits and failed expressions are to be expected then, and only keep the run from pruning.
func (w *walker) after(s *program.Step, at place) (output any, ran bool, e Ending) {
	if s.After == nil {
		return w.item(s, at)
	}
	due, err := s.After.Eval(at.scope)
	if err != nil && !skipped(s, at) {
		return nil, false, EndingOf(err)
	}
	at.notYet = at.notYet || !due
	if output, ran, e = w.item(s, at); due || !e.premature() {
		return output, ran, e
	}
	w.tally.cutShort(s)
	return nil, true, Ending{}
}

// skipped reports whether a step's if is false, in which case its after may fail.
func skipped(s *program.Step, at place) bool {
	if s.If == nil {
		return false
	}
	wanted, err := s.If.Eval(at.scope)
	return err == nil && !wanted
}

// item runs a step for one item, or as a whole if it has no loop, unless it has ended before or its if is false.
func (w *walker) item(s *program.Step, at place) (output any, ran bool, e Ending) {
	record := at.record
	if record != nil && record.Ended {
		output, e = w.recorder.replay(s, at)
		return output, !record.Skipped, e
	}
	if err := w.ctx.Err(); err != nil {
		return nil, false, EndingOf(outcome.Stale(err))
	}
	if w.restraint.holdsBack(s, record) {
		return nil, false, EndingOf(errHeldBack)
	}
	if s.If != nil && (record == nil || record.Began.IsZero()) {
		w.vars.seed(at.path + " if")
		if wanted, err := s.If.Eval(at.scope); err != nil || !wanted {
			w.tally.doubt(at.notYet && s.Unsteady.If)
			if record != nil {
				record.Skipped = err == nil
			}
			return nil, false, w.end(s, at, nil, EndingOf(err))
		}
	}
	output, e = w.meter.step(s, func() (any, Ending) {
		if s.Once != nil {
			return w.onces.run(w.ctx, s, at)
		}
		return w.perform(s, at)
	})
	if s.ID != "" && !s.Needed() && e.Kind == outcome.Finished {
		if output = notCaptured; at.loop != nil {
			output = w.recorder.decode(record.Output)
		}
	}
	return output, true, e
}

// perform does what a step says, within its time and in its cluster.
func (w *walker) perform(s *program.Step, at place) (output any, e Ending) {
	if record := at.record; record != nil && record.Began.IsZero() {
		if record.Began = w.vars.now(); s.Plugin == nil || s.If != nil || s.Timeout != nil {
			w.recorder.Touch()
		}
	}
	w.vars.seed(at.path)
	var err error
	// A timeout may read a subject that is gone, which must not cost an answer that is on its way.
	if at.deadline, err = w.timeouts.deadlineOf(s, at); err == nil || w.restraint.answersOnly {
		at.cluster, err = w.vars.clusterOf(s, at)
	}
	if err != nil {
		return nil, w.end(s, at, nil, EndingOf(err))
	}
	acted := false
	if s.Plugin != nil {
		if output, acted, e = w.caller.call(w.ctx, s, at); e.Err != nil {
			w.vars.env.Secrets.TakeQuotedKeys(e.Err.Error())
		}
	} else {
		output, e = w.compound(s, at)
	}
	e.expired = e.expired && at.deadline.owner != at.path
	w.timeouts.keepClock(s, at, e)
	if e = w.end(s, at, output, e); acted && e.ended() {
		// If this fails the progress stays unsaved, and the next effect is held back until it is saved.
		_ = w.recorder.checkpoint(w.ctx)
	}
	if e.Kind != outcome.Finished && s.Let == nil {
		return nil, e
	}
	return output, e
}

// compound runs a let, a group or a file.
func (w *walker) compound(s *program.Step, at place) (any, Ending) {
	var outputs map[string]any
	var e Ending
	switch {
	case s.Let != nil:
		outputs, e = evaluate(s.Let.Bindings, at.scope, true)
	case s.Group != nil:
		outputs, e = w.finallies.group(s.Group.Steps, s.Group.Finally, at, w.vars.visible)
	default:
		outputs, e = w.file(s, at)
	}
	if outputs == nil {
		return nil, e
	}
	if s.Let != nil {
		return outputs, e
	}
	return progress.Gather(outputs), e
}

// end records a firing's step that will not be tried again, once each finally inside it has run.
func (w *walker) end(s *program.Step, at place, output any, e Ending) Ending {
	if at.record == nil || !e.ended() {
		return e
	}
	if unfinished := w.finallies.runRemaining(at); !unfinished.ended() {
		return unfinished
	}
	return w.recorder.end(s, at, output, e)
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
		if values[binding.Name] = v; chained {
			scope = scope.With(binding.Name, v)
		}
	}
	return values, EndingOf(outcome.Combine(errs))
}
