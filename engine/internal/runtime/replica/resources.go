package replica

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/lease"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/workflowcrd"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// ResourceGroup names the Leases that cover all Workflow resources. Each file has a group of its own, whose name has a
// dot.
const ResourceGroup = "workflows"

// resources is a replica's watch on the Workflows.
type resources struct {
	feed  *cache.Feed
	group *lease.Group
	// self is the user that flowd is.
	self   string
	policy policyCheck
	// health points to the watch's error, which is nil while it works.
	health atomic.Pointer[error]
}

// RunResources runs the cluster's Workflows from now on. Call it at most once, before Ready.
func (r *Replica) RunResources(ctx context.Context) error {
	self, err := r.options.Client.User(ctx)
	if err != nil {
		return err
	}
	if err := r.checkAlone(ctx, self); err != nil {
		return err
	}
	log := r.options.Log
	w := &resources{self: self}
	w.health.Store(new(error(outcome.ErrSyncing)))
	if r.resources = w; r.elector != nil {
		w.group = r.elector.Join(ResourceGroup, r.options.Shards)
	}
	started := make(chan struct{})
	defer close(started)
	known := &roster{
		pool: r.options.Pool, client: r.options.Client, log: log, later: r.later,
		feed: func() *cache.Feed { <-started; return w.feed }, entries: map[kube.Key]*capacity.Holding{}, missed: map[string]int{},
	}
	// Tenants decide how large all of these are. The Secrets are their state and progress.
	r.cache().Abridge(kube.Workflows.GroupVersionKind, known.keep)
	r.cache().Abridge(kube.ServiceAccounts.GroupVersionKind, onlyIdentity)
	r.cache().Abridge(kube.Secrets.GroupVersionKind, onlyIdentity)
	w.feed = r.cache().Follow(kube.Workflows.GroupVersionKind, "", labels.Everything(), cache.Handler{
		Changed: func(before, after *kube.Object) {
			key := cmp.Or(after, before).Key
			if after == nil {
				known.leave(key)
			}
			r.define(mark.Workflow{Namespace: key.Namespace, Name: key.Name}, definition{object: after})
		},
		Health: func(err error) {
			w.health.Store(&err)
			switch {
			case err == nil:
				log.Info("watching Workflow resources")
			case kube.IsNotServed(err):
				log.Error("cannot watch Workflow resources; name a file to run, or install their CRD: flowd schema --crd | kubectl apply -f -", "error", err)
			default:
				log.Error("cannot watch Workflow resources", "error", err)
			}
		},
	})
	return nil
}

// later may be called from a cache's callback.
func (r *Replica) later(work func(context.Context)) {
	r.options.Clock.Retry(crowdedPause(), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.stopped {
			r.working.Go(func() { work(r.ctx) })
		}
	})
}

// checkAlone stops a person's `flowd run` from working on the Workflows beside the installed flowd, whose Leases and
// state it would not share. The installed flowd skips the check, or a tenant could keep it from starting by making a
// Lease.
func (r *Replica) checkAlone(ctx context.Context, self string) error {
	if kube.IsAccount(self) {
		return nil
	}
	held, _ := lease.Alive(ctx, r.options.Client, "") // The user need not have the right to look.
	for _, rival := range held {
		if key := rival.Key; rival.Group == ResourceGroup && key.Namespace != r.options.StateNamespace {
			return fmt.Errorf("another flowd runs the Workflow resources, and holds %s; name a file to run, or join it with --state-namespace %s", key, key.Namespace)
		}
	}
	return nil
}

// compile takes up a new generation of the resource. After a bad edit the last good version goes on.
func (m *member) compile(o *kube.Object) {
	m.mindEviction()
	if m.reload.due.Swap(false) {
		m.recalled = 0
	} else if m.generation == o.Generation() {
		if m.candidate != nil {
			m.consider(m.candidate.program)
		}
		return
	}
	if m.elector != nil && o.Generation() != m.generation+1 && o.Generation() != m.generation {
		// Another replica may have run a version in between, whose objects the last good one here would prune.
		m.program = nil
	}
	m.reload.cancel()
	var compiled *program.Program
	err := m.resources.policy.now(m.ctx, m.options.Client)
	if err == nil {
		compiled, err = m.compileLive(o)
	}
	if m.ctx.Err() != nil {
		return
	}
	if errors.Is(err, errOvertaken) {
		// The watch is about to say so, and that version is compiled instead.
		return
	}
	if m.generation, m.invalid = o.Generation(), (workflowstatus.Problem{}); err == nil {
		m.reload.cause = ""
		m.consider(compiled)
		return
	}
	m.reject(err)
}

