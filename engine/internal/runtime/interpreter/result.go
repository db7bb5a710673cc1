package interpreter

import (
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// A Result is how a run ended.
type Result struct {
	// Ending is that of the step that stopped the run, else that of the errors which it continued past.
	Ending
	// ReachedEnd is true if no step stopped the run.
	ReachedEnd bool
	// Proven means that the run named every object that should exist, so the rest may be pruned.
	Proven bool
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
	wakeAt   time.Time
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
