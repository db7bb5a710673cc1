package interpreter

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/store/progress"
)

const (
	longestRestartPause = 5 * time.Minute
	// absentItems is how many items that have left a loop are still remembered, in case they come back.
	absentItems = 1000
)

// errNotYet stops the steps after a once that is due but may not begin, as they may count on it.
var errNotYet = outcome.Waitf("NotYet", "a once does not begin until after is true")

// onces decides when a once step begins a firing, and keeps its memory. A once is spent when its firing has ended.
type onces struct {
	perform     func(*program.Step, place) (any, Ending)
	part        Part
	mayBegin    func() error
	mayComeBack bool
	vars        *variables
	recorder    *recorder
	tally       *tally
	restraint   *restraint
	// visited are the keys of the onces that the run has come to.
	visited map[string]bool
}

// run goes on with a firing that has begun, begins the next if one is due, and gives the remembered result.
func (o *onces) run(ctx context.Context, s *program.Step, at place) (any, Ending) {
	var wanted any = true
	if s.Once.Value != nil {
		var err error
		if wanted, err = s.Once.Value.Eval(at.scope); err != nil {
			return nil, EndingOf(err)
		}
	}
	key, all := s.Once.Path+at.items, o.recorder.Progress()
	progress.Put(&o.visited, key, true)
	memory := all.Onces[key]
	var last Ending
	if memory != nil && memory.Firing != nil {
		if last = o.resume(s, memory, at); !last.ended() {
			return nil, last
		}
	}
	next, err := o.next(ctx, s, at, memory, wanted)
	if err != nil {
		return nil, EndingOf(err)
	}
	if next != nil {
		if o.tally.notice(last); at.notYet {
			return nil, EndingOf(errNotYet)
		}
		if o.restraint.forbids(s) {
			return nil, EndingOf(errLeaving)
		}
		progress.Put(&all.Onces, key, next)
		o.recorder.Touch()
		if err := o.recorder.makeRoom(next.Firing.Variables.Size() + len(next.Earlier)); err != nil {
			progress.Put(&all.Onces, key, memory)
			return nil, EndingOf(err)
		}
		if memory, last = next, o.resume(s, next, at); !last.ended() {
			return nil, last
		}
	}
	if memory.Failure == nil {
		if !s.Needed() {
			return nil, Ending{}
		}
		return o.recorder.outputOf(memory), Ending{}
	}
	if memory.Failure.Anew {
		o.tally.wake(restartAt(memory))
	}
	e := restore(memory.Failure)
	e.spent, e.replayed = true, !last.Failed()
	return nil, e
}

// next returns the memory of a firing that is to begin, or nil if the once stays spent.
func (o *onces) next(ctx context.Context, s *program.Step, at place, memory *progress.Once, wanted any) (*progress.Once, error) {
	encoded, err := o.recorder.encode(wanted)
	if err != nil {
		return nil, err
	}
	next, p := &progress.Once{Path: s.Once.Path, Value: encoded}, o.vars.program
	switch {
	case memory == nil && o.mayBegin != nil:
		if err := o.mayBegin(); err != nil {
			return nil, err
		}
	case memory == nil, memory.CutShort && memory.Value == nil:
	case !value.Equal(progress.Decode(next.Value, nil), o.recorder.decode(memory.Value)):
		if next.Previous = memory.Value; memory.Seen != nil {
			// The last firing failed before it changed anything, so its value does not count as the previous one.
			next.Previous = memory.Previous
		}
	case memory.Again && o.part == Reconcile:
		next.Previous = memory.Value
	case memory.Failure == nil:
		return nil, nil
	default:
		if !memory.Failure.Anew || o.vars.now().Before(restartAt(memory)) {
			if changed, err := (fingerprints{o.vars}).changedSince(ctx, memory.Seen, s, at); err != nil || !changed {
				return nil, err
			}
		}
		next.Previous, next.Restarts = memory.Previous, memory.Restarts
	}
	captured, err := o.vars.capture(s.Once.Reads, at, o.vars.visible, true)
	if err != nil {
		return nil, err
	}
	if len(p.Params) > 0 {
		captured.Root["params"] = progress.Encode(p.Params, nil)
	}
	next.Earlier = o.recorder.earlier(o.vars.program.Onces[s.Once.Path], memory)
	next.Firing = &progress.Firing{
		Seed: o.recorder.newSeed(p, at.path, next.Value, next.Restarts), Variables: captured,
		Teardown: o.part == Teardown, Seen: &progress.Seen{Variables: fingerprints{o.vars}.ofVariables(s, at)},
	}
	return next, nil
}

