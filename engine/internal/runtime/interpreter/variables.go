package interpreter

import (
	"crypto/sha256"
	"maps"
	mathrand "math/rand/v2"
	"time"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// results are the variables steps and errors. Expressions may hold on to them, so they are replaced, not changed.
type results struct{ steps, errors map[string]any }

var noResults = results{map[string]any{}, map[string]any{}}

func with(m map[string]any, key string, v any) map[string]any {
	copied := make(map[string]any, len(m)+1)
	maps.Copy(copied, m)
	copied[key] = v
	return copied
}

// A firing is the tick or once that is being interpreted. It is the zero value in a plain reconcile.
type firing struct {
	*progress.Firing
	// scope goes into the marks of the objects that it applies.
	scope             string
	isTick, inFinally bool
	// selfFixed means that the variable self is this stored copy, which takes only the firing's own changes.
	selfFixed bool
	self      plugin.Object
}

func (f *firing) active() bool { return f.Firing != nil }

// variables are what expressions see: self, steps, errors, the time and random strings. In a firing they must come out
// the same after a crash, so what could differ is stored.
type variables struct {
	program  *program.Program
	env      *expression.Env
	session  plugin.Session
	recorder *recorder
	tally    *tally
	firing   *firing
	// now is the clock, and began the time that a reconcile's expressions see.
	now     func() time.Time
	began   time.Time
	visible results
	recall  recall
	// snapshot is set while an evaluation that must be repeatable is under way.
	snapshot *snapshot
	// gone is the Setting's GoneSelf.
	gone plugin.Object
}

// start is the place where a program's steps begin.
func (v *variables) start(p *program.Program) place {
	root := p.Scope(v.env).
		WithFunc("self", v.self).
		WithFunc("steps", func() any { return stepsVariable{v, v.visible} }).
		WithFunc("errors", func() any { return v.visible.errors })
	return place{scope: root, root: root}
}

// subject is the live object or, if that is gone, what has been kept of it. It may be nil.
func (v *variables) subject() plugin.Object {
	if self := v.session.Self(); self != nil {
		return self
	}
	return v.gone
}

// output is the value of steps.<id> among some results, or else among the onces that a teardown reads.
func (v *variables) output(visible results, id string) (output any, found bool) {
	if output, found = visible.steps[id]; found || v.firing.active() && !v.firing.Teardown {
		return output, found
	}
	return v.recall.output(id)
}

// A stepsVariable is an expression.Gapped. It has an error for an output that was not stored.
type stepsVariable struct {
	vars    *variables
	visible results
}

func (s stepsVariable) Reach(name string, path []string) (any, []string, error) {
	if len(path) == 0 {
		return progress.Reach(progress.Gather(s.visible.steps), name, nil)
	}
	switch output, _ := s.vars.output(s.visible, path[0]); output.(type) {
	case progress.Unread, progress.Mixed:
		return progress.Reach(output, name+"."+path[0], path[1:])
	default:
		return output, path[1:], nil
	}
}

// self is the variable, which in a firing need not be the live object.
func (v *variables) self() any {
	self := v.subject()
	switch s := v.snapshot; {
	case v.firing.selfFixed:
		self = v.firing.self
	case s != nil:
		self, s.used, s.usedSelf = s.self, true, true
	}
	if self == nil {
		return nil
	}
	return self
}

// changeSelf shows a firing's own change to the subject in a self that is fixed.
func (v *variables) changeSelf(mergePatch map[string]any) {
	if f := v.firing; f.selfFixed && f.self != nil {
		f.self = compare.Patched(f.self, mergePatch)
		if _, stored := f.Variables.Root["self"]; stored {
			f.Variables.Root["self"] = progress.Encode(f.self, v.env.Secrets)
		}
	}
}

// changeGone lets the later steps of a teardown see a write to its subject that had to be passed over.
func (v *variables) changeGone(mergePatch map[string]any) {
	if v.gone != nil {
		v.gone = compare.Patched(v.gone, mergePatch)
		v.changeSelf(mergePatch)
	}
}

// shownTime is what now() gives. In a reconcile it stands still while calls are in flight,
// or a request that holds the time would be a new one whenever its answer came.
func (v *variables) shownTime() time.Time {
	switch {
	case v.snapshot != nil:
		v.snapshot.used = true
		return v.snapshot.now
	case v.firing.active():
		return v.now()
	}
	return v.began
}

// reached reports whether a time has come, and else wakes the run then. In a reconcile it goes by the real clock.
func (v *variables) reached(t time.Time) bool {
	now := v.now()
	if v.snapshot != nil {
		now = v.shownTime()
	} else if now.Before(t) {
		v.tally.wake(t)
	}
	return !now.Before(t)
}

// seed makes the random strings at a place the same each time that a firing comes to it.
func (v *variables) seed(path string) {
	if !v.firing.active() {
		return
	}
	var stream *mathrand.ChaCha8
	v.env.Random = func(n int) []byte {
		if stream == nil {
			stream = mathrand.NewChaCha8(sha256.Sum256([]byte("random " + path)))
		}
		bytes := make([]byte, n)
		_, _ = stream.Read(bytes) // It never fails.
		return bytes
	}
}

// A snapshot is the time and the live self that one evaluation in a firing saw, and whether it used them.
// They are the two things that would differ if it were done again.
type snapshot struct {
	now            time.Time
	self           plugin.Object
	used, usedSelf bool
}

// withSnapshot evaluates something from the snapshot that a record has stored, or else from the live self and now.
func (v *variables) withSnapshot(record *progress.Record, now time.Time, evaluate func()) *snapshot {
	s := &snapshot{now: now, self: v.subject()}
	if saw := record.Saw; saw != nil {
		if s.now = saw.Now; saw.Self != nil {
			s.self = value.Map(v.recorder.decode(saw.Self))
		}
	}
	v.snapshot = s
	defer func() { v.snapshot = nil }()
	evaluate()
	return s
}

// repeatably evaluates something that must come out the same each time that a firing gets to it.
func (v *variables) repeatably(record *progress.Record, evaluate func()) error {
	if record == nil {
		evaluate()
		return nil
	}
	return v.recorder.keepSnapshot(v.withSnapshot(record, v.now(), evaluate), record)
}

// inFiring does something inside a firing, at the place of its first step and with its variables.
func (v *variables) inFiring(f firing, at place, do func(place, results) Ending) Ending {
	*v.firing = f
	defer func() {
		v.recorder.retag()
		*v.firing, v.env.Random = firing{}, nil
	}()
	at, visible := v.reinstate(f.Variables, at, v.visible)
	at.path, at.record, at.deadline, at.notYet = f.Seed, &f.Record, deadline{}, false
	return do(at, visible)
}

// capture gives the stored form of the variables at a place that some steps read.
func (v *variables) capture(reads *program.Reads, at place, visible results, withSelf bool) (progress.Variables, error) {
	captured := progress.Variables{Cluster: at.cluster}
	var err error
	put := func(into *map[string]progress.Value, name string, found any) {
		if err != nil {
			return
		}
		if *into == nil {
			*into = map[string]progress.Value{}
		}
		(*into)[name], err = v.recorder.encode(found)
	}
	putResults := func(into *map[string]progress.Value, from map[string]any) {
		for id, found := range from {
			if reads.AllResults || reads.Results[id] {
				put(into, id, found)
			}
		}
	}
	if tick, ok := at.root.Lookup("tick"); ok {
		put(&captured.Root, "tick", tick)
	}
	if withSelf {
		put(&captured.Root, "self", v.self())
	}
	for name := range reads.Variables {
		if found, ok := at.scope.Lookup(name); ok {
			put(&captured.Named, name, found)
		}
	}
	putResults(&captured.Steps, visible.steps)
	for id := range reads.Results {
		if _, own := visible.steps[id]; !own {
			if recalled, found := v.output(visible, id); found {
				put(&captured.Steps, id, recalled)
			}
		}
	}
	putResults(&captured.Errors, visible.errors)
	return captured, err
}

// reinstate lays stored variables over those of a place. One that an edit has begun to read keeps its present value.
func (v *variables) reinstate(captured progress.Variables, at place, visible results) (place, results) {
	at = withRequest(at, v.firing.Delivery)
	at.cluster = captured.Cluster
	for name, stored := range captured.Root {
		found := v.recorder.decode(stored)
		switch fields := value.Map(found); name {
		case "self":
			v.firing.selfFixed, v.firing.self = true, fields
			continue
		case "params":
			for param, present := range v.program.Params {
				if _, old := fields[param]; !old {
					fields[param] = present
				}
			}
		}
		at.root, at.scope = at.root.With(name, found), at.scope.With(name, found)
	}
	for name, stored := range captured.Named {
		at.scope = at.scope.With(name, v.recorder.decode(stored))
	}
	for id, stored := range captured.Steps {
		output := v.recorder.decode(stored)
		if present, found := v.output(visible, id); found {
			output = filled(output, present)
		}
		visible.steps = with(visible.steps, id, output)
	}
	for id, stored := range captured.Errors {
		visible.errors = with(visible.errors, id, v.recorder.decode(stored))
	}
	return at, visible
}
