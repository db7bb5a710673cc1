package cache

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
)

// A Query picks objects of one resource. Empty fields match everything; Selector is never nil.
type Query struct {
	Resource        kube.Resource
	Namespace, Name string
	Selector        labels.Selector
}

func ByKey(resource kube.Resource, key kube.Key) Query {
	return Query{Resource: resource, Namespace: key.Namespace, Name: key.Name, Selector: labels.Everything()}
}

// A Reader reads for one subject, and is woken when any of its answers would change, errors included.
// No read waits for a new watch: it returns outcome.ErrSyncing. A tenant's may wait for its right to be confirmed.
type Reader struct {
	cache         *Cache
	wake          func()
	subscriptions map[question]*subscription
	// others are its readers in other caches. Commit closes those that the run has not used.
	others      map[*Cache]*Reader
	credentials string
	renewed     bool
}

type question struct {
	watch    *watch
	at       place
	selector string
}

type subscription struct {
	reader   *Reader
	selector labels.Selector
	renewed  bool
}

// healthOnly is a place where no object is, for a reader that cares only whether the watch works.
var healthOnly = place{name: "/"}

// NewReader makes a reader that depends on nothing yet.
func (c *Cache) NewReader(wake func()) *Reader { return &Reader{cache: c, wake: wake} }

// Wake wakes the reader as a change would.
func (r *Reader) Wake() { r.wake() }

// Resource says how a kind is served.
func (r *Reader) Resource(kind schema.GroupVersionKind) (kube.Resource, error) {
	if resource, ok := r.cache.client.Known(kind); ok {
		return resource, nil
	}
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	w, err := r.cache.openIfRoom(kind, scope{kindOnly: true}, labels.Nothing())
	if err != nil {
		return kube.Resource{}, err
	}
	r.subscribe(w, healthOnly, labels.Nothing())
	if w.err != nil {
		return kube.Resource{}, w.err
	}
	if resource, ok := r.cache.client.Known(kind); ok {
		return resource, nil
	}
	// The kind was served, and has been forgotten since.
	w.err = outcome.ErrSyncing
	w.hurry()
	return kube.Resource{}, w.err
}

// ResourceInAnyVersion is Resource for work that needs only metadata, which is the same in every version.
func (r *Reader) ResourceInAnyVersion(kind schema.GroupVersionKind) (kube.Resource, error) {
	resource, err := r.Resource(kind)
	if other, found := kube.ServedInstead(err); found {
		return r.Resource(other)
	}
	return resource, err
}

// FollowKind has the reader woken when a kind begins to be served, or is found to have ceased to be. The caller says
// what it has just found. While the kind is served this costs no request.
func (r *Reader) FollowKind(kind schema.GroupVersionKind, served bool) error {
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	w, err := r.cache.openIfRoom(kind, scope{kindOnly: true}, labels.Nothing())
	if err != nil {
		return err
	}
	if r.subscribe(w, healthOnly, labels.Nothing()); !served && w.err == nil {
		// The watch has not noticed, and so would have nothing to report if the kind came back.
		w.err = outcome.ErrSyncing
		w.hurry()
	}
	return nil
}

// Read returns the matches by namespace and name.
func (r *Reader) Read(q Query) ([]*kube.Object, error) {
	if _, selectable := q.Selector.Requirements(); !selectable {
		return nil, nil
	}
	r.cache.mu.Lock()
	found, err := r.read(q)
	r.cache.mu.Unlock()
	slices.SortFunc(found, func(a, b *kube.Object) int { return a.Key.Compare(b.Key) })
	return found, err
}

