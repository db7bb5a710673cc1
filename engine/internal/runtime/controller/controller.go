// Package controller runs workflows. Each has its own queue and workers, so none can hold up another.
//
// Watches, timers and answers put a subject's key in the queue. A worker hands the key to the visitor, which finds out
// whether it is still a subject. If so the ticker and the reconciler run its tasks, and if not the leaver cleans up
// after it. Each run of a task asks package taskstate whether to begin, and what follows from its end. One further key
// is the housekeeper's, which starts the workflow and does what concerns all its subjects.
package controller

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/lease"
	"flowd.dev/flowd/engine/internal/runtime/metrics"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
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
	// Pool, if set, is the memory and the cores that the workflows share.
	Pool *capacity.Pool
	// MayBeginAfresh, if set, is asked before a workflow that has no state does anything.
	MayBeginAfresh func(context.Context, *program.Program) error
	// Deaf means that the process takes no deliveries, which a workflow with a webhook then reports.
	Deaf bool
	// WrapRemote, if set, may change the configuration of each other cluster.
	WrapRemote func(*rest.Config)
	// WatchSilence, if set, is the cache's Silence. It is for tests.
	WatchSilence time.Duration
	// HungAfter, if set, is how long Settled waits for an outside call whose server does not say that it hangs.
	HungAfter time.Duration
}

func (o Options) LogFor(id mark.Workflow) *slog.Logger {
	if id.Namespace == o.StateNamespace {
		return o.Log.With("workflow", id.Name)
	}
	return o.Log.With("workflow", id.String())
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
	// Retiring means that the workflow is going, and runs only each finally that it owes.
	Retiring bool
	// Delivery, if set, is what each webhook gets in a preview.
	Delivery *progress.Delivery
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
	// aborted ends when stops no longer wait for outside calls.
	aborted context.Context
	abort   context.CancelFunc

	mu        sync.Mutex
	workflows map[*Running]bool
}

func New(options Options) *Controller {
	own := cache.New(options.Client, options.Log)
	own.Silence = options.WatchSilence
	c := &Controller{options: options, own: own, workflows: map[*Running]bool{}}
	c.aborted, c.abort = context.WithCancel(context.Background())
	return c
}

// Cache is that of flowd's own identity.
func (c *Controller) Cache() *cache.Cache { return c.own }

// Start begins to run an assignment. Any earlier one for the same subjects must have been stopped.
func (c *Controller) Start(a Assignment) (*Running, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	objects, err := c.cacheOf(a)
	if err != nil {
		return nil, err
	}
	w := c.startWorkflow(a, objects)
	c.workflows[w] = true
	return w, nil
}

// inheritanceOf returns the subjects of a workflow that its stopped assignments still have. The caller holds the lock.
func (c *Controller) inheritanceOf(id mark.Workflow) inheritance {
	subjects := inheritance{}
	for w := range c.workflows {
		if mark.WorkflowOf(w.runner.program) == id && w.debts.isStopping() {
			for _, key := range w.debts.keys() {
				subjects[key] = &heirloom{from: &w.debts}
			}
		}
	}
	return subjects
}

// CutCalls has every stop from now on cut outside calls off, as the end of the process would. It is for tests.
func (c *Controller) CutCalls() { c.abort() }

// running returns the workflows by name.
func (c *Controller) running() []*Running {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Keys(c.workflows), func(a, b *Running) int {
		return cmp.Compare(a.runner.program.FullName(), b.runner.program.FullName())
	})
}

// Stop stops every workflow, and returns once nothing is left running. Other users of Cache must have closed.
func (c *Controller) Stop() {
	var stopping sync.WaitGroup
	for _, w := range c.running() {
		stopping.Go(func() { <-w.Stop() })
	}
	stopping.Wait()
	c.own.Wait()
}

// Settled reports whether the engine has seen all that the server holds and has nothing left to do about it,
// apart from timers. It is for tests.
func (c *Controller) Settled(ctx context.Context) bool {
	before, idle := c.progress()
	if !idle || !c.caughtUp(ctx) {
		return false
	}
	if after, idle := c.progress(); !idle || before != after || c.endDelays() {
		return false
	}
	// A delay that ended by itself meanwhile has queued its run.
	after, idle := c.progress()
	return idle && before == after
}

func (c *Controller) caughtUp(ctx context.Context) bool {
	caches := []*cache.Cache{c.own}
	for _, w := range c.running() {
		if !slices.Contains(caches, w.wiring.cache) {
			caches = append(caches, w.wiring.cache)
		}
	}
	return !slices.ContainsFunc(caches, func(objects *cache.Cache) bool { return !objects.CaughtUp(ctx) })
}

// endDelays spares a test the wait of a debounce, once there is no change left to come.
func (c *Controller) endDelays() (found bool) {
	for _, w := range c.running() {
		found = w.debouncer.endAll() || found
	}
	return found
}

func (c *Controller) progress() (runs uint64, idle bool) {
	idle = true
	for _, w := range c.running() {
		// A call queues its run before it ends, so they are looked at in this order.
		calling := w.wiring.calls.Busy(c.options.HungAfter)
		its, isIdle := w.wiring.queue.Progress()
		runs, idle = runs+its, idle && isIdle && !calling
	}
	return runs, idle
}

// A Clock gives workflows their time. Callbacks only queue a run.
type Clock interface {
	Now() time.Time
	// At calls do when Now reaches t, at once if it has.
	At(t time.Time, do func()) (cancel func())
	// Retry calls do after a back-off. It is apart from At so that a test's clock can stand still and errors yet pass.
	Retry(backoff time.Duration, do func()) (cancel func())
}

// SystemClock is the real time.
type SystemClock struct{}

func (SystemClock) Now() time.Time { return time.Now().UTC() }

func (c SystemClock) At(t time.Time, do func()) func() { return c.Retry(time.Until(t), do) }

func (SystemClock) Retry(backoff time.Duration, do func()) func() {
	timer := time.AfterFunc(backoff, do)
	return func() { timer.Stop() }
}
