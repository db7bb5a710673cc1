// Package replica is one flowd process. It keeps the controller running what the files or the Workflow resources say,
// for the shards whose Leases it holds, and writes each workflow's status.
//
// An edit, a takeover and a deleted ServiceAccount are all handled alike: one assignment is stopped and another is
// started.
package replica

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/fieldcheck"
	"flowd.dev/flowd/engine/internal/runtime/lease"
	"flowd.dev/flowd/engine/internal/runtime/metrics"
	"flowd.dev/flowd/engine/internal/runtime/webhook"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/step"
)

type Options struct {
	controller.Options
	// Steps are those that Workflow resources may use.
	Steps []step.Definition
	// Shards is the number that replicas share through Leases. With zero this one takes no Lease, and runs everything.
	Shards int
	// Fields, if given, may have checked the first files already.
	Fields *fieldcheck.Checker
	// Metrics may be nil.
	Metrics *metrics.Metrics
}

// A Replica runs either files or resources. It is safe for concurrent use.
type Replica struct {
	options    Options
	controller *controller.Controller
	// elector is nil without Shards.
	elector *lease.Elector
	// ctx is for the replica's own requests, which need not finish when it stops.
	ctx    context.Context
	cancel context.CancelFunc

	// resources is nil unless they are being run.
	resources *resources
	// receiver is nil until it is asked for.
	receiver      atomic.Pointer[webhook.Receiver]
	startReceiver sync.Once

	mu      sync.Mutex
	members map[mark.Workflow]*member
	// crds are those in all the files.
	crds []map[string]any
	// syncs counts the syncs that members have begun, and busy the members that are in one.
	syncs, busy int
	stopped     bool
	// working counts the members' goroutines, and draining the terms that have yet to be let go.
	working, draining sync.WaitGroup
}

// New makes a replica that runs nothing yet.
func New(options Options) *Replica {
	options.Fields = cmp.Or(options.Fields, fieldcheck.New(options.Client))
	r := &Replica{options: options, controller: controller.New(options.Options), members: map[mark.Workflow]*member{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.cache().Confirm = options.Fields.Confirm
	options.Fields.OnChange(r.lookAgain)
	if options.Shards > 0 {
		started := make(chan struct{})
		defer close(started)
		r.elector = lease.Start(r.cache(), options.StateNamespace, options.Log, func() {
			<-started
			options.Metrics.SetShards(r.elector.Held())
			r.lookAgain()
		})
	}
	return r
}

func (r *Replica) cache() *cache.Cache { return r.controller.Cache() }

func (r *Replica) allMembers() []*member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.members))
}

func (r *Replica) lookAgain() {
	for _, m := range r.allMembers() {
		m.ask(look)
	}
}

// SetFiles makes these the running workflows. One that has not changed is not disturbed.
// One that stops leaves its objects and finalizers as they are.
func (r *Replica) SetFiles(programs []*program.Program) {
	r.mu.Lock()
	r.crds = fieldcheck.CRDs(programs)
	r.mu.Unlock()
	wanted := lo.KeyBy(programs, mark.WorkflowOf)
	for _, m := range r.allMembers() {
		if wanted[m.id] == nil {
			r.define(m.id, definition{})
		}
	}
	for id, p := range wanted {
		r.define(id, definition{file: p})
	}
}

// define may be called from a cache's callback.
func (r *Replica) define(id mark.Workflow, d definition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members[id] == nil {
		r.members[id] = r.newMember(id)
	}
	r.members[id].defined = d
	r.members[id].route()
	r.members[id].askLocked(look)
}

// Ready returns an error if this replica could not take over work now. Standing by for another is not an error.
func (r *Replica) Ready() error {
	var problems []error
	if r.elector != nil {
		problems = append(problems, r.elector.Health())
	}
	if r.resources != nil {
		problems = append(problems, *r.resources.health.Load())
	}
	if receiver := r.receiver.Load(); receiver != nil {
		problems = append(problems, receiver.Ready())
	}
	return errors.Join(problems...)
}

// CutCalls is the controller's.
func (r *Replica) CutCalls() { r.controller.CutCalls() }

// Stop lets the runs in progress end, within a few seconds. It hands each Lease over once the requests that ticks and
// onces have sent under it are answered, and the answers stored.
func (r *Replica) Stop() {
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	r.cancel()
	r.working.Wait()
	if receiver := r.receiver.Load(); receiver != nil {
		receiver.Stop()
	}
	var stopping sync.WaitGroup
	for _, m := range r.allMembers() {
		stopping.Go(m.close)
	}
	stopping.Wait()
	if r.resources != nil {
		r.resources.feed.Close()
	}
	if r.elector != nil {
		r.elector.Leave()
	}
	r.draining.Wait()
	if r.elector != nil {
		r.elector.Close()
	}
	r.controller.Stop()
}

// Settled is like the controller's Settled, and also writes each status at once. It is for tests.
func (r *Replica) Settled(ctx context.Context) bool {
	before, idle := r.progress()
	if !idle || !r.controller.Settled(ctx) {
		return false
	}
	if receiver := r.receiver.Load(); receiver != nil && !receiver.Settled(ctx) {
		return false
	}
	for _, m := range r.allMembers() {
		m.hurry()
	}
	after, idle := r.progress()
	return idle && before == after
}

func (r *Replica) progress() (syncs int, idle bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.syncs, r.busy == 0
}
