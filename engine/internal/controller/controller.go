// Package controller decides when runs happen and what follows from how they end. Each workflow has its own
// queue and workers, so none can hold up another; they share only the cache.
package controller

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/cache"
	"flowd.dev/flowd/engine/internal/egress"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/program"
)

// hungAfter is how long Settled waits for an outside call before it takes it for one that hangs.
const hungAfter = 3 * time.Second

// Options are required unless they say otherwise.
type Options struct {
	Client         *kube.Client
	StateNamespace string
	Clock          Clock
	Log            *slog.Logger
	Dial           egress.Dialer
	// WrapRemote, if set, may change the configuration of each other cluster.
	WrapRemote func(*rest.Config)
}

// A Controller runs a set of workflows. It is safe for concurrent use.
type Controller struct {
	options Options
	cache   *cache.Cache

	mu        sync.Mutex
	workflows map[string]*workflow
}

// New makes a controller with no workflows.
func New(options Options) *Controller {
	return &Controller{options: options, cache: cache.New(options.Client, options.Log), workflows: map[string]*workflow{}}
}

// Set makes these the running workflows. One that has not changed is not disturbed.
// One that stops leaves its objects and finalizers as they are.
func (c *Controller) Set(programs []*program.Program) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wanted := map[string]*program.Program{}
	for _, p := range programs {
		wanted[p.ID()] = p
	}
	var stopping sync.WaitGroup
	for id, w := range c.workflows {
		next := wanted[id]
		switch {
		case next == nil && len(programs) > 0:
			w.log.Warn("stopped, as it is no longer in its file; flowd release frees its subjects")
		case next != nil && next.Digest == w.program.Digest:
			continue
		case next != nil:
			w.log.Info("reloading")
		}
		delete(c.workflows, id)
		stopping.Go(w.stop)
	}
	stopping.Wait()
	for _, p := range programs {
		if c.workflows[p.ID()] == nil {
			c.workflows[p.ID()] = startWorkflow(p, c.cache, c.options)
		}
	}
}

// Stop lets the runs in progress end, within a few seconds, and returns once nothing is left running.
func (c *Controller) Stop() {
	c.Set(nil)
	c.cache.Wait()
}

// Settled reports whether the engine has seen all that the server holds and has nothing left to do about it,
// apart from timers. It is for tests.
func (c *Controller) Settled(ctx context.Context) bool {
	before, idle := c.progress()
	if !idle || !c.cache.CaughtUp(ctx) {
		return false
	}
	if after, idle := c.progress(); !idle || before != after || c.endHolds() {
		return false
	}
	// A hold that ended by itself meanwhile has queued its run.
	after, idle := c.progress()
	return idle && before == after
}

// endHolds spares a test the wait of a debounce, once there is no change left to come.
func (c *Controller) endHolds() (found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.workflows {
		found = w.endHolds() || found
	}
	return found
}

func (c *Controller) progress() (runs uint64, idle bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle = true
	for _, w := range c.workflows {
		// A call queues its run before it ends, so they are looked at in this order.
		calling := w.calls.Busy(hungAfter)
		its, isIdle := w.queue.progress()
		runs, idle = runs+its, idle && isIdle && !calling
	}
	return runs, idle
}
