package interpreter

import (
	"cmp"
	"slices"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
)

// An Ending is how a step ended. The zero value is a step that finished. Its text is not yet masked.
type Ending struct {
	Kind outcome.Kind
	Err  error
	// Step is the label of the innermost step that it came from.
	Step string
	// Reason is empty if neither the workflow nor the plugin gave one.
	Reason string
	// ownReason means that the step itself chose the reason, so that a group around it does not override it.
	ownReason bool
	// excused marks a refused apply that need not keep the run from pruning, as it hides no other object.
	excused bool
	// uncomputed means that only expressions or inputs failed.
	uncomputed bool
	// timedOut marks a timeout, and expired one of a step further out, which no onError inside that step catches.
	timedOut, expired bool
	// anew asks for a once to start over, and spent marks the remembered failure of a once that has ended.
	anew, spent bool
	// replayed means that it was restored from stored progress, and so has been reported before.
	replayed bool
}

// EndingOf classifies an error, which may be nil.
func EndingOf(err error) Ending {
	kind, reason := outcome.Of(err)
	return Ending{
		Kind: kind, Err: err, Reason: reason, ownReason: reason != "" && kind != outcome.Waiting,
		uncomputed: kind == outcome.Terminal && template.IsFailure(err),
	}
}

// Failed is true of the endings that onError catches.
func (e Ending) Failed() bool { return e.Kind == outcome.Terminal || e.Kind == outcome.Retry }

// ended is true if a firing's step is not to be tried again.
func (e Ending) ended() bool { return e.Kind == outcome.Finished || e.Kind == outcome.Terminal }

// premature is true of the endings that are to be expected while an after is false.
func (e Ending) premature() bool { return e.Kind == outcome.Waiting || e.uncomputed }

// from adds the label and the reason of the step that an ending came from.
func (e Ending) from(s *program.Step, scope *expression.Scope) Ending {
	if e.Kind == outcome.Finished {
		return e
	}
	e.Step, e.excused = cmp.Or(e.Step, s.Label), e.excused && !s.OutputRead && !s.Decides
	if secrets := scope.Env().Secrets; !secrets.Empty() {
		// The workflow's own words are no secret, whatever they spell.
		secrets.AddPhrase("step " + s.Label)
		for _, heading := range template.Headings(e.Err) {
			secrets.AddPhrase(heading)
		}
	}
	if s.Reason != nil && (s.Plugin != nil || !e.ownReason) {
		// A reason that cannot be computed must not hide the ending that it was meant to explain.
		if reason, _ := s.Reason.Eval(scope); value.String(reason) != "" {
			e.Reason, e.ownReason = value.String(reason), true
		}
	}
	return e
}

// And combines two endings.
func (e Ending) And(other Ending) Ending { return combine([]Ending{e, other}) }

// combine joins the errors, and takes the kind, step and reason from the first of the worst endings.
func combine(endings []Ending) Ending {
	var worst Ending
	var errs []error
	excused, anew, expired, replayed, spent := true, false, false, true, true
	for _, e := range endings {
		if e.Kind == outcome.Finished {
			continue
		}
		errs, excused = append(errs, e.Err), excused && e.excused
		anew, expired, replayed, spent = anew || e.anew, expired || e.expired, replayed && e.replayed, spent && e.spent
		if e.Kind > worst.Kind {
			worst = e
		}
	}
	worst.Err, worst.excused = outcome.Combine(errs), excused && len(errs) > 0
	otherFailure := func(e Ending) bool { return e.Failed() && !e.uncomputed }
	worst.uncomputed = worst.uncomputed && !slices.ContainsFunc(endings, otherFailure)
	worst.anew, worst.expired, worst.replayed, worst.spent = anew, expired, replayed, spent
	return worst
}

// A Result is how a run ended.
type Result struct {
	// Ending is that of the step that stopped the run, else that of the errors which it continued past.
	Ending
	// ReachedEnd is true if no step stopped the run.
	ReachedEnd bool
	// Proven means that the run named every object that should exist, so the rest may be pruned.
	Proven bool
	// Unread means that the run did not get to the last step that reads the answer to a once's request.
	Unread bool
	// Retry is true if any error on the way may pass.
	Retry bool
	// WakeAt is the earliest time that a step asked to run again at, or zero.
	WakeAt time.Time
	// Passed are the errors that the run continued past, if a later step then stopped it.
	Passed Ending
	// Noticed are failures of firings that will not be tried again, and are to be reported once.
	Noticed []Ending
}

// A tally gathers what a run's steps contribute to its Result.
type tally struct {
	// continued are the failures that the run went on from, and that make it a failure.
	continued, noticed []Ending
	// unproven means that the run may have missed an object, so it must not prune.
	unproven bool
	// passedOver are the steps that did not get to their end while an after was false.
	passedOver []*program.Step
	wakeAt     time.Time
}

func (t *tally) result(stop Ending, part Part) Result {
	passed := combine(t.continued)
	result := Result{
		Ending: stop, ReachedEnd: stop.Kind == outcome.Finished, WakeAt: t.wakeAt, Noticed: t.noticed,
		Retry: stop.Kind == outcome.Retry || passed.Kind == outcome.Retry,
	}
	if result.ReachedEnd {
		result.Ending = passed
		result.Proven = part == Reconcile && !t.unproven && (passed.Kind == outcome.Finished || passed.excused)
	} else {
		result.Passed = passed
	}
	return result
}

func (t *tally) wake(at time.Time) {
	if t.wakeAt.IsZero() || at.Before(t.wakeAt) {
		t.wakeAt = at
	}
}

func (t *tally) doubt(mayHaveMissed bool) { t.unproven = t.unproven || mayHaveMissed }

// cutShort notes that a step whose after is false did not get to its end.
func (t *tally) cutShort(s *program.Step) {
	if !slices.Contains(t.passedOver, s) {
		t.passedOver = append(t.passedOver, s)
	}
	t.doubt(s.Applies && s.Once == nil || s.OutputRead || s.ErrorRead)
}

func (t *tally) notice(e Ending) {
	if e.Failed() && !e.replayed {
		t.noticed = append(t.noticed, e)
	}
}

// catch reports whether the step's onError takes an ending, and if so notes it.
func (t *tally) catch(e Ending, s *program.Step, at place) bool {
	switch {
	case !s.Continue || !e.Failed() || e.expired:
		return false
	case at.notYet && e.uncomputed:
		t.unproven = true
	case at.record == nil && (!e.spent || s.Once == nil):
		t.continued = append(t.continued, e)
	default:
		// The step will never be tried again, so it must not make every later run a failure. It bears on what those
		// apply only if they can tell that it failed.
		t.doubt(at.record == nil && (s.OutputRead || s.ErrorRead))
		t.notice(e)
	}
	return true
}
