package controller

import (
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A retirer does what a workflow that is going still owes: it runs each finally that its ticks and onces have stored.
// It follows no trigger and runs no other step. A firing that owes none is left as it is, in case the workflow returns.
type retirer struct {
	start   *startup
	state   *statesecret.State
	account *accountCheck
	leaver  leaver
	client  *kube.Client
	// own is the cache of flowd's own identity.
	own     *cache.Cache
	changed func(urgent bool)

	started bool
	done    atomic.Bool
}

// keepHouse queues every subject that has progress, and reports when none of them is left.
func (t *retirer) keepHouse(v *visit) {
	v.subject.main.takeEvents(nil, taskstate.Events{Woken: true})
	r, queue := v.begin(nil, kube.Resource{}), v.subject.wiring.queue
	err := t.account.exists(r.task.reader.In(t.own), false)
	if err == nil && !t.started {
		err = t.startUp(r)
	}
	// With no account to act as, there is nothing to wait for.
	_, reason := outcome.Of(err)
	if reason == accountMissingReason || reason == foreignProgressReason || err == nil && !queue.AnyUndecided() {
		t.done.Store(true)
		t.changed(true)
		err = nil
	}
	r.add(err).conclude()
}

func (t *retirer) startUp(r *run) error {
	if err := t.state.Load(r.ctx); err != nil {
		return err
	}
	subjects, err := r.progress.store.Load(r.ctx)
	if err == nil {
		err = t.account.mayInherit(t.state.Record(), r.progress.store)
	}
	if err != nil {
		return err
	}
	queue := r.subject.wiring.queue
	queue.Sweeping.Store(true)
	for _, subject := range subjects {
		queue.Add(subject.Key(), workqueue.News{})
	}
	t.started = true
	close(t.start.done)
	return nil
}

func (t *retirer) visit(v *visit) workqueue.Standing {
	v.subject.main.takeEvents(nil, taskstate.Events{Woken: true})
	// Damaged progress has been reported, and must not keep the workflow from going.
	if err := v.progress.open(); err != nil && !v.progress.store.Damaged(v.subject.key) {
		v.beginLeaving(nil, kube.Resource{}).add(err).conclude()
		return workqueue.Undecided
	}
	if v.progress.journal == nil {
		return workqueue.Departed
	}
	if stored := v.progress.journal.Progress(); !stored.OwesFinally() && len(stored.Status) == 0 {
		return workqueue.Departed
	}
	self, resource, err := t.subjectOf(v)
	if err != nil {
		v.beginLeaving(nil, resource).add(err).conclude()
		return workqueue.Undecided
	}
	r := t.leaver.windDown(v, self, resource, interpreter.Gone, true)
	if r.then(r.session.Status.Save); !r.finished() {
		return t.leaver.remain(r, resource)
	}
	return workqueue.Departed
}

// subjectOf returns the object that the progress belongs to. That is nil if it is gone, or may no longer be read.
func (t *retirer) subjectOf(v *visit) (self *kube.Object, resource kube.Resource, err error) {
	owner := v.progress.journal.Progress().Subject
	if owner.UID == "" {
		return nil, resource, nil
	}
	if resource, err = v.subject.main.reader.Resource(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)); err == nil {
		self, err = t.client.Get(v.ctx, resource, owner.Key())
	}
	switch {
	case kube.IsNotServed(err) || apierrors.IsForbidden(err) || err == nil && (self == nil || self.UID != owner.UID):
		return nil, resource, nil
	case err != nil:
		return nil, resource, fmt.Errorf("cannot tell whether %s still exists: %w", owner.Key(), err)
	}
	return self, resource, nil
}
