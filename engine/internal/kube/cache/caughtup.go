package cache

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/kube"
)

// CaughtUp reports whether every watch shows what the server holds now, or still fails as it did.
// It lists everything afresh, and is for tests that need to know that nothing more will happen.
func (c *Cache) CaughtUp(ctx context.Context) bool {
	var all []*watch
	c.mu.Lock()
	for _, kind := range c.kinds {
		all = slices.AppendSeq(slices.AppendSeq(all, maps.Values(kind.named)), maps.Values(kind.unnamed))
	}
	remotes := slices.Collect(maps.Values(c.remotes))
	c.mu.Unlock()
	return !slices.ContainsFunc(all, func(w *watch) bool { return !w.caughtUp(ctx) }) &&
		!slices.ContainsFunc(remotes, func(r *remote) bool { return !r.cache.CaughtUp(AtRevision(ctx, "")) })
}

type revisionKey struct{}

// AtRevision tells CaughtUp the present revision of all that the server stores. A watch that was found caught up at that
// revision is not compared again, which saves a list. The empty revision means that it is not known.
func AtRevision(ctx context.Context, revision string) context.Context {
	return context.WithValue(ctx, revisionKey{}, revision)
}

// hurry cuts short the pause before the next attempt to connect.
func (w *watch) hurry() {
	select {
	case w.retryNow <- struct{}{}:
	default:
	}
}

func (w *watch) caughtUp(ctx context.Context) bool {
	mu := &w.cache.mu
	mu.Lock()
	failed, loaded, attempted, resource := w.failed(), w.err == nil, w.attempted, w.resource
	throttled := !w.throttledSince.IsZero()
	revision, _ := ctx.Value(revisionKey{}).(string)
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
