package interpreter

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/schedule"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// Timers brings a subject's timers up to date and begins the ticks that are due, for Tick to run.
// The result's WakeAt is the next slot.
func Timers(ctx context.Context, setting Setting) Result {
	r := newInterpreter(ctx, setting)
	at, timers := r.start(r.Program), &r.Journal.Progress().Timers
	var endings []Ending
	note := func(cron *program.Cron, err error) {
		if e := EndingOf(err); e.Failed() {
			e.Step, e.Reason = cron.Key, "InvalidSchedule"
			endings = append(endings, e)
		}
	}
	unknown := map[string]bool{}
	for _, cron := range r.Crons {
		if cron.For == nil {
			note(cron, r.timer(cron, cron.Key, at))
			continue
		}
		items, err := cron.For.Items(at.scope)
		note(cron, err)
		unknown[cron.Key] = err != nil
		for _, item := range items {
			note(cron, r.timer(cron, timerKey(cron, item), place{scope: item.Scope, root: at.root}))
		}
	}
	maps.DeleteFunc(*timers, func(key string, t *progress.Timer) bool {
		return !r.visited[key] && !unknown[t.Cron] && t.Firing == nil
	})
	return r.result(combine(endings))
}

func timerKey(cron *program.Cron, item template.Item) string { return cron.Key + "[" + item.Key + "]" }

func (r *interpreter) timer(cron *program.Cron, key string, at place) (err error) {
	all, now := r.Journal.Progress(), r.now()
	r.visited[key] = true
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
	if spec == nil {
		// The slots that pass meanwhile are not missed. Only the count is worth keeping.
		if *t = (progress.Timer{Cron: t.Cron, FirstStep: t.FirstStep, Number: t.Number, Last: t.Last, Firing: t.Firing}); t.Number == 0 {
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
	if preview := r.Program.Preview; preview != nil {
		if t.Number > 0 || !preview.Ticks(cron) {
			return nil
		}
		return r.beginTick(cron, key, at, spec, now, "")
	}
	name := fmt.Sprint(r.Program.FullName(), all.Subject.Key(), key)
	slot, dropped := spec.Due(name, t.Since, now)
	if !slot.IsZero() {
		t.Since = slot
	}
	switch {
	case !slot.IsZero() && !dropped:
		return r.beginTick(cron, key, at, spec, slot, "")
	case t.Requested:
		t.Requested = false
		return r.beginTick(cron, key, at, spec, now, fmt.Sprintf("-%d", t.Number+1))
	}
	r.wake(spec.Next(name, t.Since))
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

func (r *interpreter) beginTick(cron *program.Cron, key string, at place, spec *schedule.Timer, slot time.Time, suffix string) error {
	t := r.Journal.Progress().Timers[key]
	t.Number, t.Last = t.Number+1, slot
	tick := map[string]any{"number": t.Number, "time": slot.UTC(), "id": slot.UTC().Format("20060102-150405") + suffix}
	at.root = at.root.With("tick", tick)
	variables, size, err := r.capture(cron.Reads, at, noResults, false)
	t.Firing = &progress.Firing{Seed: r.newSeed(key), Variables: variables}
	t.Firing.Timeout, t.Firing.Record.Began = spec.Timeout(), r.now()
	// An `every` that depends on tick.number changes now, and that is no new schedule.
	if next, err := specOf(cron, at.scope, t.Number+1); err == nil {
		t.Slots = next.Identity()
	}
	r.Journal.Touch()
	if err == nil {
		err = r.makeRoom(size)
	}
	if err != nil {
		t.Firing = nil
		r.wake(r.now())
	}
	return err
}

// Tick goes on with the tick of a timer until it ends or has to wait.
func Tick(ctx context.Context, setting Setting, key string) Result {
	r := newInterpreter(ctx, setting)
	t := r.Journal.Progress().Timers[key]
	at := slices.IndexFunc(r.Crons, func(cron *program.Cron) bool { return cron.Key == t.Cron })
	if at < 0 {
		return r.result(r.abandonTick(t))
	}
	e := r.within(tickFiring(t), r.start(r.Program), func(here place, _ results) Ending {
		here.limit = newLimit("the tick", "", here.record.Began, t.Firing.Timeout)
		_, e := r.group(r.Crons[at].Steps, nil, here, noResults)
		return e
	})
	if e.ended() {
		t.Firing, t.Failure = nil, r.store(e)
	}
	return r.result(e)
}

func tickFiring(t *progress.Timer) *firing {
	return &firing{Firing: t.Firing, scope: "tick/" + t.Cron, isTick: true}
}

func (r *interpreter) abandonTick(t *progress.Timer) Ending {
	if t.Firing == nil {
		return Ending{}
	}
	e := r.abandon(tickFiring(t))
	if e.ended() {
		t.Firing = nil
	}
	return e
}

// LastFailure is that of any timer whose last tick failed.
func LastFailure(p *progress.Progress) Ending {
	for _, key := range slices.Sorted(maps.Keys(p.Timers)) {
		if failure := p.Timers[key].Failure; failure != nil {
			return restore(failure)
		}
	}
	return Ending{}
}
