// Package trigger follows a workflow's watch triggers, and says which objects are its subjects. It also reads the
// triggers that earlier versions stored, which tell a subject that left from one that an edit let go.
package trigger

import (
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// A Trigger is one watch of a workflow.
type Trigger struct {
	program.Watch
	// Watched is the kind that the watch names.
	Watched schema.GroupVersionKind
	// Feed is nil for a trigger of an earlier version.
	Feed *cache.Feed
	// program supplies params and workflow to Where.
	program *program.Program
}

func newTrigger(watch program.Watch, p *program.Program) *Trigger {
	return &Trigger{Watch: watch, Watched: schema.FromAPIVersionAndKind(watch.APIVersion, watch.Kind), program: p}
}

// covers reports whether an object with this key could be a subject, given the right labels and fields.
func (t *Trigger) covers(key kube.Key) bool {
	inNamespace := t.Namespace == "" || key.Namespace == "" || t.Namespace == key.Namespace
	return !t.Coalesce && inNamespace && key.GroupKind() == t.Watched.GroupKind()
}

func (t *Trigger) matches(o *kube.Object, env *expression.Env) (bool, error) {
	if o == nil || !t.Selector.Matches(o.Labels()) {
		return false, nil
	}
	if t.Where == nil {
		return true, nil
	}
	env.Secrets.AddObject(o.Content())
	return t.Where.Eval(t.program.Scope(env).With("self", o.Content()))
}

// mayMatch counts an object whose `where` fails as a match, since it has not been shown to be none.
func (t *Trigger) mayMatch(o *kube.Object, env *expression.Env) bool {
	matches, err := t.matches(o, env)
	return matches || err != nil
}

// A Set is the triggers of the running version. After Follow it is safe for concurrent use.
type Set struct {
	All []*Trigger

	mu sync.Mutex
	// changes holds what coalesced watches have seen until a worker looks at it. Evaluating a slow `where` in the
	// cache's callback would stall every workflow.
	changes []change
	// stale is the memory of the versions that only changes still holds. Past mostStale they are dropped, and count.
	stale int64
}

const (
	mostStale = 4 << 20
	// subjectBytes is what the controller keeps for each subject between its runs.
	subjectBytes = 2 << 10
)

// A Handler is told what the triggers see. It is called as a cache's callback.
type Handler struct {
	// Subject gets each change of an object that may be a subject, or may have been one.
	Subject func(before, after *kube.Object)
	// Coalesced says that a coalesced watch has seen a change, and Health that a watch has started or stopped working.
	Coalesced, Health func()
}

// Follow starts the watches of a program's triggers.
func (s *Set) Follow(objects *cache.Cache, p *program.Program, handler Handler) {
	for _, watch := range p.Watches {
		t := newTrigger(watch, p)
		feed := cache.Handler{Changed: handler.Subject, Health: func(error) { handler.Health() }, BytesEach: subjectBytes}
		if watch.Coalesce {
			feed.BytesEach, feed.Changed = 0, func(before, after *kube.Object) {
				s.note(change{t, before, after})
				handler.Coalesced()
			}
		}
		t.Feed = objects.Follow(t.Watched, watch.Namespace, watch.Selector, feed)
		s.All = append(s.All, t)
	}
}

func (s *Set) note(c change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.before != nil {
		s.stale += c.before.Bytes()
	}
	if s.changes = append(s.changes, c); s.stale > mostStale {
		s.changes = nil
	}
}

func (s *Set) Close() {
	for _, t := range s.All {
		t.Feed.Close()
	}
}

// A Match is a subject as the triggers see it.
type Match struct {
	// Object is nil if the run has no subject.
	Object           *kube.Object
	Resource         kube.Resource
	Resync, Debounce time.Duration
	// TicksOnly means that there is nothing to reconcile.
	TicksOnly bool
	// Doubt is the error of a `where` that has shown neither that the object matches, nor that it does not.
	Doubt error
}

func (m *Match) add(t *Trigger) {
	if m.Resync == 0 || t.Resync != 0 && t.Resync < m.Resync {
		m.Resync = t.Resync
	}
	m.Debounce = max(m.Debounce, t.Debounce)
}

// Find looks for a subject in the cache. If a watch is not working, reader is woken when it is.
func (s *Set) Find(key kube.Key, reader *cache.Reader, env *expression.Env) Match {
	var found, doubtful Match
	for _, t := range s.All {
		if !t.covers(key) {
			continue
		}
		resource, err := t.Feed.Resource(reader)
		if err != nil {
			// Housekeeping reports a broken watch once, for all subjects.
			doubtful = Match{Doubt: outcome.ErrSyncing}
			continue
		}
		o := t.Feed.Get(key)
		switch matches, err := t.matches(o, env); {
		case err != nil:
			doubtful = Match{Object: o, Resource: resource, Doubt: err}
		case matches:
			if found.add(t); found.Object == nil || kube.Newer(o.Version, found.Object.Version) {
				found.Object, found.Resource = o, resource
			}
		}
	}
	if found.Object != nil {
		return found
	}
	return doubtful
}

// Covering returns the first trigger under which an object with this key could be a subject, or nil.
func (s *Set) Covering(key kube.Key) *Trigger {
	if at := slices.IndexFunc(s.All, func(t *Trigger) bool { return t.covers(key) }); at >= 0 {
		return s.All[at]
	}
	return nil
}

// isForbidden reports whether the workflow may not, or may no longer, make the trigger's watch.
func (t *Trigger) isForbidden(reader *cache.Reader) (resource kube.Resource, forbidden bool) {
	resource, err := t.Feed.Resource(reader)
	return resource, apierrors.IsForbidden(err)
}

// Forbidden returns a subject as the workflow last saw it, if it has since lost the right to watch it, and else nil.
func (s *Set) Forbidden(key kube.Key, reader *cache.Reader) (*kube.Object, kube.Resource) {
	for _, t := range s.All {
		if o := t.Feed.Get(key); o != nil && t.covers(key) {
			if resource, forbidden := t.isForbidden(reader); forbidden {
				return o, resource
			}
		}
	}
	return nil, kube.Resource{}
}

// ForbiddenIn returns the keys of all such objects in a namespace.
func (s *Set) ForbiddenIn(namespace string, reader *cache.Reader) (keys []kube.Key) {
	for _, t := range s.All {
		if _, forbidden := t.isForbidden(reader); forbidden && !t.Coalesce {
			keys = append(keys, t.Feed.KeysIn(namespace)...)
		}
	}
	return keys
}

// Holds reports whether a trigger's watch has the object in its cache.
func (s *Set) Holds(key kube.Key) bool {
	return slices.ContainsFunc(s.All, func(t *Trigger) bool { return t.covers(key) && t.Feed.Get(key) != nil })
}

// ContentBytes is the memory that decoding the object with this key takes.
func (s *Set) ContentBytes(key kube.Key) (bytes int64) {
	for _, t := range s.All {
		if t.covers(key) {
			bytes = max(bytes, t.Feed.Get(key).ContentBytes())
		}
	}
	return bytes
}

// Selects reports whether an object has the labels that some trigger asks for, whatever its `where` says.
func (s *Set) Selects(o *kube.Object) bool {
	return slices.ContainsFunc(s.All, func(t *Trigger) bool { return t.covers(o.Key) && t.Selector.Matches(o.Labels()) })
}

// MayMatch reports whether an object matches some trigger, or fails its `where` with an error.
func (s *Set) MayMatch(o *kube.Object, env *expression.Env) bool {
	return slices.ContainsFunc(s.All, func(t *Trigger) bool { return t.covers(o.Key) && t.mayMatch(o, env) })
}

type change struct {
	trigger       *Trigger
	before, after *kube.Object
}

// counts reports whether the change is one of the events that its trigger asks for. A `where` that fails counts as
// a match, because one run too many is harmless and one too few is not.
func (c change) counts(env *expression.Env) bool {
	was, is := c.trigger.mayMatch(c.before, env), c.trigger.mayMatch(c.after, env)
	wanted := func(event program.Event) bool { return slices.Contains(c.trigger.Events, event) }
	if was && is && c.before.UID == c.after.UID {
		return wanted(program.Update)
	}
	return is && wanted(program.Create) || was && wanted(program.Delete)
}

// Coalesced returns the match for the runs that have no subject. While a coalesced watch is not working only ticks go
// on, and reader is woken when it works again.
func (s *Set) Coalesced(reader *cache.Reader) (match Match) {
	found, working := false, true
	for _, t := range s.All {
		if t.Coalesce {
			_, err := t.Feed.Resource(reader)
			match.add(t)
			found, working = true, working && err == nil
		}
	}
	match.TicksOnly = !found || !working
	return match
}

// TakeChanges reports whether a coalesced watch has seen a change that counts since the last call.
func (s *Set) TakeChanges(env *expression.Env) bool {
	s.mu.Lock()
	changes, dropped := s.changes, s.stale > mostStale
	s.changes, s.stale = nil, 0
	s.mu.Unlock()
	return dropped || slices.ContainsFunc(changes, func(c change) bool { return c.counts(env) })
}
