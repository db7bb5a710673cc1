package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
)

// A place is one object, one namespace, one name in every namespace, or everything.
type place struct{ namespace, name string }

// A scope is what one watch covers.
type scope struct {
	place
	selector string
	// kindOnly covers no object. Such a watch only finds out when the kind is served.
	kindOnly bool
	// apart, unless it is zero, keeps the watch from being shared.
	apart int
}

// A watch keeps one scope up to date for its users. The cache's lock guards it.
type watch struct {
	cache *Cache
	kind  schema.GroupVersionKind
	scope scope
	store store
	size  footprint
	pager kube.Pager

	resource kube.Resource
	// link is the latest connection, and granted the last time at which the server is known to have allowed the watch.
	link    *connection
	granted time.Time
	// confirming lets one at a time ask for that. It is taken before the cache's lock.
	confirming sync.Mutex
	retired    bool
	// err is nil while the store can be trusted.
	err error
	// warnings are those of the last time that it opened.
	warnings []string
	// throttledSince is the time of the first 429 since the watch last opened.
	throttledSince time.Time
	// attempted is closed and replaced each time the watch connects or fails to.
	attempted chan struct{}
	retryNow  chan struct{}
	stop      context.CancelFunc
	// caughtUpAt is the revision at which CaughtUp last found the watch caught up.
	caughtUpAt string

	readers map[place]map[*subscription]struct{}
	feeds   map[*Feed]struct{}
}

// open returns the watch of exactly this scope, and starts it if there is none.
func (c *Cache) open(kind schema.GroupVersionKind, s scope, selector labels.Selector) *watch {
	if c.kinds[kind] == nil {
		c.kinds[kind] = &watches{named: map[scope]*watch{}, unnamed: map[scope]*watch{}, refused: map[scope]bool{}}
	}
	if w := c.kinds[kind].get(s); w != nil {
		return w
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &watch{
		cache: c, kind: kind, scope: s, err: outcome.ErrSyncing, stop: stop,
		attempted: make(chan struct{}), retryNow: make(chan struct{}, 1),
		readers: map[place]map[*subscription]struct{}{}, feeds: map[*Feed]struct{}{},
	}
	w.store = store{selector: selector, changed: w.changed, shorten: c.abridged[kind]}
	if w.pager.MostBytes = abridgedPage; c.tenancy.Share != (capacity.Share{}) {
		w.pager.MostBytes = c.tenancy.Share.Room() / pagesInRoom / kube.ReplyCopies
	}
	w.hold()
	c.kinds[kind].group(s)[s] = w
	c.running.Go(func() { w.run(ctx) })
	return w
}

func (c *Cache) openIfRoom(kind schema.GroupVersionKind, s scope, selector labels.Selector) (*watch, error) {
	if c.kinds[kind] == nil || c.kinds[kind].get(s) == nil {
		if err := c.roomForWatch(kind.Kind); err != nil {
			return nil, err
		}
	}
	return c.open(kind, s, selector), nil
}

func (w *watch) stopIfUnused() {
	if len(w.readers) > 0 || len(w.feeds) > 0 {
		w.reweigh()
	} else if !w.retired {
		w.retire()
	}
}

// retire stops the watch, and takes it out of the cache.
func (w *watch) retire() {
	w.retired = true
	_ = w.size.holding.Resize(0)
	w.stop()
	close(w.attempted)
	siblings := w.cache.kinds[w.kind]
	delete(siblings.group(w.scope), w.scope)
	if siblings.count() == 0 {
		delete(w.cache.kinds, w.kind)
	}
}

func (w *watch) failed() bool { return w.err != nil && !errors.Is(w.err, outcome.ErrSyncing) }

func (w *watch) changed(before, after *kube.Object) {
	w.size.add(before, -1)
	w.size.add(after, 1)
	for feed := range w.feeds {
		feed.handler.Changed(before, after)
	}
	either := cmp.Or(before, after)
	namespace, name := either.Key.Namespace, either.Key.Name
	for _, at := range [...]place{{namespace, name}, {namespace, ""}, {"", name}, {}} {
		for sub := range w.readers[at] {
			if before != nil && sub.selector.Matches(before.Labels()) || after != nil && sub.selector.Matches(after.Labels()) {
				sub.reader.wake()
			}
		}
	}
}

// report records how an attempt to connect went, and tells the users if that differs from the last.
func (w *watch) report(err error) {
	close(w.attempted)
	w.attempted = make(chan struct{})
	if fmt.Sprint(err) == fmt.Sprint(w.err) {
		return
	}
	w.err = err
	for feed := range w.feeds {
		feed.handler.Health(err)
	}
	w.wakeReaders()
	if err == nil {
		// Their next runs read from this watch, and the narrow ones stop for want of users.
		for _, narrow := range w.cache.kinds[w.kind].within(w.scope) {
			narrow.wakeReaders()
		}
	}
}

func (w *watch) wakeReaders() {
	for _, subs := range w.readers {
		for sub := range subs {
			sub.reader.wake()
		}
	}
}

// A Handler hears all that happens in a feed.
type Handler struct {
	// Changed gets nil for an object that was not there before, or is not after.
	Changed func(before, after *kube.Object)
	// Health gets nil once the feed has loaded or its warnings have changed, and the cause whenever it stops working.
	Health func(error)
	// BytesEach is how much memory the handler keeps for each object.
	BytesEach int64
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
	s := scope{place: place{namespace: namespace}, selector: selector.String()}
	w := c.open(kind, s, selector)
	if more := w.size.objects * handler.BytesEach; more > 0 && w.size.holding.Resize(w.size.total()+more) != nil {
		// This feed fails alone, and those that fit go on.
		c.apart++
		s.apart = c.apart
		w = c.open(kind, s, selector)
	}
	feed := &Feed{w, handler}
	w.feeds[feed] = struct{}{}
	w.size.bytesEach += handler.BytesEach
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
	if f.watch.confirmRead(); f.watch.err != nil {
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

// KeysIn returns the keys of the objects that the feed holds in a namespace.
func (f *Feed) KeysIn(namespace string) (keys []kube.Key) {
	f.watch.cache.mu.Lock()
	defer f.watch.cache.mu.Unlock()
	f.watch.store.each(namespace, func(o *kube.Object) { keys = append(keys, o.Key) })
	return keys
}

// Close ends the feed. Its handler is not called again.
func (f *Feed) Close() {
	f.watch.cache.mu.Lock()
	defer f.watch.cache.mu.Unlock()
	if _, open := f.watch.feeds[f]; open {
		f.watch.size.bytesEach -= f.handler.BytesEach
	}
	delete(f.watch.feeds, f)
	f.watch.stopIfUnused()
}
