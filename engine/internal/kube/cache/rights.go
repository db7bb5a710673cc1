package cache

import (
	"context"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
)

const (
	// trustedFor is how long a right is taken to last after the server has granted it. A server checks a watch only when
	// it opens. This is half of what the manual promises, since an authorizer is itself a little behind.
	trustedFor = 5 * time.Second
	// confirmPatience bounds the time for which a read holds its worker.
	confirmPatience = 10 * time.Second
)

func (c *Cache) now() time.Time {
	if c.tenancy.Now == nil {
		return time.Time{}
	}
	return c.tenancy.Now()
}

// trusted reports whether the watch may pass on what it has without asking again.
func (w *watch) trusted() bool {
	age := w.cache.now().Sub(w.granted)
	return age >= 0 && age < trustedFor
}

// confirmRead comes before an answer to a reader. That may be new to the tenant however long it has been cached.
// Another cluster may hang, and no worker must wait for it, so there only changes are confirmed.
func (w *watch) confirmRead() {
	if !w.cache.isRemote {
		w.confirm()
	}
}

// confirm makes sure that a working watch is still allowed, and else has it load anew, which gives the server's own
// refusal. It is called with the cache's lock, and lets go of that while it asks. Nothing asks while nothing happens.
func (w *watch) confirm() {
	if w.err != nil || w.trusted() {
		return
	}
	c := w.cache
	c.mu.Unlock()
	w.confirming.Lock()
	defer w.confirming.Unlock()
	c.mu.Lock()
	if w.err != nil || w.trusted() {
		return
	}
	link, asked := w.link, c.now()
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), confirmPatience)
	allowed, _ := c.client.MayWatch(ctx, link.resource, w.scope.namespace, w.scope.name) // No answer counts as no.
	cancel()
	c.mu.Lock()
	switch {
	case allowed:
		w.granted = asked
	case w.err == nil && !w.retired:
		w.link.cancel()
		w.report(outcome.ErrSyncing)
		w.hurry()
	}
}
