package interpreter

import (
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// step runs one step. It returns apart the failures that onError caught, and what stops the list that the step is in.
func (r *interpreter) step(s *program.Step, at place) (output any, caught, stop Ending) {
	at.impatient = at.impatient || s.Continue && at.record != nil
	if s.For != nil {
		return r.loop(s, at)
	}
	output, _, e := r.gated(s, at)
	if e = r.attribute(e, s, at.scope); r.catch(e, s, at) {
		return output, e, Ending{}
	}
	return output, Ending{}, e
}

// catch reports whether the step's onError takes an ending, and if so notes it.
func (r *interpreter) catch(e Ending, s *program.Step, at place) bool {
	switch {
	case !s.Continue || !e.Failed() || e.expired:
		return false
	case at.notYet && e.uncomputed:
		r.unproven = true
		return true
	case at.record == nil && (!e.spent || s.Once == nil):
		r.continued = append(r.continued, e)
		return true
	}
	// It will never be tried again, so it must not make every later run a failure. It bears on what they apply
	// only if they can tell that it failed.
	r.unproven = r.unproven || at.record == nil && (s.OutputRead || s.ErrorRead)
	r.notice(e)
	return true
}

func (r *interpreter) notice(e Ending) {
	if e.Failed() && !e.replayed {
		r.noticed = append(r.noticed, e)
	}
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

// item runs a step for one item, or as a whole if it has no loop.
func (r *interpreter) item(s *program.Step, at place) (output any, ran bool, e Ending) {
	record := at.record
	if record != nil && record.Ended {
		output, e = r.replay(s, record)
		return output, !record.Skipped, e
	}
	if err := r.ctx.Err(); err != nil {
		return nil, false, EndingOf(outcome.Stale(err))
	}
	if s.If != nil && (record == nil || record.Began.IsZero()) {
		r.seed(at.path + " if")
		if wanted, err := s.If.Eval(at.scope); err != nil || !wanted {
			r.doubt(at.notYet && s.Unsteady.If)
			if record != nil {
				record.Skipped = err == nil
			}
			return nil, false, r.end(s, at, nil, EndingOf(err))
		}
	}
	output, e = r.accounted(s, at)
	return output, true, e
}

// perform does what a step says, within its time.
func (r *interpreter) perform(s *program.Step, at place) (output any, e Ending) {
	if record := at.record; record != nil && record.Began.IsZero() {
		if record.Began = r.now(); s.Plugin == nil || s.If != nil || s.Timeout != nil {
			r.Journal.Touch()
		}
	}
	r.seed(at.path)
	var err error
	if at.limit, err = r.limitOf(s, at); err != nil {
		return nil, r.end(s, at, nil, EndingOf(err))
	}
	if at.cluster, err = r.clusterOf(s, at); err != nil {
		return nil, r.end(s, at, nil, EndingOf(err))
	}
	acted := false
	if s.Plugin != nil {
		output, acted, e = r.plugin(s, at)
	} else {
		output, e = r.compound(s, at)
	}
	e.expired = e.expired && at.limit.owner != at.path
	r.keepClock(s, at, e)
	if e = r.end(s, at, output, e); acted && e.ended() {
		// If this fails the progress stays unsaved, and the next effect is held back until it is.
		_ = r.checkpoint()
	}
	if e.Kind != outcome.Finished && s.Let == nil {
		return nil, e
	}
	return output, e
}

// compound runs a let, a group or a file.
func (r *interpreter) compound(s *program.Step, at place) (any, Ending) {
	var outputs map[string]any
	var e Ending
	switch {
	case s.Let != nil:
		outputs, e = evaluate(s.Let.Bindings, at.scope, true)
	case s.Group != nil:
		outputs, e = r.group(s.Group.Steps, s.Group.Finally, at, r.visible)
	default:
		var with map[string]any
		err := r.steadily(at.record, func() { with, e = evaluate(s.File.With, at.scope, false) })
		if e = e.And(EndingOf(err)); e.Kind == outcome.Finished {
			at.scope = bind(at.root, s.File.With, with)
			outputs, e = r.group(s.File.Steps, nil, at, noResults)
		}
	}
	if outputs == nil {
		return nil, e
	}
	return outputs, e
}
