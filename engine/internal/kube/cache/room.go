package cache

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
)

const (
	// watchBytes is for a watch's goroutines and buffers, and questionBytes for one subscription.
	watchBytes    = 64 << 10
	questionBytes = 300
	// pagesInRoom is how many of the largest pages would fill the room of all tenants.
	pagesInRoom = 16
	// crowdedPause is the time between the attempts of a watch that does not fit. Each may list much in vain.
	crowdedPause = time.Minute
)

// A footprint is the memory that a watch takes, and its holding of that much.
type footprint struct {
	holding *capacity.Holding
	// objects and bytes are of the store. loading is the weight of a list that has yet to replace it.
	objects, bytes, loading int64
	questions               int64
	// bytesEach is what all the feeds keep for one object.
	bytesEach int64
}

func (f *footprint) total() int64 {
	return watchBytes + f.bytes + f.objects*f.bytesEach + f.loading + f.questions*questionBytes
}

func (f *footprint) add(o *kube.Object, sign int64) {
	if o != nil {
		f.objects, f.bytes = f.objects+sign, f.bytes+sign*o.Bytes()
	}
}

func noRoom(what string, cause error) error {
	return &outcome.Error{Kind: outcome.Retry, Reason: "NoRoom", Err: fmt.Errorf("watch %s: %w", what, cause)}
}

// hold gives the watch a new holding, which may be evicted.
func (w *watch) hold() {
	var holding *capacity.Holding
	holding = w.cache.tenancy.Share.Hold(func(cause error) {
		w.cache.mu.Lock()
		defer w.cache.mu.Unlock()
		if !w.retired && w.size.holding == holding {
			w.overflow(cause)
		}
	})
	w.size.holding = holding
	_ = holding.Resize(watchBytes) // If even this does not fit, the watch fails when it lists.
}

// roomForWatch keeps a reader from starting watches without end.
func (c *Cache) roomForWatch(kind string) error {
	trial := c.tenancy.Share.Hold(func(error) {})
	if err := trial.Resize(watchBytes); err != nil {
		return noRoom(kind, err)
	}
	_ = trial.Resize(0)
	return nil
}

// reweigh follows each change of the footprint, and fails the watch if that no longer fits.
func (w *watch) reweigh() {
	if w.retired {
		return
	}
	if err := w.size.holding.Resize(w.size.total()); err != nil && !errors.Is(w.err, capacity.ErrNoRoom) {
		w.overflow(err)
	}
}

// load is reweigh for a list that is arriving. It fails even a watch that has failed so before.
func (w *watch) load(bytes int64) {
	w.size.loading = bytes
	if err := w.size.holding.Resize(w.size.total()); err != nil {
		w.overflow(err)
	}
}

// overflow fails the watch and frees its objects. Nobody is told that they are gone, since they are not.
func (w *watch) overflow(cause error) {
	if w.link != nil {
		w.link.cancel()
	}
	err := noRoom(w.kind.Kind, cause)
	if len(w.feeds) > 0 && w.size.objects > 0 {
		// The feeds' users hold the objects too, and can let go of them only by starting anew.
		w.cache.drops.Add(1)
		w.report(err)
		w.retire()
		return
	}
	_ = w.size.holding.Resize(0)
	w.store = store{selector: w.store.selector, changed: w.changed}
	w.size.objects, w.size.bytes, w.size.loading = 0, 0, 0
	w.hold()
	w.report(err)
}

// Drops counts the watches that were ended for good, for lack of room, while feeds followed them. Those feeds have failed
// and must be closed, with all that was built on them. It may be called from a callback.
func (c *Cache) Drops() int64 { return c.drops.Load() }

// page reads one page of a list. For a tenant or an abridged kind it keeps that small, and tells arriving how much memory it has taken.
func (w *watch) page(ctx context.Context, resource kube.Resource, s scope, options metav1.ListOptions, arriving func(bytes int64)) (kube.Page, error) {
	if w.cache.tenancy.Share == (capacity.Share{}) && w.store.shorten == nil {
		return w.cache.client.List(ctx, resource, s.namespace, s.narrow(options))
	}
	return w.pager.Page(ctx, w.cache.client, resource, s.namespace, s.narrow(options), func(bytes int64) { arriving(kube.ReplyCopies * bytes) })
}
