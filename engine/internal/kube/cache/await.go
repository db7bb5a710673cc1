package cache

import (
	"context"
	"errors"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
)

// AwaitWatches returns once every watch has loaded or failed, and has told its readers.
func (c *Cache) AwaitWatches(ctx context.Context) {
	for ctx.Err() == nil && c.await(ctx, func(w *watch) bool { return errors.Is(w.err, outcome.ErrSyncing) }) {
	}
}

// RetryWatches has each watch that has failed try again now, and returns once it has.
func (c *Cache) RetryWatches(ctx context.Context) {
	c.await(ctx, func(w *watch) bool {
		if w.failed() {
			w.hurry()
		}
		return w.failed()
	})
}

// await waits for the next attempt of each watch that is picked, and reports whether any was.
func (c *Cache) await(ctx context.Context, pick func(*watch) bool) bool {
	attempts := c.attempts(pick)
	for _, attempted := range attempts {
		select {
		case <-attempted:
		case <-ctx.Done():
		}
	}
	return len(attempts) > 0
}

// attempts returns a channel for the next attempt of each picked watch, in other clusters too. A watch wakes its
// readers under the same lock, so one that is not picked has already woken them.
func (c *Cache) attempts(pick func(*watch) bool) (attempts []chan struct{}) {
	c.mu.Lock()
	for _, kind := range c.kinds {
		for _, w := range kind.all() {
			if pick(w) {
				attempts = append(attempts, w.attempted)
			}
		}
	}
	remotes := slices.Collect(maps.Values(c.remotes))
	c.mu.Unlock()
	for _, r := range remotes {
		attempts = append(attempts, r.cache.attempts(pick)...)
	}
	return attempts
}
