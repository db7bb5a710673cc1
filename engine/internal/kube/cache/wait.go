package cache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
)

// AwaitWatches returns once every watch has loaded or failed, and has told its readers.
func (c *Cache) AwaitWatches(ctx context.Context) {
	for ctx.Err() == nil && c.await(ctx, func(w *watch) bool { return errors.Is(w.err, outcome.ErrSyncing) }) {
	}
}

// RetryWatches has each watch that has failed try again now, and returns once it has.
func (c *Cache) RetryWatches(ctx context.Context) {
	c.await(ctx, func(w *watch) bool {
		if w.failed() {
			w.hurry()
		}
		return w.failed()
	})
}

// await waits for the next attempt of each watch that is picked, and reports whether any was. A watch wakes its readers
// under the lock that pick is called with, so one that is not picked has already woken them.
func (c *Cache) await(ctx context.Context, pick func(*watch) bool) bool {
	var attempts []chan struct{}
	c.eachWatch(func(w *watch) {
		if pick(w) {
			attempts = append(attempts, w.attempted)
		}
	})
	for _, attempted := range attempts {
		select {
		case <-attempted:
		case <-ctx.Done():
		}
	}
	return len(attempts) > 0
}

// eachWatch visits every watch under its cache's lock, first here and then in other clusters.
func (c *Cache) eachWatch(visit func(*watch)) {
	c.mu.Lock()
	for _, kind := range c.kinds {
		for _, w := range kind.all() {
			visit(w)
		}
	}
	remotes := slices.Collect(maps.Values(c.remotes))
	c.mu.Unlock()
	for _, r := range remotes {
		r.cache.eachWatch(visit)
	}
}

const (
	catchUpInterval = 5 * time.Millisecond
	catchUpPatience = 2 * time.Second
)

// CatchUp waits until every watch that covers some objects shows what the server holds now, and has woken its readers.
// An empty namespace or name means all. seenHere means that one watch is known to be current, so if there is no other,
// no request is needed.
func (c *Cache) CatchUp(ctx context.Context, kind schema.GroupVersionKind, namespace, name string, seenHere bool) error {
	overlap := func(a, b string) bool { return a == "" || b == "" || a == b }
	resources := map[*watch]kube.Resource{}
	var interrupted error
	c.mu.Lock()
	if watches := c.kinds[kind]; watches != nil {
		for _, w := range watches.all() {
			switch s := w.scope; {
			case s.kindOnly || len(w.readers) == 0 || !overlap(s.namespace, namespace) || !overlap(s.name, name):
			case w.err == nil:
				resources[w] = w.resource
			case Interrupted(w.err):
				interrupted = w.err
			}
		}
	}
	c.mu.Unlock()
	if interrupted != nil {
		return interrupted
	}
	if seenHere && len(resources) == 1 {
		return nil
	}
	for w, resource := range resources {
		narrowed := w.scope
		narrowed.namespace, narrowed.name = max(narrowed.namespace, namespace), max(narrowed.name, name)
		list, err := w.listVersions(ctx, resource, narrowed)
		if err != nil {
			return fmt.Errorf("list %s: %w", resource.Plural, err)
		}
		shows := func(context.Context) (bool, error) { return w.shows(list, narrowed.place), nil }
		if wait.PollUntilContextTimeout(ctx, catchUpInterval, catchUpPatience, true, shows) != nil {
			return outcome.Stale(fmt.Errorf("a watch of %s is behind the server", resource.Plural))
		}
	}
	return nil
}

// A versionList says which version of each object the server had, at one version of its own.
type versionList struct {
	version string
	objects map[kube.Key]string
}

func (w *watch) listVersions(ctx context.Context, resource kube.Resource, s scope) (versionList, error) {
	list := versionList{objects: map[kube.Key]string{}}
	var err error
	list.version, err = w.cache.client.EachListed(ctx, resource, s.namespace, s.narrow(metav1.ListOptions{}), func(o *kube.Object) {
		list.objects[o.Key] = o.Version
	})
	return list, err
}

