package replica

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
)

// entryBytes is for an abridged Workflow, its member and its metrics, whether or not it is loaded.
const entryBytes = 16 << 10

const leftOutMessage = "the namespace has too many Workflows for its share of flowd's memory"

// A roster says which Workflows the replica knows of, so that no tenant can fill the memory with their number. It looks
// now and then whether there is room for those that it has left out.
type roster struct {
	pool   *capacity.Pool
	client *kube.Client
	log    *slog.Logger
	// later runs some work after a pause, unless the replica stops.
	later func(func(context.Context))
	// feed returns the watch of the Workflows, once it has been started.
	feed func() *cache.Feed
	// fetching lets one namespace at a time catch up.
	fetching sync.Mutex

	// mu is taken after the cache's lock.
	mu      sync.Mutex
	entries map[kube.Key]*capacity.Holding
	// missed counts, for each namespace in which some are left out, how often that has happened.
	missed map[string]int
}

// keep returns what the watch is to hold of a Workflow, or nil.
func (r *roster) keep(o *kube.Object) *kube.Object {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A new one does not overtake those that wait.
	if r.entries[o.Key] != nil || r.missed[o.Key.Namespace] == 0 && r.enter(o.Key) {
		return abridgeWorkflow(o)
	}
	r.miss(o.Key.Namespace)
	return nil
}

// enter is called with the lock held.
func (r *roster) enter(key kube.Key) bool {
	if r.entries[key] != nil {
		return true
	}
	entry := r.pool.Share(key.Namespace, key.Name).HoldEntry(func(error) { r.evict(key) })
	if entry.Resize(entryBytes) != nil {
		return false
	}
	r.entries[key] = entry
	return true
}

func (r *roster) leave(key kube.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.entries[key].Resize(0)
	delete(r.entries, key)
}

func (r *roster) evict(key kube.Key) {
	r.leave(key)
	r.feed().Drop(key)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.miss(key.Namespace)
}

// lacks also covers an object that lost its entry while it was arriving, whose later versions are not kept.
func (r *roster) lacks(key kube.Key) bool {
	held := r.feed().Get(key)
	r.mu.Lock()
	defer r.mu.Unlock()
	return held == nil || r.entries[key] == nil
}

// miss is called with the lock held.
func (r *roster) miss(namespace string) {
	if r.missed[namespace]++; r.missed[namespace] == 1 {
		r.log.Error("some Workflows are left out: "+leftOutMessage, "namespace", namespace)
		r.later(func(ctx context.Context) { r.catchUp(ctx, namespace) })
	}
}

func (r *roster) catchUp(ctx context.Context, namespace string) {
	r.fetching.Lock()
	defer r.fetching.Unlock()
	r.mu.Lock()
	before := r.missed[namespace]
	r.mu.Unlock()
	complete := r.fetchAll(ctx, namespace) == nil
	r.mu.Lock()
	defer r.mu.Unlock()
	if complete && r.missed[namespace] == before {
		delete(r.missed, namespace)
	} else {
		r.later(func(ctx context.Context) { r.catchUp(ctx, namespace) })
	}
}

func (r *roster) fetchAll(ctx context.Context, namespace string) (failure error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err := r.client.EachMetadata(ctx, kube.Workflows, namespace, func(key kube.Key, _ *metav1.ObjectMeta) {
		if failure == nil && r.lacks(key) {
			if failure = r.fetch(ctx, key); failure != nil {
				stop()
			}
		}
	})
	return cmp.Or(failure, err)
}

func (r *roster) fetch(ctx context.Context, key kube.Key) error {
	r.mu.Lock()
	entered := r.enter(key)
	r.mu.Unlock()
	if !entered {
		return capacity.ErrNoRoom
	}
	err := r.feed().Fetch(ctx, key)
	if r.feed().Get(key) == nil {
		r.leave(key)
	}
	return err
}
