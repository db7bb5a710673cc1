package controller

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/lease"
	"flowd.dev/flowd/engine/internal/runtime/metrics"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// stopGrace is how long runs in progress get to end. Cutting one short is as safe as a crash, only less tidy.
const stopGrace = 5 * time.Second

// A workflow is an Assignment, running.
type workflow struct {
	id      mark.Workflow
	program *program.Program
	shard   shard.Shard
	// resource is the UID of the Workflow, and status object the object that the command line talks through.
	resource     string
	statusObject kube.Key
	// cache is that of the workflow's identity, and own flowd's.
	cache, own    *cache.Cache
	clock         Clock
	dial          dialer.Dialer
	log           *slog.Logger
	metrics       *metrics.Workflow
	changed       func(urgent bool)
	state         *statesecret.State
	progressStore *statesecret.ProgressStore
	cluster       *ownership.Workflow
	keeper        *hold.Keeper
	queue         *queue

	ctx    context.Context
	cancel context.CancelFunc

	// started is closed once the fields below it are set. Runs other than upkeep wait for it.
	started  chan struct{}
	triggers []*trigger
	// amnesiac means that no earlier state was found, so nothing is known of the triggers that ran before.
	amnesiac bool

	coalesced          eventBuffer
	upkeep             upkeep
	requests           rounds
	calls              slowcall.Pool
	summaries          summaries
	sweeping, outdated atomic.Bool
	// delays has the function that ends each *delay.
	delays sync.Map
}

// LogFor gives the log of a workflow.
func (o Options) LogFor(id mark.Workflow) *slog.Logger {
	if id.Namespace == o.StateNamespace {
		return o.Log.With("workflow", id.Name)
	}
	return o.Log.With("workflow", id.String())
}

func startWorkflow(a Assignment, objects, own *cache.Cache, options Options) *workflow {
	p := a.Program
	id := mark.WorkflowOf(p)
	w := &workflow{
		id: id, program: p, shard: a.Shard, resource: a.Resource, statusObject: statesecret.StatusObjectKey(options.StateNamespace, id, a.Resource != ""),
		cache: objects, own: own, clock: options.Clock, log: options.LogFor(id), metrics: a.Metrics, changed: a.Changed,
		state: statesecret.NewState(options.Client, options.StateNamespace, id), started: make(chan struct{}),
		summaries: summaries{byKey: map[kube.Key]summary{upkeepKey: {state: workflowstatus.Running}}},
	}
	if !a.Shard.Whole() {
		w.log = w.log.With("shard", a.Shard.String())
	}
	if w.changed == nil {
		w.changed = func(bool) {}
	}
	w.fence(a.Term, options.Dial)
	mine := func(key kube.Key) bool { return key == upkeepKey || a.Shard.Has(id, key) }
	w.progressStore = statesecret.NewProgressStore(w.state, mine)
	w.queue = &queue{
		work: w.work, create: w.newSubject, mine: mine, queued: a.Metrics.Queued, entries: map[kube.Key]*entry{}, manual: p.Preview != nil,
		allAnswered: func() { w.wake(upkeepKey) },
		allDecided: func() {
			if w.sweeping.Load() {
				w.wake(upkeepKey)
			}
		},
	}
	w.keeper = hold.New(hold.Options{
		Bounds: p.Brake, Attend: func() { w.wake(upkeepKey) }, Changed: func() { w.changed(false) },
		Owned: func() (map[schema.GroupKind]int, bool) {
			return w.cluster.Census(), a.Shard.Whole() && !w.state.Record().Elsewhere
		},
	})
	w.cluster = ownership.Open(ownership.Config{
		ID: id, Resource: a.Resource, Cache: objects, Own: own, State: w.state, Log: w.log, Now: w.clock.Now,
		Keeper: w.keeper, Shards: w.shards(), Preview: p.Preview != nil, HasTeardown: len(p.Teardown) > 0, Home: p.Home(),
		Feedback: p.Feedback.Present, Misreads: a.Misreads,
		OwnedChanged:  func(owner mark.Subject, arrived bool) { w.queue.add(owner.Key(), fromMark(owner, arrived)) },
		HealthChanged: func() { w.wake(upkeepKey) },
		Dial:          options.Dial, WrapRemote: options.WrapRemote, Blocking: w.queue.standAside,
	})
	w.wake(upkeepKey)
	return w
}

// fence lets no write or outside call begin once the term has run out.
func (w *workflow) fence(term *lease.Term, dial dialer.Dialer) {
	w.ctx, w.cancel = context.WithCancel(kube.WithGate(term.Context(), func(method string) error {
		err := term.Check()
		if err == nil {
			w.metrics.Wrote(method)
		}
		return err
	}))
	w.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := term.Check(); err != nil {
			return nil, err
		}
		return dial(ctx, network, address)
	}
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
