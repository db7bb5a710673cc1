package controller

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/internal/cache"
	"flowd.dev/flowd/engine/internal/cluster"
	"flowd.dev/flowd/engine/internal/egress"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/mark"
	"flowd.dev/flowd/engine/internal/outside"
	"flowd.dev/flowd/engine/internal/program"
	"flowd.dev/flowd/engine/internal/state"
)

// stopGrace is how long runs in progress get to end. Cutting one short is as safe as a crash, only less tidy.
const stopGrace = 5 * time.Second

// A workflow is one version of a program, running.
type workflow struct {
	program *program.Program
	cache   *cache.Cache
	clock   Clock
	dial    egress.Dialer
	log     *slog.Logger
	ledger  *state.Ledger
	shelf   *state.Shelf
	cluster *cluster.Workflow
	queue   *queue

	ctx    context.Context
	cancel context.CancelFunc

	// started is closed once the fields below it are set. Runs other than upkeep wait for it.
	started  chan struct{}
	triggers []*trigger
	// amnesiac means that no earlier state was found, so nothing is known of the triggers that ran before.
	amnesiac bool

	coalesced eventBuffer
	upkeep    upkeep
	requests  rounds
	calls     outside.Pool
	sweeping  atomic.Bool
	// holds has the function that ends each *hold.
	holds sync.Map
}

func startWorkflow(p *program.Program, objects *cache.Cache, options Options) *workflow {
	id := mark.Workflow{Namespace: p.Namespace, Name: p.Name}
	name := p.ID()
	if p.Namespace == options.StateNamespace {
		name = p.Name
	}
	w := &workflow{
		program: p, cache: objects, clock: options.Clock, dial: options.Dial, log: options.Log.With("workflow", name),
		ledger: state.NewLedger(options.Client, options.StateNamespace, id), started: make(chan struct{}),
	}
	w.shelf = state.NewShelf(w.ledger)
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.queue = &queue{work: w.work, create: w.newSubject, entries: map[kube.Key]*entry{}, manual: p.Preview != nil, allDecided: func() {
		if w.sweeping.Load() {
			w.wake(upkeepKey)
		}
	}}
	w.cluster = cluster.Open(cluster.Config{
		ID: id, Cache: objects, Ledger: w.ledger, Log: w.log, Now: w.clock.Now,
		HasTeardown: len(p.Teardown) > 0, Home: homeNamespaces(p.Watches),
		OwnedChanged:  func(owner mark.Subject) { w.queue.add(owner.Key(), fromMark(owner)) },
		HealthChanged: func() { w.wake(upkeepKey) },
		Dial:          w.dial, WrapRemote: options.WrapRemote, Blocking: w.queue.standAside,
	})
	w.wake(upkeepKey)
	return w
}

func homeNamespaces(watches []program.Watch) []string {
	var home []string
	for _, watch := range watches {
		if watch.Namespace == "" {
			return nil
		}
		home = append(home, watch.Namespace)
	}
	return home
}

func (w *workflow) stop() {
	impatience := time.AfterFunc(stopGrace, w.cancel)
	defer impatience.Stop()
	w.queue.stop()
	w.cancel()
	w.calls.Wait()
	for _, t := range w.triggers {
		t.feed.Close()
	}
	w.cluster.Close()
}

func (w *workflow) wake(key kube.Key) { w.queue.add(key, news{woken: true}) }
