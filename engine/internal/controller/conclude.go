package controller

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"flowd.dev/flowd/engine/internal/cluster"
	"flowd.dev/flowd/engine/internal/outcome"
	"flowd.dev/flowd/engine/internal/plugin"
	"flowd.dev/flowd/engine/internal/run"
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

func resultOf(err error) run.Result { return and(run.Result{}, err) }

// and adds what went wrong in the engine's own part of a run.
func and(result run.Result, err error) run.Result {
	result.Ending = result.And(run.EndingOf(err))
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

// A report is an ending as people see it, with secrets masked.
type report struct {
	kind                  outcome.Kind
	step, reason, message string
}

// validReason is what the API accepts in a condition.
var validReason = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_,:]{0,126}[A-Za-z0-9_])?$`)

func reportOf(session *cluster.Session, ending run.Ending) report {
	if ending.Kind == outcome.Finished {
		return report{}
	}
	r := report{ending.Kind, ending.Step, session.Mask(ending.Reason), session.Mask(ending.Err.Error())}
	switch {
	case validReason.MatchString(r.reason):
	case ending.Failed():
		r.reason = "Failed"
	default:
		r.reason = "Waiting"
	}
	return r
}

// isNews remembers a report, and says whether it differs from the last.
func (t *track) isNews(r report) bool {
	if t.reported != nil && *t.reported == r {
		return false
	}
	t.reported = &r
	return true
}

// writeStatus writes what the run did to the subject's status, together with the ready condition.
func (p pass) writeStatus(session *cluster.Session, result run.Result) run.Result {
	if result.Kind == outcome.Pending || session.Subject() == nil {
		return result
	}
	err := p.flushWith(session, result.Ending)
	if result = and(result, err); err != nil && result.Kind != outcome.Pending {
		// The fault may lie in a field that a step set, and then the condition alone can still say so.
		session.DiscardStatus()
		_ = p.flushWith(session, result.Ending)
	}
	if p.journal != nil && len(p.journal.Progress().Status) > len(session.Owed()) {
		result = p.save(session, result)
	}
	return result
}

func (p pass) flushWith(session *cluster.Session, ending run.Ending) error {
	if ending.Kind == outcome.Finished {
		ending = p.subject.timerTrouble
	}
	if ready := p.program.Ready; ready != nil {
		condition := map[string]any{"type": ready.Type, "status": "True", "reason": ready.Reason}
		if r := reportOf(session, ending); r.kind != outcome.Finished {
			condition["status"], condition["reason"], condition["message"] = "False", r.reason, r.message
		}
		if err := session.SetStatus(p.ctx, session.Self(), plugin.StatusChange{Conditions: []map[string]any{condition}}); err != nil {
			return err
		}
	}
	return session.Flush(p.ctx)
}

// conclude is the one place where a run's ending becomes its retry, wake-up, log line and event.
func (p pass) conclude(session *cluster.Session, result run.Result) {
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

// announceNoticed reports, once, the failures that a run came past and that will not be retried.
func (p pass) announceNoticed(session *cluster.Session, result *run.Result) {
	for _, ending := range result.Noticed[:min(len(result.Noticed), mostNoticed)] {
		p.announceFailure(session, ending, true)
	}
	if more := len(result.Noticed) - mostNoticed; more > 0 {
		session.Log(slog.LevelError, "failed", "error", fmt.Sprintf("and %d more", more))
	}
	result.Noticed = nil
}

func (p pass) announceFailure(session *cluster.Session, ending run.Ending, news bool) {
	r := reportOf(session, ending)
	session.Log(slog.LevelError, "failed", "step", r.step, "reason", r.reason, "error", r.message)
	if panicked := (*run.Panic)(nil); errors.As(ending.Err, &panicked) {
		session.Log(slog.LevelError, "panicked", "step", r.step, "stack", panicked.Stack)
	}
	session.Warn(p.ctx, r.reason, r.message, news)
}

// backoff doubles, and is shortened by up to a tenth so that subjects which failed together drift apart.
func backoff(first time.Duration, attempt int) time.Duration {
	full := min(first<<min(attempt-1, 20), maxBackoff)
	return wait.Jitter(full*9/10, 0.1)
}

// announce logs an ending that differs from the last, and records a failure as an event.
func (p pass) announce(session *cluster.Session, ending run.Ending) {
	r, before := reportOf(session, ending), p.track.reported
	if !p.track.isNews(r) {
		return
	}
	switch {
	case ending.Failed():
		// Right after a start, a failure that the server already holds an event for is not new.
		p.announceFailure(session, ending, before != nil)
	case r.kind == outcome.Waiting:
		session.Log(slog.LevelInfo, "waiting", "step", r.step, "reason", r.reason, "for", r.message)
	case before != nil && (p.subject.key == upkeepKey || p.track != p.subject.main):
		session.Log(slog.LevelInfo, "recovered")
	case before != nil:
		session.Log(slog.LevelInfo, "reconciled")
	case p.track == p.subject.main:
		session.Log(slog.LevelDebug, "reconciled")
	}
}
