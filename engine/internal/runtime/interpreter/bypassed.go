package interpreter

import (
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// This file sees to firings that have begun and that the run's own steps do not lead to.

func (r *interpreter) oncesOfPart() map[string]*program.Step {
	return map[Part]map[string]*program.Step{Reconcile: r.Program.Onces, Paused: r.Program.Onces, Teardown: r.Program.TeardownOnces}[r.part]
}

// begun returns the keys of the onces that are in progress.
func (r *interpreter) begun() []string {
	if r.Journal == nil {
		return nil
	}
	onces := r.Journal.Progress().Onces
	return slices.DeleteFunc(slices.Sorted(maps.Keys(onces)), func(key string) bool { return onces[key].Firing == nil })
}

// resumeBypassed lets each once that has begun go on, though the run did not come to it. It gives stop,
// unless one of them needs the run to be repeated, or has yet to end in a teardown.
func (r *interpreter) resumeBypassed(stop Ending) Ending {
	for _, key := range r.begun() {
		if r.visited[key] {
			continue
		}
		memory := r.Journal.Progress().Onces[key]
		switch e := r.resume(r.oncesOfPart()[memory.Path], memory, r.start(r.Program)); {
		case e.Kind == outcome.Pending, r.part == Teardown && !e.ended():
			stop = stop.And(e)
		case e.Kind == outcome.Retry:
			r.continued = append(r.continued, e)
		default:
			r.notice(e)
		}
	}
	return stop
}

// abandonOwed runs the finally of each firing that cannot go on, because its step is gone or the subject is leaving.
func (r *interpreter) abandonOwed() Ending {
	if r.Journal == nil {
		return Ending{}
	}
	all := r.Journal.Progress()
	var endings []Ending
	for _, key := range r.begun() {
		memory := all.Onces[key]
		if r.oncesOfPart()[memory.Path] != nil && memory.Firing.Teardown == (r.part == Teardown) {
			continue
		}
		e := r.abandon(&firing{Firing: memory.Firing, scope: "once/" + memory.Path})
		if endings = append(endings, e); !e.ended() {
			continue
		}
		// It is as if this value had never come.
		if all.Onces[key] = (&progress.Once{Path: memory.Path, Value: memory.Previous, Ended: r.now()}); memory.Previous == nil {
			delete(all.Onces, key)
		}
	}
	if r.part == Teardown || r.part == Gone {
		for _, key := range slices.Sorted(maps.Keys(all.Timers)) {
			endings = append(endings, r.abandonTick(all.Timers[key]))
		}
	}
	return combine(endings)
}

func (r *interpreter) abandon(f *firing) Ending {
	return r.within(f, r.start(r.Program), func(at place, _ results) Ending { return r.windUp(at) })
}