var (
	errUnread    = errors.New("cannot read its spec")
	errOvertaken = errors.New("the Workflow has changed again")
)

// compileLive reads the spec, which the watch does not keep.
func (m *member) compileLive(o *kube.Object) (*program.Program, error) {
	var spec json.RawMessage
	err := kube.WithRoomFor(m.ctx, o, func() error {
		live, err := m.options.Client.Get(m.ctx, kube.Workflows, o.Key)
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", errUnread, err)
		case live == nil || live.UID != o.UID || live.Generation() != o.Generation():
			return errOvertaken
		}
		spec = live.Field("spec")
		return nil
	})
	if err != nil {
		return nil, err
	}
	return m.compileResource(o, spec)
}

// A reload is the next attempt at a generation, or at the last good version, that was rejected for no fault of its own.
type reload struct {
	due    atomic.Bool
	cancel func()
	// cause has been logged.
	cause string
}

// reject says why the present generation does not run, and has it tried again if that may pass.
func (m *member) reject(err error) {
	m.dropCandidate()
	reason, message, pause := "Invalid", "invalid", time.Duration(0)
	if errors.Is(err, capacity.ErrNoRoom) {
		reason, message, pause = noRoomReason, "not loaded", crowdedPause()
	} else if errors.Is(err, errNoPolicy) {
		reason, message, pause = "PolicyMissing", "not loaded", policyPause
	} else if errors.Is(err, errUnread) {
		reason, message, pause = "NotStarted", "not loaded", policyPause
	}
	if m.setInvalid(reason, err); pause == 0 || err.Error() != m.reload.cause {
		m.log.Error(message, "error", m.invalid.Message)
	}
	// A Workflow that is not loaded has room for no more than its status shows.
	m.invalid.Message = workflowstatus.ClipProblem(m.invalid.Message)
	if m.reload.cause = ""; pause > 0 {
		m.reload.cause = err.Error()
		m.reloadAfter(pause)
	}
}

func (m *member) reloadAfter(pause time.Duration) {
	m.reload.cancel()
	m.reload.cancel = m.options.Clock.Retry(pause, func() {
		m.reload.due.Store(true)
		m.ask(look)
	})
}

// setFinalizer adds or removes the Workflow's own finalizer. It is added before anything runs, so that no subject is
// left with the finalizer of a Workflow that is gone.
func (m *member) setFinalizer(ctx context.Context, o *kube.Object, present bool) error {
	if slices.Contains(o.Finalizers(), workflowcrd.Finalizer) == present {
		return nil
	}
	return m.withPart(o, finalizersPart, func(o *kube.Object) error { return m.patchFinalizers(ctx, o, present) })
}

func (m *member) patchFinalizers(ctx context.Context, o *kube.Object, present bool) error {
	finalizers := o.Finalizers()
	if slices.Contains(finalizers, workflowcrd.Finalizer) == present {
		return nil
	}
	if finalizers = slices.DeleteFunc(finalizers, func(name string) bool { return name == workflowcrd.Finalizer }); present {
		finalizers = append(finalizers, workflowcrd.Finalizer)
	}
	_, err := m.cache().Patch(ctx, kube.Patch{Resource: kube.Workflows, Key: o.Key, Manager: workflowcrd.Finalizer, Body: map[string]any{
		"metadata": map[string]any{"resourceVersion": o.Version, "finalizers": finalizers},
	}})
	if err != nil && !kube.IsGone(err, kube.Workflows, o.Key) {
		return fmt.Errorf("set the finalizers of %s: %w", o.Key, err)
	}
	return nil
}

// withPart is the client's, and also has room for the reply to a write, which holds the whole Workflow.
func (m *member) withPart(o *kube.Object, part string, use func(*kube.Object) error) error {
	if o.Omits(part) {
		return m.options.Client.WithPart(m.ctx, kube.Workflows, o, part, use)
	}
	return kube.WithRoomFor(m.ctx, o, func() error { return use(o) })
}

// runFromFile returns a problem if another flowd runs a workflow of this name from a file. The file takes precedence.
func (m *member) runFromFile() workflowstatus.Problem {
	if m.elector == nil {
		return workflowstatus.Problem{}
	}
	if holder := m.elector.Holder(m.id.LabelValue()); holder != "" {
		return workflowstatus.Problem{Reason: "RunFromFile", Message: "the flowd on " + holder + " runs this workflow from a file; the resource takes over when that stops"}
	}
	return workflowstatus.Problem{}
}
