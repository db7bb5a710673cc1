package controller

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/lease"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// stopGrace is how long runs in progress get to end. Cutting one short is as safe as a crash, only less tidy.
const stopGrace = 5 * time.Second

// Running is an Assignment that has been started. It puts together the parts that run one workflow.
type Running struct {
	controller *Controller
	user       string
	runner     runner
	cancel     context.CancelFunc
	wiring     wiring
	start      startup
	state      *statesecret.State
	keeper     *hold.Keeper
	account    accountCheck
	debouncer  debouncer
	summaries  summaries
}

// startWorkflow is given the cache of the workflow's identity.
func (c *Controller) startWorkflow(a Assignment, objects *cache.Cache) *Running {
	p, id, options := a.Program, mark.WorkflowOf(a.Program), c.options
	log := options.LogFor(id)
	if !a.Shard.Whole() {
		log = log.With("shard", a.Shard.String())
	}
	if a.Changed == nil {
		a.Changed = func(bool) {}
	}
	w := &Running{
		controller: c, user: userOf(p), runner: runner{program: p, clock: options.Clock, metrics: a.Metrics},
		wiring: wiring{cache: objects}, start: startup{done: make(chan struct{})},
		state:     statesecret.NewState(options.Client, options.StateNamespace, id),
		account:   accountCheck{program: p, stateNamespace: options.StateNamespace, resource: a.Resource, changed: a.Changed},
		debouncer: debouncer{clock: options.Clock},
		summaries: summaries{byKey: map[kube.Key]summary{workqueue.Housekeeping: {state: workflowstatus.Running}}},
	}
	w.fence(a.Term, options.Dial)
	var visitor visitor
	queue := workqueue.New(workqueue.Options[*subject]{
		Create: w.wiring.newSubject, Close: (*subject).close, Visit: visitor.visit, Queued: a.Metrics.Queued,
		Mine: func(key kube.Key) bool { return a.Shard.Has(id, key) }, Manual: p.Preview != nil,
	})
	w.wiring.queue = queue
	w.keeper = hold.New(hold.Options{
		Bounds: p.Brake, Attend: w.wakeHousekeeping, Changed: func() { a.Changed(false) },
		Owned: func() (map[schema.GroupKind]int, bool) {
			return w.runner.objects.Census(), a.Shard.Whole() && !w.state.Record().Elsewhere
		},
	})
	w.runner.objects = ownership.Open(ownership.Config{
		ID: id, Resource: a.Resource, Cache: objects, Own: c.own, State: w.state, Log: log, Now: options.Clock.Now,
		Keeper: w.keeper, Shards: a.Shard.Total(), Preview: p.Preview != nil, HasTeardown: len(p.Teardown) > 0,
		Home: p.Home(), Feedback: p.Feedback.Present, Misreads: a.Misreads, HealthChanged: w.wakeHousekeeping,
		Dial: options.Dial, WrapRemote: options.WrapRemote, Blocking: queue.StandAside,
		OwnedChanged: func(owner mark.Subject, arrived bool) {
			queue.Add(owner.Key(), workqueue.News{Woken: true, Arrived: arrived, APIVersion: owner.APIVersion})
		},
	})
	visitor = w.newVisitor(a, log)
	w.wakeHousekeeping()
	return w
}

func (w *Running) newVisitor(a Assignment, log *slog.Logger) visitor {
	p, id, start, state := a.Program, mark.WorkflowOf(a.Program), &w.start, w.state
	own, objects, queue := w.controller.own, w.wiring.cache, w.wiring.queue
	requests := &tickRequests{queue: queue, shard: a.Shard, own: own}
	catchUp := func(ctx context.Context, c brake.Change) error {
		if p.Preview != nil {
			return nil
		}
		return objects.CatchUp(ctx, schema.FromAPIVersionAndKind(c.APIVersion, c.Kind), c.Namespace, c.Name, a.Shard.Whole())
	}
	return visitor{
		runner: &w.runner, start: start, keeper: w.keeper, changed: a.Changed,
		requests: requests, debouncer: &w.debouncer, summaries: &w.summaries,
		memory: memoryCheck{own}, reconciler: reconciler{start}, ticker: ticker{state},
		departures: departures{objects.Client(), state, start, leaver{start, own}},
		progress: subjectProgress{
			ctx: w.runner.ctx, program: p, start: start, log: log, finalizes: w.runner.objects.Finalizes,
			store: statesecret.NewProgressStore(state, func(key kube.Key) bool { return a.Shard.Has(id, key) }),
		},
		housekeeper: &housekeeper{
			start: start, state: state, shard: a.Shard, own: own, log: log, follow: w.followTriggers,
			statusObject: statesecret.StatusObjectKey(state.Key().Namespace, id, a.Resource != ""),
			account:      &w.account, requests: requests, namespaces: namespaceFreer{own: own, state: state, shard: a.Shard},
			sweeper: sweeper{start: start, state: state, shard: a.Shard, client: objects.Client(), queue: queue},
			brakes: brakeKeeper{changed: a.Changed, counter: hold.Counter{
				Keeper: w.keeper, State: state, Runs: queue, Vetting: &queue.Vetting,
				Shard: a.Shard, Digest: p.Digest, CatchUp: catchUp,
			}},
		},
	}
}

func (w *Running) wakeHousekeeping() { w.wiring.queue.Wake(workqueue.Housekeeping) }

// followTriggers starts the watches of the triggers, whose changes queue subjects.
func (w *Running) followTriggers() {
	p, objects, queue := w.runner.program, w.runner.objects, w.wiring.queue
	w.start.triggers.Follow(w.wiring.cache, p, trigger.Handler{
		Health: w.wakeHousekeeping, Coalesced: func() { queue.Add(noSubject, workqueue.News{}) },
		Subject: func(before, after *kube.Object) {
			o, why := cmp.Or(after, before), workqueue.News{Finalized: objects.Finalizes(before) || objects.Finalizes(after)}
			// The garbage collector may have removed this finalizer by the time that a worker looks.
			if o.Terminating() && slices.Contains(o.Finalizers(), metav1.FinalizerOrphanDependents) {
				why.Orphaning = o.UID
			}
			queue.Add(o.Key, why)
		},
	})
	if !p.HasSubjects() || p.Coalesces() {
		queue.Wake(noSubject)
	}
}

// fence lets no write or outside call begin once the term has run out.
func (w *Running) fence(term *lease.Term, dial dialer.Dialer) {
	w.runner.ctx, w.cancel = context.WithCancel(kube.WithGate(term.Context(), func(method string) error {
		err := term.Check()
		if err == nil {
			w.runner.metrics.Wrote(method)
		}
		return err
	}))
	w.runner.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := term.Check(); err != nil {
			return nil, err
		}
		return dial(ctx, network, address)
	}
}

// Outdated reports whether the assignment must be stopped and started anew, because its ServiceAccount was deleted.
func (w *Running) Outdated() bool { return w.account.lost.Load() }

// Stop lets the runs in progress end, within a few seconds. It leaves objects and finalizers as they are.
func (w *Running) Stop() {
	impatience := time.AfterFunc(stopGrace, w.cancel)
	defer impatience.Stop()
	w.wiring.queue.Stop()
	w.cancel()
	w.wiring.calls.Wait()
	w.start.triggers.Close()
	w.runner.objects.Close()

	w.controller.mu.Lock()
	defer w.controller.mu.Unlock()
	delete(w.controller.workflows, w)
}
