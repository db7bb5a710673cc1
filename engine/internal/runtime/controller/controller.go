// Package controller decides when runs happen and what follows from how they end. Each workflow has its own
// queue and workers, so none can hold up another; those of one identity share only its cache.
package controller

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/lease"
	"flowd.dev/flowd/engine/internal/runtime/metrics"
	"flowd.dev/flowd/engine/internal/store/shard"
)

// Options are required unless they say otherwise.
type Options struct {
	// Client is flowd's own.
	Client         *kube.Client
	StateNamespace string
	Clock          Clock
	Log            *slog.Logger
	Dial           dialer.Dialer
	// WrapRemote, if set, may change the configuration of each other cluster.
	WrapRemote func(*rest.Config)
	// WatchSilence, if set, is the cache's Silence. It is for tests.
	WatchSilence time.Duration
}

// An Assignment is one shard of one version of a workflow. Only Program is required.
type Assignment struct {
	Program *program.Program
	Shard   shard.Shard
	// Term is the Lease that it runs under.
	Term *lease.Term
	// Resource is the UID of the Workflow resource, and empty for a file.
	Resource string
	Metrics  *metrics.Workflow
	// Misreads reports whether the program chooses objects by a field that the cluster's schemas no longer have.
	Misreads func() bool
	// Changed is told when Report or, urgently, Outdated has something new to say. It must not block.
	Changed func(urgent bool)
}

// A Controller runs workflows. It is safe for concurrent use.
type Controller struct {
	options Options
	// own is the cache of flowd's own identity.
	own *cache.Cache

	mu         sync.Mutex
	workflows  map[*Running]*workflow
	identities map[string]*identity
}

// New makes a controller with no workflows.
func New(options Options) *Controller {
	own := cache.New(options.Client, options.Log)
	own.Silence = options.WatchSilence
	return &Controller{options: options, own: own, workflows: map[*Running]*workflow{}, identities: map[string]*identity{}}
}

// Cache is that of flowd's own identity.
func (c *Controller) Cache() *cache.Cache { return c.own }

// Running is an Assignment that has been started.
type Running struct {
	controller *Controller
	workflow   *workflow
}

// Start begins to run an assignment. Any earlier one for the same subjects must have been stopped.
func (c *Controller) Start(a Assignment) (*Running, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	objects, err := c.assume(userOf(a.Program))
	if err != nil {
		return nil, err
	}
	r := &Running{c, startWorkflow(a, objects, c.own, c.options)}
	c.workflows[r] = r.workflow
	return r, nil
}

// Stop lets the runs in progress end, within a few seconds. It leaves objects and finalizers as they are.
func (r *Running) Stop() {
	r.workflow.stop()
	c := r.controller
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.workflows, r)
	c.shed(userOf(r.workflow.program))
}

// Stop stops every workflow, and returns once nothing is left running. Other users of Cache must have closed.
func (c *Controller) Stop() {
	c.mu.Lock()
	all := slices.Collect(maps.Keys(c.workflows))
	c.mu.Unlock()
	var stopping sync.WaitGroup
	for _, r := range all {
		stopping.Go(r.Stop)
	}
	stopping.Wait()
	c.own.Wait()
}

// Settled reports whether the engine has seen all that the server holds and has nothing left to do about it,
// apart from timers. It is for tests.
func (c *Controller) Settled(ctx context.Context) bool {
	before, idle := c.progress()
	if !idle || slices.ContainsFunc(c.caches(), func(objects *cache.Cache) bool { return !objects.CaughtUp(ctx) }) {
		return false
	}
	if after, idle := c.progress(); !idle || before != after || c.endDelays() {
		return false
	}
	// A delay that ended by itself meanwhile has queued its run.
	after, idle := c.progress()
	return idle && before == after
}

// endDelays spares a test the wait of a debounce, once there is no change left to come.
func (c *Controller) endDelays() (found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.workflows {
		found = w.endDelays() || found
	}
	return found
}

func (c *Controller) progress() (runs uint64, idle bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle = true
	for _, w := range c.workflows {
		// A call queues its run before it ends, so they are looked at in this order.
		calling := w.calls.Busy()
		its, isIdle := w.queue.progress()
		runs, idle = runs+its, idle && isIdle && !calling
	}
	return runs, idle
}
