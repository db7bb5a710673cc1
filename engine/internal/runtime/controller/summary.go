package controller

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// A summary is how one key stood after its last turn. There is one for every subject, so it is kept small.
type summary struct {
	state workflowstatus.State
	// lastTick and nextTick are Unix seconds, or zero.
	lastTick, nextTick int64
	stuck              []workflowstatus.Stuck
}

// summaries are written by the workers, and read by whoever asks for a report.
type summaries struct {
	mu    sync.Mutex
	byKey map[kube.Key]summary
}

// summarize notes how a key stands after a turn.
func (w *workflow) summarize(s *subject, found standing) {
	next := summary{state: workflowstatus.Ready, lastTick: s.lastTick, nextTick: s.nextTick}
	add := func(timer string, r report, nextTry time.Time) {
		if r.kind == outcome.Finished {
			return
		}
		stuck := workflowstatus.Stuck{Timer: timer, State: workflowstatus.Failed, Step: r.step, Reason: r.reason, Message: r.message, NextTry: wholeSeconds(nextTry)}
		if r.kind == outcome.Waiting {
			stuck.State = workflowstatus.Waiting
		}
		if s.key != upkeepKey {
			stuck.Subject = s.key
		}
		next.stuck = append(next.stuck, stuck)
	}
	switch main := s.main; {
	case s.paused && (main.reported == nil || main.reported.reason == pausedReason):
		next.state = workflowstatus.Paused
	case main.reported != nil:
		add("", *main.reported, main.nextTry)
	case s.timers == nil || s.key != noSubject:
		next.state = workflowstatus.Running
	}
	for _, t := range s.ticks {
		add(t.shown, *t.reported, t.nextTry)
	}
	if trouble := s.timerTrouble; trouble.Failed() {
		add("", report{trouble.Kind, trouble.Step, cmp.Or(s.troubleReason, "Failed"), trouble.Err.Error()}, unix(s.nextTick))
	}
	for _, stuck := range next.stuck {
		if next.state != workflowstatus.Failed {
			next.state = stuck.State
		}
	}
	if w.summaries.put(s.key, next, found == departed || found == stray, wholeSeconds(w.clock.Now())) {
		w.changed(false)
	}
}

// put reports whether anything is different.
func (all *summaries) put(key kube.Key, next summary, departed bool, now time.Time) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	before, known := all.byKey[key]
	if departed {
		delete(all.byKey, key)
		return known
	}
	for i, stuck := range next.stuck {
		next.stuck[i].Since = now
		for _, earlier := range before.stuck {
			if earlier.Timer == stuck.Timer && earlier.Step == stuck.Step && earlier.Reason == stuck.Reason {
				next.stuck[i].Since = earlier.Since
			}
		}
	}
	all.byKey[key] = next
	return before.state != next.state || before.lastTick != next.lastTick || before.nextTick != next.nextTick || !slices.Equal(before.stuck, next.stuck)
}

func wholeSeconds(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

func unix(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

// Report says how the assignment is doing, and whether every subject has had its first run.
func (r *Running) Report() (report workflowstatus.Report, complete bool) {
	w := r.workflow
	_, complete = w.queue.progress()
	record := w.state.Record()
	report.Suspended, report.Watches, report.Owns = w.program.Suspend, record.Triggers, record.Kinds
	report.Held = w.held()

	w.summaries.mu.Lock()
	defer w.summaries.mu.Unlock()
	for key, s := range w.summaries.byKey {
		complete = complete && s.state != workflowstatus.Running
		if key == upkeepKey {
			if len(s.stuck) > 0 {
				report.Problem = workflowstatus.Problem{Reason: s.stuck[0].Reason, Message: s.stuck[0].Message}
			}
			continue
		}
		if key != noSubject {
			report.Subjects.Count(s.state)
		}
		report.Add(workflowstatus.Tally{LastTick: unix(s.lastTick), NextTick: unix(s.nextTick)})
		report.Stuck = append(report.Stuck, s.stuck...)
	}
	// Subjects that wait for a broken watch will not get their run.
	return report, complete || report.Problem != (workflowstatus.Problem{})
}

func (w *workflow) held() (all []workflowstatus.Held) {
	for _, h := range w.keeper.Report() {
		all = append(all, workflowstatus.Held{Cause: h.Cause, Message: h.String(), Kinds: h.Kinds, Objects: h.Names, Approval: h.Code})
	}
	return all
}
