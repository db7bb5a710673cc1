package interpreter

import (
	"errors"
	"fmt"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A limit is the nearest deadline of a step and those around it. The zero value is none.
type limit struct {
	at time.Time
	// callsAt is the deadline for a call in flight. In a reconcile each run's calls get the whole time,
	// or a step that has timed out once could never get an answer again.
	callsAt time.Time
	length  time.Duration
	// owner is the path of the step whose timeout it is, and what is how a message names that.
	owner, what string
}

func newLimit(what, owner string, began time.Time, length time.Duration) limit {
	return limit{began.Add(length), began.Add(length), length, owner, what}
}

// errOverdue refuses an effect of a firing whose time is up.
var errOverdue = outcome.Terminalf("it had not acted yet")

func (r *interpreter) limitOf(s *program.Step, at place) (limit, error) {
	if s.Timeout == nil {
		return at.limit, nil
	}
	written, err := s.Timeout.Eval(at.scope)
	if err != nil || written == nil {
		return at.limit, err
	}
	length, err := value.PositiveDuration(written)
	if err != nil {
		return at.limit, outcome.Terminalf("timeout: %w", err)
	}
	var own limit
	if at.record != nil {
		own = newLimit("step "+s.Label, at.path, at.record.Began, length)
	} else {
		own = newLimit("step "+s.Label, at.path, r.Calls.Began(at.path, r.now()), length)
		if since, ok := r.Journal.Progress().Clocks[r.clockKey(at)]; ok {
			own.at = since.Add(length)
		}
	}
	if !at.limit.at.IsZero() && at.limit.at.Before(own.at) {
		return at.limit, nil
	}
	return own, nil
}

func (r *interpreter) clockKey(at place) string {
	if r.part == Teardown {
		return "teardown" + at.path
	}
	return at.path
}

// keepClock stores since when a reconcile's step has failed to finish. One that finishes at once stores nothing.
func (r *interpreter) keepClock(s *program.Step, at place, e Ending) {
	if s.Timeout == nil || at.record != nil {
		return
	}
	key, clocks := r.clockKey(at), &r.Journal.Progress().Clocks
	r.visited[key] = true
	switch _, running := (*clocks)[key]; {
	case e.ended() && !e.timedOut, at.notYet && e.Kind == outcome.Waiting:
		delete(*clocks, key)
	case e.Kind != outcome.Pending && !running:
		progress.Put(clocks, key, r.Calls.Began(at.path, r.now()))
	}
}

// forgetClocks is for a run that reached its end, and so has skipped the steps that it did not come to.
func (r *interpreter) forgetClocks() {
	if r.Journal == nil {
		return
	}
	for key := range r.Journal.Progress().Clocks {
		if !r.visited[key] {
			delete(r.Journal.Progress().Clocks, key)
		}
	}
}

// inTime turns the ending of a plugin that has not finished into a failure if its time is up.
// A step that can finish without an effect still does, and a finally always gets one try.
func (r *interpreter) inTime(e Ending, at place) Ending {
	deadline, calling := at.limit.at, errors.Is(e.Err, outcome.ErrCalling)
	if calling {
		deadline = at.limit.callsAt
	}
	unfinished := calling || e.Kind == outcome.Waiting && !at.notYet || e.Kind == outcome.Retry || errors.Is(e.Err, errOverdue)
	if deadline.IsZero() || !unfinished {
		return e
	}
	if r.now().Before(deadline) {
		r.wake(deadline)
		return e
	}
	if calling && r.firing != nil && r.firing.inFinally && at.limit.length == finallyTimeout {
		return e
	}
	kind := outcome.Terminal
	if at.record == nil && e.Kind != outcome.Waiting {
		// Nothing that the run read would tell it that the service is back.
		kind = outcome.Retry
	}
	cause := fmt.Errorf("%s timed out after %s: %s", at.limit.what, at.limit.length, e.Err.Error())
	return Ending{Kind: kind, Err: &outcome.Error{Kind: kind, Err: cause}, Reason: "TimedOut", timedOut: true, expired: true}
}
