package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/metrics"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// mostNoticed keeps a long loop whose items all fail from flooding the log and the events.
const mostNoticed = 10

var metricKinds = map[taskstate.Kind]string{taskstate.Reconcile: "reconcile", taskstate.Tick: "tick"}

var metricOutcomes = map[outcome.Kind]string{outcome.Finished: "finished", outcome.Waiting: "waiting"}

// A report is an ending as people see it, with secrets masked. It is zero for a run that finished.
type report struct {
	kind                  outcome.Kind
	step, reason, message string
}

// A reporter tells people how a task's runs end: in the log, as events and in the metrics.
type reporter struct {
	ctx     context.Context
	session *ownership.Session
	task    *task
	metrics *metrics.Workflow
	leaving workflowstatus.Leaving
}

func (p reporter) describe(ending interpreter.Ending) report {
	if ending.Kind == outcome.Finished {
		return report{}
	}
	r := report{ending.Kind, ending.Step, p.session.Mask(ending.Reason), p.session.Mask(ending.Err.Error())}
	switch {
	case outcome.ValidReason.MatchString(r.reason):
	case ending.Failed():
		r.reason = "Failed"
	default:
		r.reason = "Waiting"
	}
	return r
}

// isNews remembers an ending as the task's last, and reports whether it differs from the one before.
func (p reporter) isNews(ending interpreter.Ending) bool {
	r := p.describe(ending)
	if p.task.reported != nil && *p.task.reported == r {
		return false
	}
	p.task.reported = new(r)
	return true
}

// result reports a run that has come to rest.
func (p reporter) result(result interpreter.Result) {
	if passed := p.describe(result.Passed); passed != p.task.passed {
		if p.task.passed = passed; result.Passed.Failed() {
			p.failure(result.Passed, false)
		}
	}
	p.ending(result.Ending)
	if kind, counted := metricKinds[p.task.state.Kind]; counted {
		p.metrics.Ran(kind, cmp.Or(metricOutcomes[result.Kind], "failed"))
	}
}

// ending logs an ending that differs from the last, and records a failure as an event.
func (p reporter) ending(ending interpreter.Ending) {
	first, kind := p.task.reported == nil, p.task.state.Kind
	if !p.isNews(ending) {
		return
	}
	switch r := p.task.reported; {
	case ending.Failed():
		// Right after a start, a failure for which the server already holds an event is not a new one.
		p.failure(ending, !first)
	case r.kind == outcome.Waiting:
		p.session.Log(slog.LevelInfo, "waiting", "step", r.step, "reason", r.reason, "for", r.message, "teardown", string(p.leaving))
	case !first && kind != taskstate.Reconcile:
		p.session.Log(slog.LevelInfo, "recovered")
	case !first:
		p.session.Log(slog.LevelInfo, "reconciled")
	case kind == taskstate.Reconcile || kind == taskstate.Housekeeping:
		p.session.Log(slog.LevelDebug, "reconciled")
	}
}

// noticed reports the failures that a run came past and that will not be retried, and takes them out of the result.
func (p reporter) noticed(result *interpreter.Result) {
	for _, ending := range result.Noticed[:min(len(result.Noticed), mostNoticed)] {
		p.failure(ending, true)
	}
	if more := len(result.Noticed) - mostNoticed; more > 0 {
		p.session.Log(slog.LevelError, "failed", "error", fmt.Sprintf("and %d more", more))
	}
	result.Noticed = nil
}

func (p reporter) failure(ending interpreter.Ending, news bool) {
	r := p.describe(ending)
	p.session.Log(slog.LevelError, "failed", "step", r.step, "reason", r.reason, "error", r.message, "teardown", string(p.leaving))
	if panicked, ok := errors.AsType[*interpreter.Panic](ending.Err); ok {
		p.session.Log(slog.LevelError, "panicked", "step", r.step, "stack", panicked.Stack)
	}
	p.session.Warn(p.ctx, r.reason, r.message, news)
}