func restartAt(memory *progress.Once) time.Time {
	if memory.Restarts == 0 {
		return memory.Ended
	}
	return memory.Ended.Add(min(time.Second<<min(memory.Restarts-1, 20), longestRestartPause))
}

func onceFiring(memory *progress.Once) firing {
	return firing{Firing: memory.Firing, scope: "once/" + memory.Path}
}

// resume goes on with a firing, and marks the once spent if that ends.
func (o *onces) resume(s *program.Step, memory *progress.Once, at place) Ending {
	f, v, outer := memory.Firing, o.vars, o.vars.visible
	defer func() { v.visible = outer }()
	var self plugin.Object
	e := v.inFiring(onceFiring(memory), at, func(at place, visible results) (e Ending) {
		if _, hidden := f.Variables.Named["previous"]; !hidden {
			at.scope = at.scope.With("previous", o.recorder.decode(memory.Previous))
		}
		at, visible = withUncaptured(s.Once.Reads, at), v.withUncapturedOutputs(s, visible)
		if v.visible, at.oneTry = visible, s.Continue; f.Record.Ended {
			e = restore(f.Record.Failure)
		} else {
			_, e = o.perform(s, at)
		}
		self = v.firing.self
		return e
	})
	if !e.ended() {
		return e
	}
	memory.Firing, memory.Ended, memory.Output, memory.Failure = nil, v.now(), f.Record.Output, f.Record.Failure
	switch {
	case !e.Failed():
		memory.Previous, memory.Restarts = nil, 0
		// A group may have skipped a step that an earlier firing ran.
		if s.Group == nil && s.File == nil && memory.Output != nil {
			memory.Earlier = nil
		}
	case e.anew:
		memory.Restarts++
	}
	if e.Failed() && !f.Acted && f.Seen != nil {
		memory.Seen, f.Seen.Self = f.Seen, digest(fingerprints{v}.essence(self))
	}
	o.recorder.Touch()
	e.replayed = false
	return e
}

// stepOf finds the step of a once in the part that is running, or nil.
func (o *onces) stepOf(memory *progress.Once) *program.Step {
	switch o.part {
	case Reconcile, Paused, Last, LastPaused:
		return o.vars.program.Onces[memory.Path]
	case Teardown:
		return o.vars.program.TeardownOnces[memory.Path]
	default:
		return nil
	}
}

// goesOn reports whether a firing belongs to the part that is running.
func (o *onces) goesOn(memory *progress.Once) bool {
	return o.stepOf(memory) != nil && memory.Firing.Teardown == (o.part == Teardown)
}

// begun returns the keys of the onces that are in progress.
func (o *onces) begun() []string {
	if o.recorder.Journal == nil {
		return nil
	}
	all := o.recorder.Progress().Onces
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return all[key].Firing == nil })
}

// resumeUnvisited lets each once that has begun go on, though the run did not come to it. It returns stop, unless one
// of them needs the run to be repeated, or has yet to end in a teardown.
func (o *onces) resumeUnvisited(stop Ending) Ending {
	for _, key := range o.begun() {
		memory := o.recorder.Progress().Onces[key]
		if o.visited[key] || !o.goesOn(memory) {
			continue
		}
		switch e := o.resume(o.stepOf(memory), memory, o.vars.start(o.vars.program)); {
		case e.Kind == outcome.Pending, o.part == Teardown && !e.ended():
			stop = stop.And(e)
		case e.Kind == outcome.Retry:
			o.tally.continued = append(o.tally.continued, e)
		default:
			o.tally.notice(e)
		}
	}
	return stop
}

