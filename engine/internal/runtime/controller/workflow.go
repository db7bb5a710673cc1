package controller

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/lease"
	"flowd.dev/flowd/engine/internal/runtime/outside"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/runtime/warning"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// stopGrace is how long runs in progress get to end. Cutting one short is as safe as a crash, only less tidy.
// Outside calls hold no run, and get as long as they need.
const stopGrace = 5 * time.Second

// Running is an Assignment that has been started. It puts together the parts that run one workflow.
type Running struct {
	controller *Controller
	user       string
	shards     int
	runner     runner
	log        *slog.Logger
	// cancel cuts the runs short. The end of lasting does that too, and also ends the wait for outside calls.
	cancel, end context.CancelFunc
	lasting     context.Context
	debts       debts
	stopped     func() <-chan struct{}
	wiring      wiring
	start       startup
	state       *statesecret.State
	keeper      *hold.Keeper
	account     accountCheck
	debouncer   debouncer
	summaries   summaries
	progress    *statesecret.ProgressStore
	inbox       *inboxKeeper
	// drops is the cache's count at the start.
	drops int64
	// retirer is nil unless the assignment is Retiring.
	retirer *retirer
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
		controller: c, user: userOf(p), log: log, debts: debts{owed: map[kube.Key][]func(){}}, runner: runner{program: p, clock: options.Clock, metrics: a.Metrics, share: c.shareOf(a)},
		drops: objects.Drops(), wiring: wiring{cache: objects}, start: startup{done: make(chan struct{})},
		state:     statesecret.NewState(options.Client, options.StateNamespace, id),
		account:   accountCheck{program: p, stateNamespace: options.StateNamespace, resource: a.Resource, changed: a.Changed},
		debouncer: debouncer{clock: options.Clock},
		summaries: summaries{byKey: map[kube.Key]summary{workqueue.Housekeeping: {state: workflowstatus.Running}}},
	}
	w.runner.retiring, w.shards = a.Retiring, a.Shard.Total()
	w.runner.debts, w.stopped = &w.debts, sync.OnceValue(w.stop)
	w.runner.outside = interpreter.Outside{Cache: slowcall.NewCache(options.Clock.Now), Token: tokensOf(p, objects.Client())}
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
	w.runner.warnings = warning.NewLedger(objects, log, lo.Map(p.Watches, func(watch program.Watch, _ int) schema.GroupVersionKind {
		return schema.FromAPIVersionAndKind(watch.APIVersion, watch.Kind)
	}))
	w.runner.objects = ownership.Open(ownership.Config{
		ID: id, Resource: a.Resource, Cache: objects, Own: c.own, State: w.state, Log: log, Now: options.Clock.Now,
		Keeper: w.keeper, Shards: a.Shard.Total(), Preview: p.Preview != nil, HasTeardown: len(p.Teardown) > 0,
		API: lo.FromPtr(p.API).CRD, Home: p.Home(), Feedback: p.Feedback.Present, Misreads: a.Misreads, HealthChanged: w.healthChanged,
		Dial: options.Dial, WrapRemote: options.WrapRemote, Blocking: queue.StandAside, Warnings: w.runner.warnings,
		Office: &outside.Office{Now: options.Clock.Now, After: options.Clock.Retry, Wake: queue.Wake},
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
	w.progress = statesecret.NewProgressStore(state, func(key kube.Key) bool { return a.Shard.Has(id, key) }).Within(w.runner.share)
	requests := &tickRequests{queue: queue, shard: a.Shard, own: own}
	w.inbox = &inboxKeeper{
		mailbox: &mailbox{queue: queue}, start: start, state: state, shard: a.Shard, own: own, log: log,
		resource: a.Resource, previewed: a.Delivery, deaf: w.controller.options.Deaf,
	}
	catchUp := func(ctx context.Context, c brake.Change) error {
		if p.Preview != nil {
			return nil
		}
		return objects.CatchUp(ctx, schema.FromAPIVersionAndKind(c.APIVersion, c.Kind), c.Namespace, c.Name, a.Shard.Whole())
	}
	if a.Retiring {
		w.retirer = &retirer{
			start: start, state: state, account: &w.account, leaver: leaver{start, own},
			client: objects.Client(), own: own, changed: a.Changed,
		}
	}
	return visitor{
		retirer: w.retirer,
		runner:  &w.runner, start: start, keeper: w.keeper, changed: a.Changed,
		drainCtx: w.lasting, inheritance: w.controller.inheritanceOf(id),
		requests: requests, mailbox: w.inbox.mailbox, debouncer: &w.debouncer, summaries: &w.summaries,
		memory: memoryCheck{own}, reconciler: reconciler{start}, ticker: ticker{state},
		departures: departures{objects.Client(), state, a.Shard, start, leaver{start, own}},
		progress: subjectProgress{
			ctx: w.runner.ctx, program: p, start: start, log: log, finalizes: w.runner.objects.Finalizes,
			store: w.progress,
		},
		housekeeper: &housekeeper{
			start: start, state: state, shard: a.Shard, own: own, log: log, follow: w.followTriggers,
			mayBeginAfresh: w.controller.options.MayBeginAfresh, inbox: w.inbox,
			statusObject: statesecret.StatusObjectKey(state.Key().Namespace, id, a.Resource != ""),
			account:      &w.account, requests: requests, namespaces: namespaceFreer{own: own, state: state, shard: a.Shard, wake: w.wakeForbidden},
			sweeper: sweeper{start: start, state: state, shard: a.Shard, client: objects.Client(), queue: queue, keeper: w.keeper},
			brakes: brakeKeeper{changed: a.Changed, counter: hold.Counter{
				Keeper: w.keeper, State: state, Runs: queue, Vetting: &queue.Vetting,
				Shard: a.Shard, Digest: p.Digest, CatchUp: catchUp,
			}},
		},
	}
}

func (w *Running) wakeHousekeeping() { w.wiring.queue.Wake(workqueue.Housekeeping) }

// wakeForbidden queues the subjects in a namespace that the workflow has lost the right to watch.
func (w *Running) wakeForbidden(namespace string, reader *cache.Reader) {
	for _, key := range w.start.triggers.ForbiddenIn(namespace, reader) {
		w.wiring.queue.Add(key, workqueue.News{})
	}
}

// healthChanged is called when one of the workflow's feeds starts or stops working.
func (w *Running) healthChanged() {
	if w.wakeHousekeeping(); w.Outdated() {
		w.account.changed(true)
	}
}

// followTriggers starts the watches of the triggers, whose changes queue subjects.
func (w *Running) followTriggers() {
	p, objects, queue := w.runner.program, w.runner.objects, w.wiring.queue
	w.start.triggers.Follow(w.wiring.cache, p, trigger.Handler{
		Health: w.healthChanged, Coalesced: func() { queue.Add(noSubject, workqueue.News{}) },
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
	w.lasting, w.end = context.WithCancel(kube.WithGate(term.Context(), func(method string) error {
		err := term.Check()
		if err == nil {
			w.runner.metrics.Wrote(method)
		}
		return err
	}))
	w.runner.ctx, w.cancel = context.WithCancel(w.lasting)
	w.runner.outside.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := term.Check(); err != nil {
			return nil, err
		}
		return dial(ctx, network, address)
	}
}

// Outdated reports whether the assignment must be stopped and started anew, because its ServiceAccount was deleted,
// or to let go of objects for which there is no room.
func (w *Running) Outdated() bool { return w.account.lost.Load() || w.wiring.cache.Drops() != w.drops }

// Retired reports whether an assignment that is Retiring owes nothing more.
func (w *Running) Retired() bool { return w.retirer.done.Load() }

// Stop lets the runs in progress end, within a few seconds, after which the workflow may be started again. It leaves
// objects and finalizers as they are. A subject that awaits the answer to a request is kept, as one of the
// debts. The result is closed when none is left, and until then no other process may have the shard.
func (w *Running) Stop() (done <-chan struct{}) { return w.stopped() }

func (w *Running) stop() <-chan struct{} {
	impatience := time.AfterFunc(stopGrace, w.cancel)
	owed, paid := w.debts.stop()
	impatience.Stop()
	done := make(chan struct{})
	finish := func() {
		defer close(done)
		select {
		case <-paid:
		case <-w.lasting.Done():
		case <-w.controller.aborted.Done():
		}
		w.close()
	}
	if len(owed) == 0 {
		finish()
		return done
	}
	w.log.Info("waiting for the answers to requests in flight", "subjects", len(owed))
	for _, key := range owed {
		w.wiring.queue.Add(key, workqueue.News{})
	}
	go func() {
		finish()
		w.account.changed(true)
	}()
	return done
}

func (w *Running) close() {
	w.end()
	w.wiring.queue.Stop()
	for _, key := range w.debts.keys() {
		w.debts.note(key, false)
	}
	w.wiring.calls.Wait()
	w.start.triggers.Close()
	w.runner.objects.Close()
	w.progress.Close()
	w.inbox.close()

	w.controller.mu.Lock()
	defer w.controller.mu.Unlock()
	delete(w.controller.workflows, w)
}
