package interpreter

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/schedule"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A timerCheck compares a subject's timers with their crons and the clock. It runs no step.
type timerCheck struct {
	vars     *variables
	recorder *recorder
	tally    *tally
}

// Timers brings a subject's timers up to date and begins the ticks that are due, for Tick to run.
// The result's WakeAt is the next slot.
func Timers(ctx context.Context, setting Setting) Result {
	w := newWalker(ctx, setting, Reconcile)
	check, at := timerCheck{&w.vars, &w.recorder, &w.tally}, w.vars.start(setting.Program)
	var endings []Ending
	note := func(cron *program.Cron, err error) {
		if e := EndingOf(err); e.Failed() {
			e.Step, e.Reason = cron.Key, "InvalidSchedule"
			endings = append(endings, e)
		} else if e.Kind == outcome.Pending {
			endings = append(endings, e)
		}
	}
	// wanted holds the keys of the timers that should exist, and unknown the crons whose items cannot be computed.
	wanted, unknown := map[string]bool{}, map[string]bool{}
	for _, cron := range setting.Crons {
		if cron.OnDelivery {
			wanted[cron.Key] = true
			if t := setting.Journal.Progress().Timers[cron.Key]; t != nil {
				// It may have been a cron's.
				t.Slots, t.Requested = "", false
			}
			continue
		}
		if cron.For == nil {
			wanted[cron.Key] = true
			note(cron, check.timer(cron, cron.Key, at))
			continue
		}
		items, err := cron.For.Items(at.scope)
		note(cron, err)
		unknown[cron.Key] = err != nil
		for _, item := range items {
			key := cron.Key + "[" + item.Key + "]"
			wanted[key] = true
			note(cron, check.timer(cron, key, place{scope: item.Scope, root: at.root}))
		}
	}
	maps.DeleteFunc(setting.Journal.Progress().Timers, func(key string, t *progress.Timer) bool {
		return !wanted[key] && !unknown[t.Cron] && t.Firing == nil
	})
	return w.tally.result(combine(endings), Reconcile)
}

// timer begins the tick of one timer if that is due, and else asks to be woken for its next slot.
func (c timerCheck) timer(cron *program.Cron, key string, at place) (err error) {
	all, now := c.recorder.Progress(), c.vars.now()
	t := all.Timers[key]
	if t == nil {
		t = &progress.Timer{Cron: cron.Key}
	}
	on := true
	if cron.If != nil {
		on, err = cron.If.Eval(at.scope)
	}
	var spec *schedule.Timer
	if on {
		spec, err = specOf(cron, at.scope, t.Number+1)
	}
	if outcome.IsPending(err) {
		return err
	}
	if spec == nil {
		// The timer is off. Slots that pass now will not count as missed, so only the count of ticks is kept.
		*t = progress.Timer{Cron: t.Cron, FirstStep: t.FirstStep, Former: t.Former, Number: t.Number, Last: t.Last, Firing: t.Firing}
		if t.Number == 0 {
			delete(all.Timers, key)
		}
		return err
	}
	progress.Put(&all.Timers, key, t)
	if len(cron.Leaves) > 0 {
		t.FirstStep = cron.Leaves[0]
	}
	if t.Slots != spec.Identity() {
		t.Slots, t.Since = spec.Identity(), now
	}
	if t.Firing != nil {
		return nil
	}
	if preview := c.vars.program.Preview; preview != nil {
		if t.Number > 0 || !preview.Ticks(cron) {
			return nil
		}
		return c.beginTick(cron, key, at, spec, now, "")
	}
	name := fmt.Sprint(c.vars.program.FullName(), all.Subject.Key(), key)
	slot, dropped := spec.Due(name, t.Since, now)
	if !slot.IsZero() {
		t.Since = slot
	}
	switch {
	case !slot.IsZero() && !dropped:
		return c.beginTick(cron, key, at, spec, slot, "")
	case t.Requested:
		t.Requested = false
		return c.beginTick(cron, key, at, spec, now, fmt.Sprintf("-%d", t.Number+1))
	}
	c.tally.wake(spec.Next(name, t.Since))
	return nil
}

