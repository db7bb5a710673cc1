package interpreter

import (
	"slices"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

const longestRestartPause = 5 * time.Minute

// once runs a step of a reconcile like a tick.
func (r *interpreter) once(s *program.Step, at place) (any, Ending) {
	var wanted any = true
	if s.Once.Value != nil {
		var err error
		if wanted, err = s.Once.Value.Eval(at.scope); err != nil {
			return nil, EndingOf(err)
		}
	}
	key, all := s.Once.Path+at.items, r.Journal.Progress()
	r.visited[key] = true
	memory := all.Onces[key]
	var last Ending
	if memory != nil && memory.Firing != nil {
		if last = r.resume(s, memory, at); !last.ended() {
			return nil, last
		}
	}
	next, err := r.nextFiring(s, at, memory, wanted)
	switch {
	case err != nil:
		return nil, EndingOf(err)
	case next != nil && at.notYet:
		r.notice(last)
		return nil, EndingOf(errNotYet)
	case next != nil:
		r.notice(last)
		progress.Put(&all.Onces, key, next)
		r.Journal.Touch()
		if err := r.makeRoom(next.Firing.Variables.Size()); err != nil {
			progress.Put(&all.Onces, key, memory)
			return nil, EndingOf(err)
		}
		if memory, last = next, r.resume(s, next, at); !last.ended() {
			return nil, last
		}
	}
	if memory.Failure == nil {
		// An output that was not kept is nil now that an edit reads it, and that is no reason to delete anything.
		read := outputs(s, true)
		r.unproven = r.unproven || slices.ContainsFunc(memory.Unread, func(id string) bool { return slices.Contains(read, id) })
		return progress.Decode(memory.Output, r.Env.Secrets), Ending{}
	}
	if memory.Failure.Anew {
		r.wake(restartAt(memory))
	}
	e := restore(memory.Failure)
	e.spent, e.replayed = true, !last.Failed()
	return nil, e
}

// nextFiring returns the memory of a firing that is to begin, or nil if the once is spent.
func (r *interpreter) nextFiring(s *program.Step, at place, memory *progress.Once, wanted any) (*progress.Once, error) {
	encoded, err := r.encode(wanted)
	if err != nil {
		return nil, err
	}
	next := &progress.Once{Path: s.Once.Path, Value: encoded}
	switch {
	case memory == nil && r.MayBeginOnce != nil:
		if err := r.MayBeginOnce(); err != nil {
			return nil, err
		}
	case memory == nil:
	case !value.Equal(progress.Decode(next.Value, nil), progress.Decode(memory.Value, r.Env.Secrets)):
		if next.Previous = memory.Value; memory.Seen != nil {
			// That value came to nothing.
			next.Previous = memory.Previous
		}
	case memory.Failure == nil:
		return nil, nil
	default:
		if !memory.Failure.Anew || r.now().Before(restartAt(memory)) {
			if changed, err := r.changedSince(memory.Seen, s, at); err != nil || !changed {
				return nil, err
			}
		}
		next.Previous, next.Restarts = memory.Previous, memory.Restarts
	}
	variables, _, err := r.capture(s.Once.Reads, at, r.visible, true)
	if err != nil {
		return nil, err
	}
	if len(r.Program.Params) > 0 {
		variables.Root["params"] = progress.Encode(r.Program.Params, nil)
	}
	next.Firing = &progress.Firing{Seed: r.newSeed(at.path, next.Value, next.Restarts), Variables: variables}
	next.Firing.Teardown, next.Firing.Seen = r.part == Teardown, &progress.Seen{Variables: r.fingerprint(s, at)}
	return next, nil
}

// outputs returns the ids, at or under a step, of the outputs that are read. Or of those that are not, outermost only.
func outputs(s *program.Step, read bool) (ids []string) {
	if s.ID == "" {
		return nil
	}
	if s.OutputRead == read {
		ids = append(ids, s.ID)
	}
	if !s.OutputRead {
		return ids
	}
	var inner []*program.Step
	if s.Group != nil {
		inner = s.Group.Steps
	} else if s.File != nil {
		inner = s.File.Steps
	}
	for _, child := range inner {
		for _, id := range outputs(child, read) {
			ids = append(ids, s.ID+"/"+id)
		}
	}
	return ids
}

func restartAt(memory *progress.Once) time.Time {
	if memory.Restarts == 0 {
		return memory.Ended
	}
	return memory.Ended.Add(min(time.Second<<min(memory.Restarts-1, 20), longestRestartPause))
}

// resume goes on with a firing, and marks the once spent if that ends.
func (r *interpreter) resume(s *program.Step, memory *progress.Once, at place) Ending {
	f, outer := memory.Firing, r.visible
	defer func() { r.visible = outer }()
	running := &firing{Firing: f, scope: "once/" + memory.Path}
	e := r.within(running, at, func(at place, visible results) (e Ending) {
		if _, hidden := f.Variables.Named["previous"]; !hidden {
			at.scope = at.scope.With("previous", progress.Decode(memory.Previous, r.Env.Secrets))
		}
		if r.visible, at.impatient = visible, s.Continue; f.Record.Ended {
			return restore(f.Record.Failure)
		}
		_, e = r.perform(s, at)
		return e
	})
	if !e.ended() {
		return e
	}
	memory.Firing, memory.Ended, memory.Output, memory.Failure = nil, r.now(), f.Record.Output, f.Record.Failure
	switch {
	case !e.Failed():
		memory.Previous, memory.Restarts, memory.Unread = nil, 0, nil
		if s.Let == nil {
			memory.Unread = outputs(s, false)
		}
	case e.anew:
		memory.Restarts++
	}
	if e.Failed() && !f.Acted && f.Seen != nil {
		memory.Seen = f.Seen
		memory.Seen.Self = digest(r.substance(running.self))
	}
	r.Journal.Touch()
	e.replayed = false
	return e
}
