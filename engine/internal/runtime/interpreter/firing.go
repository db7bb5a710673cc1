package interpreter

import (
	"crypto/sha256"
	"maps"
	mathrand "math/rand/v2"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A firing is a tick or once while it is being interpreted.
type firing struct {
	*progress.Firing
	// scope goes into the marks of the objects that it applies.
	scope  string
	isTick bool
	// selfFixed means that the variable self is this stored one, which takes only the firing's own changes.
	selfFixed bool
	self      plugin.Object
	inFinally bool
}

// within does something inside a firing, at the place of its first step and with its variables.
func (r *interpreter) within(f *firing, at place, do func(place, results) Ending) Ending {
	r.firing = f
	defer func() {
		r.retag()
		r.firing, r.Env.Random = nil, nil
	}()
	at, visible := r.reinstate(f.Variables, at, r.visible)
	at.path, at.record, at.limit, at.notYet = f.Seed, &f.Record, limit{}, false
	return do(at, visible)
}

// capture stores what some steps read of a place, and says about how large that is.
func (r *interpreter) capture(reads *program.Reads, at place, visible results, withSelf bool) (v progress.Variables, size int, err error) {
	put := func(into *map[string]progress.Value, name string, found any) {
		if err != nil {
			return
		}
		if *into == nil {
			*into = map[string]progress.Value{}
		}
		(*into)[name], err = r.encode(found)
		size += len((*into)[name])
	}
	v.Cluster = at.cluster
	if tick, ok := at.root.Lookup("tick"); ok {
		put(&v.Root, "tick", tick)
	}
	if withSelf {
		put(&v.Root, "self", r.self())
	}
	for name := range reads.Variables {
		if found, ok := at.scope.Lookup(name); ok {
			put(&v.Named, name, found)
		}
	}
	for into, from := range map[*map[string]progress.Value]map[string]any{&v.Steps: visible.steps, &v.Errors: visible.errors} {
		for id, found := range from {
			if reads.AllResults || reads.Results[id] {
				put(into, id, found)
			}
		}
	}
	return v, size, err
}

// reinstate lays stored variables over those of a place. What was not stored is read only since an edit.
func (r *interpreter) reinstate(v progress.Variables, at place, visible results) (place, results) {
	at.cluster = v.Cluster
	for name, stored := range v.Root {
		found := progress.Decode(stored, r.Env.Secrets)
		fields, _ := found.(map[string]any)
		switch name {
		case "self":
			r.firing.selfFixed, r.firing.self = true, fields
			continue
		case "params":
			merged := maps.Clone(r.Program.Params)
			maps.DeleteFunc(merged, func(name string, _ any) bool { _, old := fields[name]; return old })
			maps.Copy(fields, merged)
		}
		at.root, at.scope = at.root.With(name, found), at.scope.With(name, found)
	}
	for name, stored := range v.Named {
		at.scope = at.scope.With(name, progress.Decode(stored, r.Env.Secrets))
	}
	for id, stored := range v.Steps {
		visible.steps = with(visible.steps, id, progress.Decode(stored, r.Env.Secrets))
	}
	for id, stored := range v.Errors {
		visible.errors = with(visible.errors, id, progress.Decode(stored, r.Env.Secrets))
	}
	return at, visible
}

// changeSelf shows a firing's own change to the subject in a self that is fixed.
func (r *interpreter) changeSelf(mergePatch map[string]any) {
	if f := r.firing; f != nil && f.selfFixed && f.self != nil {
		f.self = compare.Patched(f.self, mergePatch)
		if _, stored := f.Variables.Root["self"]; stored {
			f.Variables.Root["self"] = progress.Encode(f.self, r.Env.Secrets)
		}
	}
}

// seed makes the random strings at a place the same each time that the firing comes to it.
func (r *interpreter) seed(path string) {
	if r.firing == nil {
		return
	}
	var stream *mathrand.ChaCha8
	r.Env.Random = func(n int) []byte {
		if stream == nil {
			stream = mathrand.NewChaCha8(sha256.Sum256([]byte("random " + path)))
		}
		bytes := make([]byte, n)
		_, _ = stream.Read(bytes) // It never fails.
		return bytes
	}
}

func (r *interpreter) retag() {
	if r.retagged != r.Env.Secrets.Len() {
		r.Journal.Progress().Retag(r.Env.Secrets)
		r.retagged = r.Env.Secrets.Len()
	}
}

// checkpoint stores the progress, with the status changes that finished steps have made and that are not yet written.
func (r *interpreter) checkpoint() error {
	r.retag()
	r.Session.StageStatus()
	return r.Journal.Checkpoint(r.ctx)
}
