package cache

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
)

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
		list, err := c.client.List(ctx, resource, narrowed.namespace, narrowed.narrow(metav1.ListOptions{}))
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

// Interrupted reports whether a watch has failed in a way that is likely to pass. One that is forbidden,
// or whose kind is not served, may never load.
func Interrupted(err error) bool {
	return err != nil && !outcome.IsPending(err) && !kube.IsNotServed(err) && !apierrors.IsForbidden(err)
}

// shows reports whether the watch is at least as recent as a list of one place. A watch with no readers always is.
func (w *watch) shows(list kube.Page, at place) bool {
	w.cache.mu.Lock()
	defer w.cache.mu.Unlock()
	if len(w.readers) == 0 || !kube.Newer(list.ResourceVersion, w.store.reached) {
		return true
	}
	listed := make(map[kube.Key]bool, len(list.Objects))
	for _, o := range list.Objects {
		if held := w.store.get(o.Key); held == nil || kube.Newer(o.Version, held.Version) {
			return false
		}
		listed[o.Key] = true
	}
	current := true
	w.store.each(at.namespace, func(held *kube.Object) {
		current = current && (listed[held.Key] || at.name != "" && held.Key.Name != at.name || kube.Newer(held.Version, list.ResourceVersion))
	})
	return current
}
