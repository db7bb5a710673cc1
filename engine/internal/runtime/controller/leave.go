package controller

import (
	"cmp"
	"context"
	"slices"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
)

// A leaver tears down or releases a key that is no longer a subject. In its methods, self is nil if the object is gone.
type leaver struct {
	start *startup
	// own is the cache of flowd's own identity.
	own *cache.Cache
}

// release lets go of a subject, or of the runs that have none, without deleting anything.
func (l leaver) release(v *visit, self *kube.Object, resource kube.Resource) workqueue.Standing {
	r := l.windDown(v, self, resource, interpreter.Gone, false)
	// An owned object that is missed here would later look like a leak, and be deleted.
	loaded := func(context.Context) error { return v.objects.Loaded(r.task.reader) }
	keepMemory := func(context.Context) error { return v.progress.markReleased(self) }
	r.then(loaded, r.session.Cleaner().Release, keepMemory)
	l.unmark(r)
	return l.depart(r, resource, false)
}

// leave tears down a subject that is being deleted, no longer matches, or is gone, and deletes what it owns.
func (l leaver) leave(v *visit, self *kube.Object, resource kube.Resource, doubted bool) workqueue.Standing {
	d := v.subject.departure(self, v.objects.Finalizes(self))
	d.Doubted = doubted
	_ = v.progress.open() // windDown tries again, and reports the error.
	d.Orphaning = d.Orphaning || v.progress.isOrphaning(d.UID)
	requests := l.strayRequests(v, self, doubted)
	if len(requests) > 0 {
		if r := v.beginLeaving(self, resource); slices.Contains(r.session.Brake.Ask(requests...), false) {
			d.HomeOnly = true
			_, err := r.session.Cleaner().Clear(r.ctx, d)
			return l.remain(r.add(err), resource)
		}
	}
	part := interpreter.Gone
	// A teardown runs only while a finalizer shows that it has not finished before.
	if len(v.program.Teardown) > 0 && !v.subject.tornDown && v.objects.Finalizes(self) {
		part = interpreter.Teardown
	}
	if part == interpreter.Teardown && wasInterrupted(v, self) {
		r := lastReconcile(v, self, resource)
		if self = r.session.Subject(); !r.finished() {
			return l.conclude(r, d, false)
		}
	}
	r := l.windDown(v, self, resource, part, self != nil && !self.Terminating() && v.progress.belongsTo(self))
	if len(requests) > 0 {
		// An approval lasts only as long as each run asks for it.
		r.session.Brake.Ask(requests...)
	}
	r.then(func(context.Context) error { return v.progress.markLeft(self) })
	return l.clear(r, d)
}

// clear deletes what a subject owns, if the run that winds it down has finished.
func (l leaver) clear(r *run, d ownership.Departure) workqueue.Standing {
	held := false
	if r.finished() {
		var err error
		held, err = r.session.Cleaner().Clear(r.ctx, d)
		r.add(err, r.session.Elsewhere.Store(r.ctx))
	}
	return l.conclude(r, d, held)
}

// conclude lets a subject go if its run has finished, or must be given up. held is as for depart.
func (l leaver) conclude(r *run, d ownership.Departure, held bool) workqueue.Standing {
	if !r.finished() && !r.pending() && r.objects.Finalizes(r.session.Subject()) {
		overdueTeardowns{l}.check(r, d)
	}
	self := r.session.Subject()
	if r.finished() {
		l.unmark(r)
	} else if r.objects.Finalizes(self) {
		r.writeStatus()
	}
	if held && d.UID == "" && self == nil {
		// Its progress is as much a stray as its objects are, so it is kept too.
		return l.remain(r, r.resource)
	}
	return l.depart(r, r.resource, held)
}

// departure returns what is known of how the subject left, and remembers which object that was.
func (s *subject) departure(self *kube.Object, finalized bool) ownership.Departure {
	d := ownership.Departure{UID: cmp.Or(s.uid, s.leaving)}
	if self != nil && (self.UID == s.uid || self.Terminating() && finalized) {
		d.Present, d.UID, s.leaving = true, self.UID, self.UID
	}
	d.Unwatched = d.UID != s.uid
	d.Orphaning = d.UID != "" && d.UID == s.heard.Orphaning
	return d
}

