package interpreter

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A deadline is the nearest timeout of a step and those around it. The zero value is none.
type deadline struct {
	at time.Time
	// callsAt is the deadline for a call in flight. In a reconcile each run's calls get the whole time,
	// or a step that has timed out once could never get an answer again.
	callsAt time.Time
	length  time.Duration
	// owner is the path of the step whose timeout it is, and what is how a message names that.
	owner, what string
}

func newDeadline(what, owner string, began time.Time, length time.Duration) deadline {
	return deadline{began.Add(length), began.Add(length), length, owner, what}
}

// errOverdue refuses an effect of a firing whose time is up.
var errOverdue = outcome.Terminalf("it had not acted yet")

// timeouts finds the deadlines of steps, and fails those that pass them. A firing's step counts from when it began.
// A reconcile's counts from when it first failed to finish, which is stored as its clock.
type timeouts struct {
	journal Journal
	calls   *slowcall.Calls
	now     func() time.Time
	tally   *tally
	firing  *firing
	part    Part
	// visited are the keys of the clocks that the run has come to.
	visited map[string]bool
}

func (t *timeouts) deadlineOf(s *program.Step, at place) (deadline, error) {
	if s.Timeout == nil {
		return at.deadline, nil
	}
	written, err := s.Timeout.Eval(at.scope)
	if err != nil || written == nil {
		return at.deadline, err
	}
	length, err := value.PositiveDuration(written)
	if err != nil {
		return at.deadline, outcome.Terminalf("timeout: %w", err)
	}
	var own deadline
	if at.record != nil {
		own = newDeadline("step "+s.Label, at.path, at.record.Began, length)
	} else {
		own = newDeadline("step "+s.Label, at.path, t.calls.Began(at.path, t.now()), length)
		if since, ok := t.journal.Progress().Clocks[t.clockKey(at)]; ok {
			own.at = since.Add(length)
		}
	}
	if !at.deadline.at.IsZero() && at.deadline.at.Before(own.at) {
		return at.deadline, nil
	}
	return own, nil
}

func (t *timeouts) clockKey(at place) string {
	if t.part == Teardown {
		return "teardown" + at.path
	}
	return at.path
}

// keepClock starts or stops the clock of a reconcile's step. One that finishes at once stores nothing.
func (t *timeouts) keepClock(s *program.Step, at place, e Ending) {
	if s.Timeout == nil || at.record != nil {
		return
	}
	key, clocks := t.clockKey(at), &t.journal.Progress().Clocks
	progress.Put(&t.visited, key, true)
	switch _, running := (*clocks)[key]; {
	case e.ended() && !e.timedOut, at.notYet && e.Kind == outcome.Waiting:
		delete(*clocks, key)
	case e.Kind != outcome.Pending && !running:
		progress.Put(clocks, key, t.calls.Began(at.path, t.now()))
	}
}

// forgetUnvisited is for a run that reached its end, and so has skipped the steps that it did not come to.
func (t *timeouts) forgetUnvisited() {
	if t.journal != nil {
		maps.DeleteFunc(t.journal.Progress().Clocks, func(key string, _ time.Time) bool { return !t.visited[key] })
	}
}

// overdue reports whether a firing's time is up, so that it may have no more effects. A finally always may.
func (t *timeouts) overdue(at place) bool {
	return t.firing.active() && !t.firing.inFinally && !at.deadline.at.IsZero() && !t.now().Before(at.deadline.at)
}

// enforce turns the ending of a plugin that has not finished into a failure if its time is up.
// A step that can finish without an effect still does, and a finally always gets one try.
func (t *timeouts) enforce(e Ending, at place) Ending {
	due, calling := at.deadline.at, errors.Is(e.Err, outcome.ErrCalling)
	if calling {
		due = at.deadline.callsAt
	}
	unfinished := calling || e.Kind == outcome.Waiting && !at.notYet || e.Kind == outcome.Retry || errors.Is(e.Err, errOverdue)
	if due.IsZero() || !unfinished {
		return e
	}
	if t.now().Before(due) {
		t.tally.wake(due)
		return e
	}
	if calling && t.firing.inFinally && at.deadline.length == finallyTimeout {
		return e
	}
	kind := outcome.Terminal
	if at.record == nil && e.Kind != outcome.Waiting {
		// The reconcile must be retried, as nothing that it read would show that the service is back.
		kind = outcome.Retry
	}
	cause := fmt.Errorf("%s timed out after %s: %s", at.deadline.what, at.deadline.length, e.Err.Error())
	return Ending{Kind: kind, Err: &outcome.Error{Kind: kind, Err: cause}, Reason: "TimedOut", timedOut: true, expired: true}
}
