package controller

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// A trigger is a watch of the program's with its feed, or a retired one with none.
type trigger struct {
	program.Watch
	// program supplies params and workflow to Where.
	program *program.Program
	kind    schema.GroupVersionKind
	feed    *cache.Feed
}

func newTrigger(watch program.Watch, p *program.Program) *trigger {
	return &trigger{Watch: watch, program: p, kind: schema.FromAPIVersionAndKind(watch.APIVersion, watch.Kind)}
}

func (w *workflow) follow(watch program.Watch) *trigger {
	t := newTrigger(watch, w.program)
	changed := func(before, after *kube.Object) {
		either := after
		if either == nil {
			either = before
		}
		why := news{finalized: w.cluster.Finalizes(before) || w.cluster.Finalizes(after)}
		// The collector may have removed this finalizer by the time that a worker looks.
		if either.Terminating() && slices.Contains(either.Finalizers(), metav1.FinalizerOrphanDependents) {
			why.orphaning = either.UID
		}
		w.queue.add(either.Key, why)
	}
	if watch.Coalesce {
		changed = func(before, after *kube.Object) { w.noteEvent(t, before, after) }
	}
	t.feed = w.cache.Follow(t.kind, watch.Namespace, watch.Selector, cache.Handler{
		Changed: changed,
		Health:  func(error) { w.wake(upkeepKey) },
	})
	return t
}

// covers reports whether an object with this key could be a subject, given the right labels and fields.
func (t *trigger) covers(key kube.Key) bool {
	return !t.Coalesce && key.GroupKind() == t.kind.GroupKind() && (t.Namespace == "" || key.Namespace == "" || t.Namespace == key.Namespace)
}

func (t *trigger) matches(o *kube.Object, env *expression.Env) (bool, error) {
	if o == nil || !t.Selector.Matches(o.Labels()) {
		return false, nil
	}
	if t.Where == nil {
		return true, nil
	}
	env.Secrets.AddObject(o.Content())
	return t.Where.Eval(t.program.Scope(env).With("self", o.Content()))
}

// A match is a subject as the triggers see it.
type match struct {
	object           *kube.Object
	resource         kube.Resource
	resync, debounce time.Duration
	// ticksOnly means that there is nothing to reconcile.
	ticksOnly bool
	// doubt is the error of a `where` that has not shown the object to match.
	doubt error
}

// find looks for the subject in the cache. With an error from `where`, it returns the object too.
func (p pass) find() (found match, err error) {
	var doubtful match
	for _, t := range p.triggers {
		if !t.covers(p.subject.key) {
			continue
		}
		resource, feedErr := t.feed.Resource(p.track.reader)
		if feedErr != nil {
			// Upkeep reports a broken watch once, for all subjects.
			doubtful, err = match{}, outcome.ErrSyncing
			continue
		}
		o := t.feed.Get(p.subject.key)
		switch matches, whereErr := t.matches(o, p.env); {
		case whereErr != nil:
			doubtful, err = match{object: o, resource: resource}, whereErr
		case matches:
			if found.object == nil || kube.Newer(o.Version, found.object.Version) {
				found.object, found.resource = o, resource
			}
			found.resync, found.debounce = sooner(found.resync, t.Resync), max(found.debounce, t.Debounce)
		}
	}
	if found.object != nil {
		return found, nil
	}
	return doubtful, err
}

// sooner takes zero for never.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