// strayRequests asks to approve what would be lost, beside objects, by cleaning up after a subject that flowd did not
// see leave: its teardown, and its restored progress.
func (leaver) strayRequests(v *visit, self *kube.Object, doubted bool) (requests []hold.Request) {
	key := v.subject.key
	ask := func(id string, object kube.Key, what string) {
		requests = append(requests, hold.Request{ID: id, Object: object, Name: what + key.String(), Cause: brake.Stray})
	}
	// With nothing at stake only the finalizer would go, and that is added again when it is needed.
	atStake := len(v.program.Teardown)+len(v.program.Onces) > 0 || v.objects.Owns(key) || v.progress.exists()
	if doubted && atStake && v.objects.Finalizes(self) {
		ask("teardown/"+self.UID, key, "the teardown of ")
	}
	if uid, restored := v.progress.restored(); restored && (doubted || self == nil) {
		ask(uid, v.progress.store.Key(key), "the stored progress of ")
	}
	return requests
}

// windDown runs the finally steps of unfinished ticks and onces, and then the teardown if that is the part.
func (l leaver) windDown(v *visit, self *kube.Object, resource kube.Resource, part interpreter.Part, mayComeBack bool) *run {
	v.subject.closeTimers()
	err := v.progress.openLeaving(self)
	r := v.beginLeaving(self, resource)
	r.mayComeBack = mayComeBack
	if err == nil {
		err = l.start.recoverKinds(r)
	}
	if err != nil {
		return r.add(err)
	}
	if part == interpreter.Teardown {
		tearDown(r)
	} else {
		r.steps(part)
	}
	if r.reporter().noticed(&r.result); r.result.ReachedEnd {
		// In a teardown, onError: continue means that the step must not keep the subject from going.
		if r.result.Failed() {
			r.reporter().ending(r.result.Ending)
		}
		r.result = interpreter.Result{}
	}
	r.save()
	r.reporter().noticed(&r.result)
	if r.then(r.session.Status.Flush); r.finished() && part == interpreter.Teardown {
		v.subject.tornDown = true
	}
	return r
}

// tearDown runs the teardown, unless that has stopped before and the loop guard is now slowing it down.
func tearDown(r *run) {
	s, loops := r.subject, &r.session.Loops
	held, loop := loops.Check()
	if !held || !s.teardownStopped || r.task.calls.InUse() {
		if r.steps(interpreter.Teardown); r.result.ReachedEnd || r.pending() {
			return
		}
	}
	if !s.teardownStopped {
		// A loop of its reconciles must not hold up the subject's leaving.
		s.teardownStopped, s.guard = true, ownership.LoopGuard{}
		return
	}
	r.slowed = loop != nil && !held && !r.result.Failed()
	r.add(loop).wakeAt(loops.Judge(r.result.Kind, r.task.state.Prompted, r.session.Edited()))
	r.task.state.Prompted = false
}

// unmark removes all that flowd has put on a subject. The finalizers go last, as they lead a restart back to it.
func (leaver) unmark(r *run) {
	r.then(r.session.Elsewhere.Store, r.session.Probe.Remove)
	if self := r.session.Subject(); self != nil && !self.Terminating() && !r.progress.isReleased(self) {
		r.then(r.session.Stamps.Remove)
	}
	r.then(r.session.Finalizers.Release)
}

// depart forgets a subject whose clean-up has finished. held means that some of its deletes wait for an approval.
func (l leaver) depart(r *run, resource kube.Resource, held bool) workqueue.Standing {
	if r.finished() && r.task.calls.Changing() {
		// A new subject of its name must not overtake the request.
		r.add(outcome.ErrCalling)
	}
	// The progress goes last. While a finalizer is left the teardown may run again, and then needs its memory.
	if r.finished() && !r.progress.isReleased(r.session.Subject()) {
		r.add(r.progress.drop(""))
	}
	if held || !r.finished() {
		return l.remain(r, resource)
	}
	r.subject.reset()
	return workqueue.Departed
}

// remain ends the run of a key that is no longer a subject, but still needs attention.
func (leaver) remain(r *run, resource kube.Resource) workqueue.Standing {
	if self := r.session.Subject(); self != nil {
		// No trigger may be watching the object, so it is read in order to be woken when it changes.
		_, _ = r.task.reader.Get(resource, self.Key)
	}
	if r.conclude(); !r.finished() {
		return workqueue.Undecided
	}
	if r.subject.uid != "" {
		r.subject.reset()
		r.subject.wake()
	}
	return workqueue.Stray
}
