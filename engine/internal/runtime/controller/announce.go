package controller

import (
	"errors"
	"fmt"
	"log/slog"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
)

// A report is an ending as people see it, with secrets masked.
type report struct {
	kind                  outcome.Kind
	step, reason, message string
}

func reportOf(session *ownership.Session, ending interpreter.Ending) report {
	if ending.Kind == outcome.Finished {
		return report{}
	}
	r := report{ending.Kind, ending.Step, session.Mask(ending.Reason), session.Mask(ending.Err.Error())}
	switch {
	case outcome.ValidReason.MatchString(r.reason):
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

// announceNoticed reports, once, the failures that a run came past and that will not be retried.
func (p pass) announceNoticed(session *ownership.Session, result *interpreter.Result) {
	for _, ending := range result.Noticed[:min(len(result.Noticed), mostNoticed)] {
		p.announceFailure(session, ending, true)
	}
	if more := len(result.Noticed) - mostNoticed; more > 0 {
		session.Log(slog.LevelError, "failed", "error", fmt.Sprintf("and %d more", more))
	}
	result.Noticed = nil
}

func (p pass) announceFailure(session *ownership.Session, ending interpreter.Ending, news bool) {
	r := reportOf(session, ending)
	session.Log(slog.LevelError, "failed", "step", r.step, "reason", r.reason, "error", r.message)
	if panicked := (*interpreter.Panic)(nil); errors.As(ending.Err, &panicked) {
		session.Log(slog.LevelError, "panicked", "step", r.step, "stack", panicked.Stack)
	}
	session.Warn(p.ctx, r.reason, r.message, news)
}

// announce logs an ending that differs from the last, and records a failure as an event.
func (p pass) announce(session *ownership.Session, ending interpreter.Ending) {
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