// Get is Read for one object. It returns nil if there is none.
func (r *Reader) Get(resource kube.Resource, key kube.Key) (*kube.Object, error) {
	found, err := r.Read(ByKey(resource, key))
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// Peek is like Get, but starts no watch. It returns nil if no running watch holds the object.
func (r *Reader) Peek(resource kube.Resource, key kube.Key) *kube.Object {
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	kind := r.cache.kinds[resource.GroupVersionKind]
	if kind == nil {
		return nil
	}
	w := kind.ready(ByKey(resource, key))
	if w == nil || w.store.get(key) == nil {
		return nil
	}
	r.subscribe(w, place{key.Namespace, key.Name}, labels.Everything())
	if w.confirmRead(); w.err != nil {
		return nil
	}
	return w.store.get(key)
}

// WakeIfOvertaken is for an object that the subject has just written. A watch may have gone from an earlier version
// straight to a later one, by a list or by another write's reply. If neither concerns the subject, as when the object
// is gone again, nothing else would wake it.
func (r *Reader) WakeIfOvertaken(resource kube.Resource, written *kube.Object) {
	r.cache.eachStore(resource, written.Key, func(s *store) {
		held := s.get(written.Key)
		if (held == nil || held.Version != written.Version) && s.selector.Matches(written.Labels()) && s.kept(written) != nil {
			r.wake()
		}
	})
}

func (r *Reader) read(q Query) (found []*kube.Object, err error) {
	w, err := r.cache.watchFor(q)
	if err != nil {
		return nil, err
	}
	if errors.Is(w.err, capacity.ErrNoRoom) {
		// The questions themselves may be what does not fit.
		r.subscribe(w, healthOnly, labels.Nothing())
		return nil, w.err
	}
	r.subscribe(w, place{q.Namespace, q.Name}, q.Selector)
	if w.confirmRead(); w.err != nil {
		return nil, w.err
	}
	if q.Name != "" && w.scope.selector != "" && w.store.get(q.Resource.Key(q.Namespace, q.Name)) == nil {
		// It has left the selector while the right was being confirmed, and may well still exist.
		return r.read(q)
	}
	collect := func(o *kube.Object) {
		if o != nil && (q.Name == "" || o.Key.Name == q.Name) && q.Selector.Matches(o.Labels()) {
			found = append(found, o)
		}
	}
	if q.Name != "" && (q.Namespace != "" || !q.Resource.Namespaced) {
		collect(w.store.get(q.Resource.Key(q.Namespace, q.Name)))
	} else {
		w.store.each(q.Namespace, collect)
	}
	return found, nil
}

func (r *Reader) subscribe(w *watch, at place, selector labels.Selector) {
	q := question{w, at, selector.String()}
	if sub := r.subscriptions[q]; sub != nil {
		sub.renewed = true
		return
	}
	sub := &subscription{reader: r, selector: selector, renewed: true}
	if r.subscriptions == nil {
		r.subscriptions = map[question]*subscription{}
	}
	r.subscriptions[q] = sub
	if w.readers[at] == nil {
		w.readers[at] = map[*subscription]struct{}{}
	}
	w.readers[at][sub] = struct{}{}
	w.size.questions++
	w.reweigh()
}

// HasReadIn reports whether the reader has asked for anything in a namespace since the last Commit, apart from one object.
func (r *Reader) HasReadIn(namespace string, except kube.Key) bool {
	for q, sub := range r.subscriptions {
		if sub.renewed && q.at.namespace == namespace && (q.at.name != except.Name || q.watch.kind.GroupKind() != except.GroupKind()) {
			return true
		}
	}
	return false
}

// Commit ends a run: the reader goes on depending only on what it read since the last Commit.
func (r *Reader) Commit() {
	r.commitOthers()
	if len(r.subscriptions) == 0 {
		return
	}
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	for q, sub := range r.subscriptions {
		if sub.renewed {
			sub.renewed = false
			continue
		}
		delete(r.subscriptions, q)
		delete(q.watch.readers[q.at], sub)
		if len(q.watch.readers[q.at]) == 0 {
			delete(q.watch.readers, q.at)
		}
		q.watch.size.questions--
		q.watch.stopIfUnused()
	}
	if len(r.subscriptions) == 0 {
		r.subscriptions = nil
	}
}

// Close drops every dependency.
func (r *Reader) Close() {
	for _, sub := range r.subscriptions {
		sub.renewed = false
	}
	for _, reader := range r.others {
		reader.renewed = false
	}
	r.Commit()
}

// A remote is the cache of another cluster. It lasts as long as some reader depends on it.
type remote struct {
	cache   *Cache
	readers int
}

// In returns a reader in another cache that wakes the same subject, and is committed and closed with this one.
func (r *Reader) In(other *Cache) *Reader {
	if other == r.cache {
		return r
	}
	if r.others[other] == nil {
		if r.others == nil {
			r.others = map[*Cache]*Reader{}
		}
		r.others[other] = other.NewReader(r.wake)
	}
	r.others[other].renewed = true
	return r.others[other]
}

// Elsewhere is like In, for the cache of another cluster. Readers with the same credentials share its watches. The name
// is for the log.
func (r *Reader) Elsewhere(credentials, name string, connect func() (*kube.Client, error)) (*Reader, error) {
	c := r.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.remotes[credentials] == nil {
		client, err := connect()
		if err != nil {
			return nil, err
		}
		there := c.For(client, c.tenancy)
		there.log, there.isRemote = c.log.With("cluster", name), true
		c.remotes[credentials] = &remote{cache: there}
	}
	shared := c.remotes[credentials]
	reader := r.In(shared.cache)
	if reader.credentials == "" {
		reader.credentials = credentials
		shared.readers++
	}
	return reader, nil
}

func (r *Reader) Cache() *Cache { return r.cache }

func (r *Reader) commitOthers() {
	for other, reader := range r.others {
		if reader.renewed {
			reader.renewed = false
			reader.Commit()
			continue
		}
		reader.Close()
		delete(r.others, other)
		r.cache.leaveRemote(reader.credentials)
	}
}

func (c *Cache) leaveRemote(credentials string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if shared := c.remotes[credentials]; shared != nil {
		if shared.readers--; shared.readers == 0 {
			delete(c.remotes, credentials)
		}
	}
}
