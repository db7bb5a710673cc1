package taskstate

import (
	"cmp"
	"errors"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
)

const (
	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 5 * time.Minute
	// The change that caused a conflict normally wakes the task. This back-off is for when it does not.
	conflictBackoff = 20 * time.Millisecond
	// quietConflicts is how many conflicts in a row go unreported.
	quietConflicts = 10
	// crowdedBackoff lets those for whom a run has made room take it.
	crowdedBackoff = 100 * time.Millisecond
	// MostProvisional is how many provisional runs the brake waits for, so that a subject which keeps failing does not
	// hold up the deletes of the others.
	MostProvisional = 4
)

// An Ending is how a run ended, and what it did.
type Ending struct {
	Kind outcome.Kind
	Err  error
	// Retry means that some error on the way may go away by itself, even one that the run continued past.
	Retry bool
	// Slowed means that the only failure is the loop guard's. The next run must show whether the loop is still there.
	Slowed bool
	// Version is the subject's version after the run. It is empty if there is no subject.
	Version string
	// Wrote means that the run wrote anything, and WroteSubject that it wrote to the subject.
	Wrote, WroteSubject bool
	// Feedback means that the next run may choose other objects because of what this one wrote.
	Feedback bool
	// Preview means that no back-off will ever end.
	Preview bool
}

// Next says what to do after a run.
type Next struct {
	// Backoff, unless it is zero, is when to run again if nothing else wakes the task.
	Backoff time.Duration
	// DropAnswers means that the answers of outside services have served their purpose.
	DropAnswers bool
	// Again means that another run is due at once.
	Again bool
}

// Report returns the ending that people are told of. Pending means none: the run is to be repeated, and until then it
// keeps what it has read and the answers to its calls.
func (s State) Report(kind outcome.Kind, err error) outcome.Kind {
	switch {
	case errors.Is(err, outcome.ErrSyncing), errors.Is(err, outcome.ErrCalling), errors.Is(err, outcome.ErrCrowded):
		return outcome.Pending
	case kind == outcome.Pending && s.Conflicts == quietConflicts:
		return outcome.Retry
	}
	return kind
}

// End decides what follows from a run.
func (s State) End(e Ending) (State, Next) {
	s.Written, s.Finality = cmp.Or(e.Version, s.Written), Unfinished
	stepsFailed := (e.Kind == outcome.Terminal || e.Kind == outcome.Retry) && !e.Slowed
	switch {
	case errors.Is(e.Err, outcome.ErrCrowded):
		// It is not counted as a conflict, since after too many of those the answers to its calls would be dropped.
		s.Phase = Conflicted
		return s, Next{Backoff: crowdedBackoff}
	case errors.Is(e.Err, outcome.ErrSyncing):
		s.Phase = Loading
	case errors.Is(e.Err, outcome.ErrCalling):
		s.Phase = Calling
	case e.Kind != outcome.Pending:
		s.Conflicts = 0
		return s.rest(e, stepsFailed)
	case s.Conflicts == quietConflicts:
		e.Retry = true
		return s.rest(e, false)
	default:
		s.Phase = Conflicted
		s.Conflicts++
		return s, Next{Backoff: backoff(conflictBackoff, s.Conflicts)}
	}
	if stepsFailed {
		// A step has wrapped the wait in a failure. As after any failure, the run's own write must not wake the task.
		s.Seen = cmp.Or(e.Version, s.Seen)
	}
	return s, Next{}
}

// rest handles an ending that is reported.
func (s State) rest(e Ending, stepsFailed bool) (State, Next) {
	next := Next{Again: s.Answers == Outdated, DropAnswers: !e.Wrote && !e.WroteSubject}
	// What a failed run wrote to its subject may mend the failure, though it does not wake the task.
	retry := e.Retry || e.Kind >= outcome.Terminal && e.WroteSubject
	switch {
	case retry && stepsFailed:
		s.Phase = BackingOff
	case retry:
		s.Phase = Retrying
	case stepsFailed:
		s.Phase = Failed
	default:
		s.Phase = Resting
	}
	if s.Failures++; retry {
		next.Backoff = backoff(firstBackoff, s.Failures)
	} else {
		s.Failures = 0
	}
	if s.Finality = Final; next.Again || e.Feedback || e.Retry && !e.Preview && s.Failures < MostProvisional {
		s.Finality = Provisional
	}
	if s.Answers = Reused; next.DropAnswers {
		s.Answers = Current
	}
	return s, next
}

// BackoffAfter returns the back-off that follows this one, if the next run fails too.
func BackoffAfter(pause time.Duration) time.Duration { return min(2*pause, longestBackoff) }

// Backoff is the pause that a task has after its last run, or zero if that is not to be retried.
func (s State) Backoff() time.Duration {
	if s.Failures == 0 {
		return 0
	}
	return backoff(firstBackoff, s.Failures)
}

func backoff(first time.Duration, attempt int) time.Duration {
	return min(first<<min(attempt-1, 20), longestBackoff)
}
