// Package cache keeps the objects that runs use, by watching them, and wakes whoever read one that changes.
//
// A Cache serves one identity. A Reader asks it questions, and is woken when an answer changes; a Feed is told of every
// change in a set of objects. A watch starts on first use, as narrow as the question, and stops with its last user.
// Writes that go through the Cache show at once, so a run never reads a version from before its own last write.
//
// A tenant's cache passes nothing on unless the right to it was confirmed a moment ago, and keeps to the tenant's share
// of the memory. A watch that lacks either fails like any other, so what it would hold never reads as absent.
package cache

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/kube"
)

// A Cache is safe for concurrent use. Callbacks run with its lock held, so they must be quick and not call it.
type Cache struct {
	client *kube.Client
	log    *slog.Logger
	// Silence, if set before the first use, replaces the time after which a watch that says nothing is opened anew.
	Silence time.Duration
	// Confirm, if set before the first use, is asked each time that a watch of a custom kind opens. It returns a tag that
	// stays the same while the group's CRDs do, or "".
	Confirm func(context.Context, schema.GroupVersion) string

	tenancy  Tenancy
	isRemote bool
	drops    atomic.Int64
	// warningChanges counts the changes of warnings.
	warningChanges atomic.Int64

	mu          sync.Mutex
	kinds       map[schema.GroupVersionKind]*watches
	unreachable bool
	running     *sync.WaitGroup
	remotes     map[string]*remote
	warnings    map[schema.GroupVersionKind][]string
	// apart counts the feeds that were given a watch of their own.
	apart    int
	abridged map[schema.GroupVersionKind]func(*kube.Object) *kube.Object
}

// A Tenancy is what holds for an identity that is not flowd's own. The zero value sets no bounds.
type Tenancy struct {
	// Share bounds the memory of the watches.
	Share capacity.Share
	// Now, if set, is the clock by which rights are confirmed again.
	Now func() time.Time
}

func New(client *kube.Client, log *slog.Logger) *Cache {
	return &Cache{
		client: client, log: log, kinds: map[schema.GroupVersionKind]*watches{}, running: &sync.WaitGroup{}, remotes: map[string]*remote{},
		abridged: map[schema.GroupVersionKind]func(*kube.Object) *kube.Object{}, warnings: map[schema.GroupVersionKind][]string{},
	}
}

// For makes a cache for another identity. Wait on this cache also waits for that one's watches.
func (c *Cache) For(client *kube.Client, tenancy Tenancy) *Cache {
	other := New(client, c.log)
	other.running, other.Silence, other.Confirm, other.tenancy = c.running, c.Silence, c.Confirm, tenancy
	return other
}

// Client returns the client, for live reads. Writes to anything that may be cached must go through the cache.
func (c *Cache) Client() *kube.Client { return c.client }

// Share is that of the cache's tenant. It is zero for any other cache.
func (c *Cache) Share() capacity.Share { return c.tenancy.Share }

// Wait returns once every watch has ended, which they do when all readers and feeds are closed.
func (c *Cache) Wait() { c.running.Wait() }

// Patch sends a patch, and shows the result to every reader before it returns.
func (c *Cache) Patch(ctx context.Context, patch kube.Patch) (*kube.Object, error) {
	written, err := c.client.Patch(ctx, patch)
	if err != nil {
		return nil, err
	}
	if !patch.DryRun {
		c.eachStore(patch.Resource, written.Key, func(s *store) { s.written(written) })
	}
	return written, nil
}

// Delete deletes this version of an object, and shows the result to every reader before it returns.
func (c *Cache) Delete(ctx context.Context, resource kube.Resource, target *kube.Object) error {
	left, err := c.client.Delete(ctx, resource, target)
	if err != nil {
		return err
	}
	c.eachStore(resource, target.Key, func(s *store) {
		if left != nil {
			s.written(left)
		} else {
			s.deleted(target)
		}
	})
	return nil
}

// Scale sets an object's replicas, and shows the result to every reader before it returns. The server replies with only
// a Scale, so the object is read again. Otherwise a step that waits for readiness could see the old object.
func (c *Cache) Scale(ctx context.Context, resource kube.Resource, target *kube.Object, version, manager string, replicas int64) (*kube.Object, error) {
	if err := c.client.SetScale(ctx, resource, target, version, manager, replicas); err != nil {
		return nil, err
	}
	return c.Refresh(ctx, resource, target.Key)
}

// Refresh reads the live object and, if there is one, shows it to every reader before it returns.
func (c *Cache) Refresh(ctx context.Context, resource kube.Resource, key kube.Key) (*kube.Object, error) {
	live, err := c.client.Get(ctx, resource, key)
	if live != nil {
		c.eachStore(resource, live.Key, func(s *store) { s.written(live) })
	}
	return live, err
}

// eachStore visits the stores that could hold an object with this key, whatever its labels.
func (c *Cache) eachStore(resource kube.Resource, key kube.Key, visit func(*store)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kind := c.kinds[resource.GroupVersionKind]; kind != nil {
		for _, w := range kind.covering(key) {
			visit(&w.store)
			w.reweigh()
		}
	}
}

// noteConnection reports an outage once, however many watches meet it.
func (c *Cache) noteConnection(err error) {
	switch {
	case err != nil && !c.unreachable:
		c.log.Warn("lost the API server; retrying", "error", err)
	case err == nil && c.unreachable:
		c.log.Info("the API server is back")
	}
	c.unreachable = err != nil
}
