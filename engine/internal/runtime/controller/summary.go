package controller

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// A summary is how one key stood after its last visit. There is one for every subject, so it is kept small.
type summary struct {
	state workflowstatus.State
	// lastTick and nextTick are Unix seconds, or zero.
	lastTick, nextTick int64
	stuck              []workflowstatus.Stuck
	seen               sighting
}

// A sighting is the subject that a run's report is about.
type sighting struct {
	fingerprint workflowstatus.Fingerprint
	leaving     workflowstatus.Leaving
}

func (r *run) sighting() *sighting {
	seen := &sighting{leaving: r.whyLeaving()}
	if self := r.session.Subject(); self != nil {
		seen.fingerprint = workflowstatus.FingerprintOf(self)
	}
	return seen
}

func (r *run) whyLeaving() workflowstatus.Leaving {
	switch self := r.session.Subject(); {
	case !r.leaving || r.retiring || r.subject.key == noSubject:
		return ""
	case self == nil || self.Terminating():
		return workflowstatus.BeingDeleted
	}
	return workflowstatus.Unmatched
}

// summaries are written by the workers, and read by whoever asks for a report.
type summaries struct {
	mu    sync.Mutex
	byKey map[kube.Key]summary
}

func summarize(s *subject) summary {
	next := summary{state: workflowstatus.Ready, lastTick: s.lastTick, nextTick: s.nextTick}
	add := func(timer string, r report, nextTry time.Time, backoff time.Duration) {
		if r.kind == outcome.Finished {
			return
		}
		stuck := workflowstatus.Stuck{Timer: timer, State: workflowstatus.Failed, NextTry: wholeSeconds(nextTry)}
		stuck.Step, stuck.Reason, stuck.Message = r.step, r.reason, r.message
		stuck.Backoff.Duration = backoff
		if r.kind == outcome.Waiting {
			stuck.State = workflowstatus.Waiting
		}
		if s.key != workqueue.Housekeeping {
			stuck.Subject = s.key
		}
		if next.state != workflowstatus.Failed {
			next.state = stuck.State
		}
		next.stuck = append(next.stuck, stuck)
	}
	switch main := s.main; {
	case s.paused && (main.reported == nil || main.reported.reason == pausedReason):
		next.state = workflowstatus.Paused
	case main.reported != nil:
		add("", *main.reported, main.nextTry, main.state.Backoff())
	case s.timers == nil || s.key != noSubject:
		next.state = workflowstatus.Running
	}
	for _, t := range s.ticks {
		add(t.maskedTimer, *t.reported, t.nextTry, t.state.Backoff())
	}
	if failure := s.timerFailure; failure.Failed() {
		add("", report{failure.Kind, failure.Step, s.timerFailureReason, failure.Err.Error()}, unix(s.nextTick), 0)
	}
	return next
}

// update records how a key stands after a visit, and reports whether that changes the report.
func (all *summaries) update(v *visit, found workqueue.Standing) bool {
	key, next, now := v.subject.key, summarize(v.subject), v.clock.Now()
	all.mu.Lock()
	defer all.mu.Unlock()
	before, known := all.byKey[key]
	if found == workqueue.Departed || found == workqueue.Stray {
		delete(all.byKey, key)
		return known
	}
	next.seen = *cmp.Or(v.seen, &before.seen)
	for i, stuck := range next.stuck {
		next.stuck[i].Since, next.stuck[i].Leaving = wholeSeconds(now), next.seen.leaving
		for _, earlier := range before.stuck {
			if earlier.Timer == stuck.Timer && earlier.Step == stuck.Step && earlier.Reason == stuck.Reason {
				next.stuck[i].Since = earlier.Since
			}
		}
	}
	all.byKey[key] = next
	return before.state != next.state || before.lastTick != next.lastTick || before.nextTick != next.nextTick ||
		!slices.Equal(before.stuck, next.stuck) || next.state == workflowstatus.Ready && before.seen != next.seen
}

func wholeSeconds(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

func unix(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

// Report says how the assignment is doing, and whether every subject has had its first run.
func (w *Running) Report() (report workflowstatus.Report, complete bool) {
	_, complete = w.wiring.queue.Progress()
	record := w.state.Record()
	report.Suspended, report.Watches, report.Owns = w.runner.program.Suspend, record.Triggers, record.Kinds
	report.Held, report.Warnings = w.keeper.Report(), w.runner.warnings.Current()

	w.summaries.mu.Lock()
	defer w.summaries.mu.Unlock()
	var ready []workflowstatus.Fingerprint
	for key, s := range w.summaries.byKey {
		complete = complete && s.state != workflowstatus.Running
		if key == workqueue.Housekeeping {
			if len(s.stuck) > 0 {
				report.Problem = workflowstatus.Problem{Reason: s.stuck[0].Reason, Message: s.stuck[0].Message}
			}
			continue
		}
		if key != noSubject {
			report.Subjects.Count(s.state)
		}
		if key != noSubject && s.state == workflowstatus.Ready {
			ready = append(ready, s.seen.fingerprint)
		}
		report.Add(workflowstatus.Tally{LastTick: unix(s.lastTick), NextTick: unix(s.nextTick)})
		report.Stuck = append(report.Stuck, s.stuck...)
	}
	report.Evidence = workflowstatus.NewEvidence(ready, w.shards)
	// Subjects that wait for a broken watch will not get their run.
	return report, complete || report.Problem != (workflowstatus.Problem{})
}
