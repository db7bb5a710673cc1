package controller

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
)

// keepTimers begins the ticks that are due and sets the alarm for the next.
// It reports whether the ready condition has something new to say.
func (p pass) keepTimers(found match, paused bool) bool {
	s := p.subject
	if p.journal == nil || len(p.program.Crons)+len(p.journal.Progress().Timers) == 0 {
		return false
	}
	interpreter.FollowCronEdits(p.journal.Progress(), p.program.Crons)
	if s.timers == nil {
		s.timers = p.newTrack(s.key)
	}
	if p = p.on(s.timers); paused {
		p.track.stopTimers()
		p.noteTicks(time.Time{}, p.journal.Progress().Ticking())
		return false
	}
	session := p.begin(found.object, found.resource, false)
	ticking := p.journal.Progress().Ticking()
	result := interpreter.Timers(p.ctx, p.setting(session))
	p.noteTicks(result.WakeAt, ticking)
	trouble := result.Ending
	if trouble.Kind == outcome.Finished {
		trouble = interpreter.LastFailure(p.journal.Progress())
	}
	p.conclude(session, p.save(session, result))

	before := reportOf(session, s.timerTrouble)
	if s.timerTrouble = trouble; trouble.Failed() {
		s.timerTrouble.Err = errors.New(session.Mask(trouble.Err.Error()))
		s.troubleReason = reportOf(session, trouble).reason
	}
	return p.program.Ready != nil && before != reportOf(session, s.timerTrouble)
}

// noteTicks keeps what the status and the metrics say of the timers, given those that were already ticking.
func (p pass) noteTicks(next time.Time, ticking []string) {
	s := p.subject
	s.lastTick, s.nextTick = 0, max(next.Unix(), 0)
	for key, t := range p.journal.Progress().Timers {
		s.lastTick = max(s.lastTick, t.Last.Unix())
		if t.Firing != nil && !slices.Contains(ticking, key) {
			p.metrics.Ticked(p.clock.Now().Sub(t.Last))
		}
	}
}

// tick gives each tick that has begun its turn. The routine timers have ticked under this version before.
func (p pass) tick(found match, routine []string) {
	if p.journal == nil {
		return
	}
	s, timers := p.subject, p.journal.Progress().Timers
	for key, t := range s.ticks {
		if timers[key] == nil || timers[key].Firing == nil {
			t.close()
			delete(s.ticks, key)
		}
	}
	for _, key := range p.journal.Progress().Ticking() {
		t, begun := s.ticks[key]
		if !begun {
			if t = p.newTrack(s.key); s.ticks == nil {
				s.ticks = map[string]*track{}
			}
			// Each tick's failure is news, whatever the last one's was.
			t.timer, t.reported, s.ticks[key] = key, &report{}, t
			t.afterEdit = !p.state.Record().Edited.IsZero() && !slices.Contains(routine, key)
		}
		// A change to the subject may end a wait, but is no reason to retry sooner.
		self := found.object
		if t.failures > 0 {
			self = nil
		}
		if !t.takeTurn(self, !begun) {
			continue
		}
		p := p.on(t)
		session := p.begin(found.object, found.resource, false)
		number := fmt.Sprint(timers[key].Number)
		result := p.flush(session, p.save(session, interpreter.Tick(p.ctx, p.setting(session), key)))
		p.announceNoticed(session, &result)
		t.shown = session.Mask(key)
		if t.outdated = false; result.Kind == outcome.Finished {
			t.reported = &report{}
			session.Log(slog.LevelInfo, "ticked", "number", number)
		}
		if p.conclude(session, result); session.ChangedSubject() || session.Status().Unwritten() {
			s.main.memory.TickWrote(p.causeOfTick())
		}
		found.object = session.Subject()
		switch {
		case timers[key].Firing != nil:
		case result.Retry || result.Kind == outcome.Pending:
			// Its end, or its status, is not stored yet. Its retry or the main track's sees to that.
			s.main.due.Store(session.Status().Unwritten() || s.main.due.Load())
		default:
			t.close()
			delete(s.ticks, key)
			p.queue.add(s.key, news{})
		}
	}
	if len(s.ticks) == 0 {
		s.ticks = nil
	}
}