func specOf(cron *program.Cron, scope *expression.Scope, number int64) (*schedule.Timer, error) {
	if _, hidden := scope.Lookup("tick"); !hidden {
		scope = scope.With("tick", map[string]any{"number": number})
	}
	spec := &schedule.Timer{}
	for _, field := range cron.Fields {
		v, err := field.Value.Eval(scope)
		if err != nil {
			return nil, err
		}
		if err := spec.Set(field.Name, v); err != nil {
			return nil, outcome.Terminalf("%s: %w", field.Name, err)
		}
	}
	if err := spec.Check(); err != nil {
		return nil, outcome.Terminalf("%w", err)
	}
	return spec, nil
}

func (c timerCheck) beginTick(
	cron *program.Cron, key string, at place, spec *schedule.Timer, slot time.Time, suffix string,
) error {
	t := c.recorder.Progress().Timers[key]
	t.Number, t.Last = t.Number+1, slot
	at.root = at.root.With("tick", tickVariable(t, suffix))
	captured, err := c.vars.capture(cron.Reads, at, noResults, false)
	t.Firing = &progress.Firing{Seed: c.recorder.newSeed(c.vars.program, key), Variables: captured}
	t.Firing.Timeout, t.Firing.Record.Began = spec.Timeout(), c.vars.now()
	// An `every` that depends on tick.number changes now, which must not count as a new schedule.
	if next, err := specOf(cron, at.scope, t.Number+1); err == nil {
		t.Slots = next.Identity()
	}
	c.recorder.Touch()
	if err == nil {
		err = c.recorder.makeRoom(captured.Size())
	}
	if err != nil {
		t.Firing = nil
		c.tally.wake(c.vars.now())
	}
	return err
}

// tickVariable is that of a timer's latest tick.
func tickVariable(t *progress.Timer, suffix string) map[string]any {
	return map[string]any{"number": t.Number, "time": t.Last.UTC(), "id": t.Last.UTC().Format("20060102-150405") + suffix}
}

// Tick goes on with the tick of a timer until it ends or has to wait.
func Tick(ctx context.Context, setting Setting, key string) Result {
	w := newWalker(ctx, setting, Reconcile)
	return w.tally.result(w.tick(setting.Journal.Progress().Timers[key], setting.Crons), Reconcile)
}

func (w *walker) tick(t *progress.Timer, crons []*program.Cron) Ending {
	cron := cronOf(t, crons)
	if cron == nil {
		return w.finallies.abandonTick(t)
	}
	e := w.vars.inFiring(tickFiring(t), w.vars.start(w.vars.program), func(at place, _ results) Ending {
		at.deadline = newDeadline("the tick", "", at.record.Began, t.Firing.Timeout)
		_, e := w.finallies.group(cron.Steps, nil, withUncaptured(cron.Reads, at), noResults)
		return e
	})
	if e.ended() {
		t.Firing, t.Failure = nil, w.recorder.failure(e)
	}
	return e
}

// windUpTicks ends the ticks of a subject that is leaving, each once it has the answers that it awaits.
func (w *walker) windUpTicks(crons []*program.Cron) (endings []Ending) {
	all := w.recorder.Progress()
	for _, key := range all.Ticking() {
		t := all.Timers[key]
		e, waits := w.restraint.answerFirst(t.Firing, false, func() Ending {
			if cron := cronOf(t, crons); cron != nil {
				w.restraint.noting = notingAmong(cron.Steps, t.Firing.Answered)
			}
			return w.tick(t, crons)
		})
		if !waits {
			e = w.finallies.abandonTick(t)
		}
		endings = append(endings, e)
	}
	return endings
}

// cronOf gives nil for a timer whose cron has been edited away.
func cronOf(t *progress.Timer, crons []*program.Cron) *program.Cron {
	return lo.FindOrElse(crons, nil, func(cron *program.Cron) bool { return cron.Key == t.Cron })
}

func tickFiring(t *progress.Timer) firing {
	return firing{Firing: t.Firing, scope: "tick/" + t.Cron, isTick: true}
}

func (f *finallies) abandonTick(t *progress.Timer) (e Ending) {
	if t.Firing != nil {
		if e = f.abandon(tickFiring(t)); e.ended() {
			t.Firing = nil
		}
	}
	return e
}

// LastFailure gives the failure of the first timer whose last tick failed, if there is one.
func LastFailure(p *progress.Progress) Ending {
	for _, key := range slices.Sorted(maps.Keys(p.Timers)) {
		if failure := p.Timers[key].Failure; failure != nil {
			return restore(failure)
		}
	}
	return Ending{}
}
