package controller

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A ticker keeps a subject's timers, and runs their ticks.
type ticker struct {
	// state says when the workflow was last edited.
	state *statesecret.State
}

// checkTimers begins the ticks that are due and sets the alarm for the next. It reports whether the ready condition
// has something new to say.
func (k ticker) checkTimers(v *visit, found trigger.Match) bool {
	s, journal := v.subject, v.progress.journal
	if journal == nil || len(v.program.Crons)+len(journal.Progress().Timers) == 0 {
		return false
	}
	interpreter.FollowCronEdits(journal.Progress(), v.program.Crons)
	if s.timers == nil {
		s.timers = s.newTask(taskstate.Timers)
	}
	ticking := journal.Progress().Ticking()
	if s.paused {
		s.timers.cancelAlarms()
		k.noteTicks(v, time.Time{}, ticking)
		return false
	}
	r := v.beginTask(s.timers, ownership.Run{Subject: found.Object, Resource: found.Resource})
	r.result = interpreter.Timers(r.ctx, r.setting())
	k.noteTicks(v, r.result.WakeAt, ticking)
	failure := r.result.Ending
	if r.finished() {
		failure = interpreter.LastFailure(journal.Progress())
	}
	unjudged := r.pending()
	r.save()
	if r.conclude(); unjudged {
		return false
	}

	describe := r.reporter().describe
	before := describe(s.timerFailure)
	if s.timerFailure = failure; failure.Failed() {
		report := describe(failure)
		s.timerFailure.Err, s.timerFailureReason = errors.New(report.message), report.reason
	}
	return v.program.Ready != nil && before != describe(s.timerFailure)
}

// noteTicks updates what the status and the metrics say of the timers. ticking are the ticks that had begun before.
func (ticker) noteTicks(v *visit, next time.Time, ticking []string) {
	s := v.subject
	s.lastTick, s.nextTick = 0, max(next.Unix(), 0)
	for key, t := range v.progress.journal.Progress().Timers {
		s.lastTick = max(s.lastTick, t.Last.Unix())
		if t.Firing != nil && !slices.Contains(ticking, key) {
			v.metrics.Ticked(v.clock.Now().Sub(t.Last))
		}
	}
}

// routineTimers returns the timers at rest that have ticked, or were made, since the last edit. The brake takes their
// next tick for the passing of time. The first tick of any other timer counts as part of the edit.
func (k ticker) routineTimers(journal *statesecret.Journal) (keys []string) {
	if journal == nil {
		return nil
	}
	edited := k.state.Record().Edited
	for key, t := range journal.Progress().Timers {
		if t.Firing == nil && (t.Last.After(edited) || t.Number == 0 && t.Since.After(edited)) {
			keys = append(keys, key)
		}
	}
	return keys
}

// runTicks runs each tick that has begun and has a reason to go on.
func (k ticker) runTicks(v *visit, found trigger.Match, routine []string) {
	if v.progress.journal == nil {
		return
	}
	s, stored := v.subject, v.progress.journal.Progress()
	for key, t := range s.ticks {
		if timer := stored.Timers[key]; timer == nil || timer.Firing == nil {
			t.close()
			delete(s.ticks, key)
		}
	}
	for _, key := range stored.Ticking() {
		t, begun := s.ticks[key]
		if !begun {
			if t = s.newTask(taskstate.Tick); s.ticks == nil {
				s.ticks = map[string]*task{}
			}
			// Starting from a success makes each tick's failure news, whatever the last tick's was.
			t.timer, t.reported, s.ticks[key] = key, &report{}, t
			t.afterEdit = !k.state.Record().Edited.IsZero() && !slices.Contains(routine, key)
		}
		if t.takeEvents(found.Object, taskstate.Events{Woken: !begun}).Run {
			r := v.beginTask(t, ownership.Run{Subject: found.Object, Resource: found.Resource})
			k.runTick(r)
			found.Object = r.session.Subject()
		}
	}
	if len(s.ticks) == 0 {
		s.ticks = nil
	}
}

func (ticker) runTick(r *run) {
	s, t, timers := r.subject, r.task, r.progress.journal.Progress().Timers
	number, delivery := fmt.Sprint(timers[t.timer].Number), lo.FromPtr(timers[t.timer].Firing.Delivery).ID
	r.result = interpreter.Tick(r.ctx, r.setting(), t.timer)
	r.saveFiring()
	r.reporter().noticed(&r.result)
	if t.maskedTimer = r.session.Mask(t.timer); r.finished() {
		t.reported = &report{}
		level, message := slog.LevelInfo, "ticked"
		if delivery != "" && !slices.ContainsFunc(r.program.Crons, func(cron *program.Cron) bool { return cron.Key == t.timer }) {
			level, message = slog.LevelWarn, "cut a tick short, as its webhook is gone"
		}
		r.session.Log(level, message, "number", number, "delivery", delivery)
	}
	r.conclude()
	unwritten := r.session.Status.Unwritten()
	if r.session.ChangedSubject() || unwritten {
		s.main.memory.TickWrote(causeOfTick(r.program.Feedback, t.afterEdit))
	}
	switch {
	case timers[t.timer].Firing != nil:
	case !r.result.Retry && !r.pending():
		t.close()
		delete(s.ticks, t.timer)
		s.revisit()
	case unwritten:
		// The tick has ended, but its status changes are not written. The next reconcile writes them.
		s.main.due.Store(true)
	}
}

// causeOfTick returns the cause of the deletes that follow from what a tick has written to its subject.
func causeOfTick(feedback program.Feedback, afterEdit bool) brake.Cause {
	switch {
	case feedback.FromTicks && afterEdit:
		return brake.Edit
	case feedback.FromTicks && feedback.FromTicksReads:
		return brake.Unknown
	}
	return brake.Meant
}