// Interrupted reports whether a watch has failed in a way that is likely to pass. One that is forbidden,
// or whose kind is not served or has no watch, may never load.
func Interrupted(err error) bool {
	_, unwatchable := errors.AsType[*kube.UnwatchableError](err)
	return err != nil && !unwatchable && !outcome.IsPending(err) && !kube.IsNotServed(err) && !apierrors.IsForbidden(err)
}

// shows reports whether the watch is at least as recent as a list of one place. A watch with no readers always is.
func (w *watch) shows(list versionList, at place) bool {
	w.cache.mu.Lock()
	defer w.cache.mu.Unlock()
	if len(w.readers) == 0 || !kube.Newer(list.version, w.store.reached) {
		return true
	}
	for key, version := range list.objects {
		if held := w.store.get(key); held == nil || kube.Newer(version, held.Version) {
			return false
		}
	}
	current := true
	w.store.each(at.namespace, func(held *kube.Object) {
		_, listed := list.objects[held.Key]
		current = current && (listed || at.name != "" && held.Key.Name != at.name || kube.Newer(held.Version, list.version))
	})
	return current
}

// CaughtUp reports whether every watch shows what the server holds now, or still fails as it did.
// It lists everything afresh, and is for tests that need to know that nothing more will happen.
func (c *Cache) CaughtUp(ctx context.Context) bool {
	var all []*watch
	c.eachWatch(func(w *watch) { all = append(all, w) })
	revision := ""
	if ask, known := ctx.Value(revisionKey{}).(func() string); known {
		revision = ask()
	}
	return !slices.ContainsFunc(all, func(w *watch) bool {
		if w.cache != c {
			// The revision says nothing of another cluster.
			return !w.caughtUp(ctx, "")
		}
		return !w.caughtUp(ctx, revision)
	})
}

type revisionKey struct{}

// AtRevision lets CaughtUp ask for the present revision of all that the server stores. A watch that was found caught up
// at that revision is not compared again, which saves a list. The empty revision means that it is not known.
func AtRevision(ctx context.Context, ask func(context.Context) string) context.Context {
	return context.WithValue(ctx, revisionKey{}, sync.OnceValue(func() string { return ask(ctx) }))
}

// hurry cuts short the pause before the next attempt to connect.
func (w *watch) hurry() {
	select {
	case w.retryNow <- struct{}{}:
	default:
	}
}

func (w *watch) caughtUp(ctx context.Context, revision string) bool {
	mu := &w.cache.mu
	mu.Lock()
	failed, loaded, attempted, resource := w.failed(), w.err == nil, w.attempted, w.resource
	throttled := !w.throttledSince.IsZero()
	compared := revision != "" && revision == w.caughtUpAt
	mu.Unlock()
	if failed && throttled {
		// The server has set the time of the next attempt.
		return true
	}
	if failed {
		w.hurry()
		select {
		case <-attempted:
		case <-ctx.Done():
		}
		mu.Lock()
		defer mu.Unlock()
		return w.failed()
	}
	if !loaded || w.scope.kindOnly || compared {
		return loaded
	}
	list, err := w.cache.client.List(ctx, resource, w.scope.namespace, w.scope.narrow(metav1.ListOptions{}))
	if err != nil {
		// A watch that is open outlives the right to list, and there is nothing to compare it with.
		// One whose server is gone has yet to find that out.
		_, gone := errors.AsType[*url.Error](err)
		return !gone && ctx.Err() == nil
	}
	mu.Lock()
	defer mu.Unlock()
	held := 0
	list.Objects = slices.DeleteFunc(list.Objects, func(o *kube.Object) bool { return w.store.kept(o) == nil })
	w.store.each("", func(*kube.Object) { held++ })
	for _, listed := range list.Objects {
		if o := w.store.get(listed.Key); o == nil || o.Version != listed.Version {
			return false
		}
	}
	if held != len(list.Objects) {
		return false
	}
	w.caughtUpAt = revision
	return true
}