// forgetUnvisitedRequests is for a reconcile that has finished. A once that it did not come to would otherwise fire
// unbidden, whenever its item or its if came back.
func (o *onces) forgetUnvisitedRequests() {
	if o.recorder.Journal == nil {
		return
	}
	for key, memory := range o.recorder.Progress().Onces {
		if memory.Again && !o.visited[key] {
			memory.Again = false
			o.recorder.Touch()
		}
	}
}

// awaitsSubject reports whether a firing is left as it is while its subject leaves, so that it repeats no step if the
// subject comes back. One that owes a finally cannot wait, and nor can one whose memory the teardown uses.
func (o *onces) awaitsSubject(memory *progress.Once) bool {
	return o.mayComeBack && !memory.Firing.Record.OwesFinally() && o.vars.program.TeardownOnces[memory.Path] == nil &&
		!memory.Firing.Teardown
}

// abandonStranded winds up each once that cannot go on, because its step is gone or the subject is leaving.
func (o *onces) abandonStranded(finallies *finallies) (endings []Ending) {
	for _, key := range o.begun() {
		all := o.recorder.Progress().Onces
		memory := all[key]
		if o.goesOn(memory) {
			continue
		}
		if e, waits := o.answerFirst(memory); waits {
			endings = append(endings, e)
			continue
		}
		if memory.Firing == nil || o.awaitsSubject(memory) {
			continue
		}
		e := finallies.abandon(onceFiring(memory))
		if endings = append(endings, e); !e.ended() {
			continue
		}
		// The memory goes back to what it was before this value came.
		progress.Put(&all, key, o.cutShort(memory))
	}
	return endings
}

// cutShort is what is left of a memory whose firing has been wound up, or nil.
func (o *onces) cutShort(memory *progress.Once) *progress.Once {
	s := o.vars.program.Onces[memory.Path]
	left := &progress.Once{
		Path: memory.Path, Value: memory.Previous, Ended: o.vars.now(), CutShort: true, Earlier: o.recorder.earlier(s, memory),
	}
	switch {
	case left.Value == nil && left.Earlier == nil:
		return nil
	case s == nil || !s.TeardownReads:
		left.Earlier = progress.Encode(progress.Unread{Lost: progress.CutShort}, nil)
	}
	return left
}

// answerFirst is the restraint's, for a once of any part whose step is still there.
func (o *onces) answerFirst(memory *progress.Once) (_ Ending, waits bool) {
	p := o.vars.program
	s := p.Onces[memory.Path]
	if memory.Firing.Teardown {
		s = p.TeardownOnces[memory.Path]
	}
	if s == nil {
		return Ending{}, false
	}
	return o.restraint.answerFirst(memory.Firing, s.TeardownReads, func() Ending { return o.resume(s, memory, o.vars.start(p)) })
}

// forgetAbsentItems keeps the memory of onces under a loop from growing for ever as items come and go.
func (o *onces) forgetAbsentItems(at place, items []template.Item) {
	if o.recorder.Journal == nil || len(o.recorder.Progress().Onces) <= absentItems {
		return
	}
	// Only onces that this loop has just run for another item are known to be under it.
	all, present, paths := o.recorder.Progress().Onces, keysOf(items), map[string]bool{}
	itemOf := func(key string) (item string, under bool) {
		rest, under := strings.CutPrefix(key, all[key].Path+at.items+"[")
		item, _, _ = strings.Cut(strings.TrimSuffix(rest, "]"), "][")
		return item, under
	}
	for key := range o.visited {
		if all[key] != nil {
			if item, under := itemOf(key); under && present[item] {
				paths[all[key].Path] = true
			}
		}
	}
	var absent []string
	for key, memory := range all {
		if item, under := itemOf(key); under && paths[memory.Path] && !present[item] && !o.visited[key] && memory.Firing == nil {
			absent = append(absent, key)
		}
	}
	slices.SortFunc(absent, func(a, b string) int { return cmp.Or(all[a].Ended.Compare(all[b].Ended), cmp.Compare(a, b)) })
	for _, key := range absent[:max(0, len(absent)-absentItems)] {
		delete(all, key)
	}
}
