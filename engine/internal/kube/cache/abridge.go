package cache

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/kube"
)

// abridgedPage is the most bytes that a watch reads at once of objects that it will abridge.
const abridgedPage = 4 << 20

// Abridge has the cache keep only what shorten makes of each object of a kind, or nothing if that is nil. shorten is
// also given its own results. Call it before the kind is read, and read that with no selector.
func (c *Cache) Abridge(kind schema.GroupVersionKind, shorten func(*kube.Object) *kube.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.abridged[kind] = shorten
}

// kept returns what the store would keep of an object, or nil.
func (s *store) kept(o *kube.Object) *kube.Object {
	if s.shorten == nil {
		return o
	}
	return s.shorten(o)
}

// Drop takes out an object that is no longer kept. To the handler it seems to be gone.
func (f *Feed) Drop(key kube.Key) {
	f.watch.cache.mu.Lock()
	defer f.watch.cache.mu.Unlock()
	f.watch.store.unset(key)
}

// Fetch reads an object that was not kept when the watch reported it. Call it for one object at a time.
func (f *Feed) Fetch(ctx context.Context, key kube.Key) error {
	w := f.watch
	for {
		var resource kube.Resource
		w.update(ctx, func() { resource, w.store.awaited = w.resource, key })
		live, err := w.cache.client.Get(ctx, resource, key)
		if live == nil {
			return err
		}
		overtaken := false
		w.update(ctx, func() {
			if overtaken = w.store.awaited != key; !overtaken {
				w.store.offer(live)
			}
		})
		if !overtaken {
			return ctx.Err()
		}
	}
}
