package cache

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/kube"
)

// A Handler hears all that happens in a feed.
type Handler struct {
	// Changed gets nil for an object that was not there before, or is not after.
	Changed func(before, after *kube.Object)
	// Health gets nil once the feed has loaded, and the cause whenever it stops working.
	Health func(error)
}

// A Feed follows every object that a selector matches, until it is closed.
type Feed struct {
	watch   *watch
	handler Handler
}

// Follow starts a feed. Objects that are already cached reach the handler before it returns.
// The kind need not be served yet, and a cluster-scoped one ignores the namespace.
func (c *Cache) Follow(kind schema.GroupVersionKind, namespace string, selector labels.Selector, handler Handler) *Feed {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.open(kind, scope{place: place{namespace: namespace}, selector: selector.String()}, selector)
	feed := &Feed{w, handler}
	w.feeds[feed] = struct{}{}
	w.store.each("", func(o *kube.Object) { handler.Changed(nil, o) })
	if w.err == nil || w.failed() {
		handler.Health(w.err)
	}
	return feed
}

// Resource returns how the kind is served. If the feed has not loaded or has failed, it returns the cause instead, and
// reader is woken when that changes.
func (f *Feed) Resource(reader *Reader) (kube.Resource, error) {
	f.watch.cache.mu.Lock()
	defer f.watch.cache.mu.Unlock()
	if f.watch.err != nil {
		reader.subscribe(f.watch, healthOnly, labels.Nothing())
	}
	return f.watch.resource, f.watch.err
}

// Get returns the object if the feed holds it.
func (f *Feed) Get(key kube.Key) *kube.Object {
	f.watch.cache.mu.Lock()
	defer f.watch.cache.mu.Unlock()
	return f.watch.store.get(key)
}

// Close ends the feed. Its handler is not called again.
func (f *Feed) Close() {
	f.watch.cache.mu.Lock()
	defer f.watch.cache.mu.Unlock()
	delete(f.watch.feeds, f)
	f.watch.stopIfUnused()
}
