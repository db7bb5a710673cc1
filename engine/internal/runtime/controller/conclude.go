package controller

import (
	"cmp"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 5 * time.Minute
	// A conflict is normally mended by the event that caused it. The timer is for when it is not.
	conflictBackoff = 20 * time.Millisecond
	// quietConflicts is how many in a row pass without a report.
	quietConflicts = 10
	// mostNoticed keeps a long loop whose items all fail from flooding the log and the events.
	mostNoticed = 10
)

func resultOf(err error) interpreter.Result { return and(interpreter.Result{}, err) }

// and adds what went wrong in the engine's own part of a run.
func and(result interpreter.Result, err error) interpreter.Result {
	result.Ending = result.And(interpreter.EndingOf(err))
	result.Retry = result.Retry || result.Kind == outcome.Retry
	return result
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// conclude is the one place where a run's ending becomes its retry, wake-up, log line and event.
func (p pass) conclude(session *ownership.Session, result interpreter.Result) {
	t := p.track
	if p.ctx.Err() != nil {
		return
	}
	p.announceNoticed(session, &result)
	t.stopTimers()
	if t.failed = result.Failed(); session.Subject() != nil {
		t.echo = session.Subject().Version
	}
	if !result.WakeAt.IsZero() {
		t.cancels = append(t.cancels, p.clock.At(result.WakeAt, t.alarm))
	}
	t.answer = outstanding
	switch t.loading = errors.Is(result.Err, outcome.ErrSyncing); {
	case t.loading, errors.Is(result.Err, outcome.ErrCalling):
		session.End(outcome.Pending)
		return
	case result.Kind != outcome.Pending:
		t.conflicts = 0
	case t.conflicts < quietConflicts:
		t.conflicts++
		t.cancels = append(t.cancels, p.clock.Retry(backoff(conflictBackoff, t.conflicts), t.alarm))
		session.End(outcome.Pending)
		return
	default:
		result.Kind, result.Retry = outcome.Retry, true
	}

	if passed := reportOf(session, result.Passed); passed != t.passed {
		if t.passed = passed; result.Passed.Failed() {
			p.announceFailure(session, result.Passed, false)
		}
	}
	p.announce(session, result.Ending)
	p.count(result.Kind)
	if t.nextTry = result.WakeAt; result.Retry || result.Failed() && session.ChangedSubject() {
		t.failures++
		pause := backoff(firstBackoff, t.failures)
		t.cancels, t.nextTry = append(t.cancels, p.clock.Retry(pause, t.alarm)), earliest(t.nextTry, p.clock.Now().Add(pause))
	} else {
		t.failures = 0
	}
	session.End(result.Kind)
	t.reader.Commit()
	// A preview retries nothing.
	retrying := result.Retry && t.failures < mostProvisional && p.program.Preview == nil
	if t.answer = final; retrying || t.outdated || session.Provisional() {
		t.answer = provisional
	}
	if t.reusing = session.Writes() > 0 || session.ChangedSubject(); !t.reusing {
		t.calls.EndRun()
	}
	if t.outdated {
		t.outdated = false
		t.alarm()
	}
}

// count leaves out the engine's own runs.
func (p pass) count(ending outcome.Kind) {
	how := cmp.Or(map[outcome.Kind]string{outcome.Finished: "finished", outcome.Waiting: "waiting"}[ending], "failed")
	switch {
	case p.track.timer != "":
		p.metrics.Ran("tick", how)
	case p.track == p.subject.main && p.subject.key != upkeepKey:
		p.metrics.Ran("reconcile", how)
	}
}

// backoff doubles, and is shortened by up to a tenth so that subjects which failed together drift apart.
func backoff(first time.Duration, attempt int) time.Duration {
	full := min(first<<min(attempt-1, 20), maxBackoff)
	return wait.Jitter(full*9/10, 0.1)
}
