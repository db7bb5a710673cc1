package controller

import (
	"cmp"
	"context"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
)

// A visitor is what a worker does with a key. It finds out how the key stands, and hands it to the part for that.
type visitor struct {
	runner *runner
	start  *startup
	keeper *hold.Keeper
	// changed is the Assignment's.
	changed func(urgent bool)
	// progress is copied for each visit.
	progress subjectProgress
	// drainCtx outlasts the runner's.
	drainCtx    context.Context
	inheritance inheritance

	housekeeper *housekeeper
	memory      memoryCheck
	requests    *tickRequests
	mailbox     *mailbox
	debouncer   *debouncer
	reconciler  reconciler
	ticker      ticker
	departures  departures
	summaries   *summaries
	// retirer, if set, has every visit.
	retirer *retirer
}

func (w *visitor) visit(s *subject, why workqueue.News) workqueue.Result {
	v := &visit{runner: w.runner, subject: s, progress: w.progress}
	v.progress.subject = s
	defer func() { v.progress.store.Rest(v.progress.journal) }()
	s.heard.Add(why)
	ordinary := v.debts.beginVisit()
	if ordinary {
		defer v.debts.visits.Done()
	}
	defer func() {
		v.debts.note(s.key, s.awaitsStoring() || s.main.calls.Changing() || v.objects.Desk(s.key).HasNews())
	}()
	if ordinary {
		return w.ordinaryVisit(v, why)
	}
	v.storeCreates(w.drainCtx, true)
	if s.awaitsStoring() {
		if _, err := interpreter.Guard(func() (any, error) { drain(w.drainCtx, v); return nil, nil }); err != nil {
			w.progress.log.Error("panicked", "subject", s.key.String(), "error", err)
			s.owed.Close()
		}
	}
	return workqueue.Result{Finality: taskstate.Unfinished}
}

func (w *visitor) ordinaryVisit(v *visit, why workqueue.News) workqueue.Result {
	s, bytes := v.subject, int64(0)
	if s.key != workqueue.Housekeeping {
		<-w.start.done
		bytes = w.start.triggers.ContentBytes(s.key)
	}
	defer v.claim(v.ctx, bytes)()
	if mine, err := w.inheritance.take(v); !mine {
		if s.main.due.Store(true); err != nil {
			v.begin(nil, kube.Resource{}).add(err).conclude()
		}
		w.summaries.update(v, workqueue.Undecided)
		return workqueue.Result{Finality: taskstate.Unfinished}
	}
	standing, err := interpreter.Guard(func() (workqueue.Standing, error) {
		v.storeCreates(v.ctx, false)
		switch {
		case w.retirer != nil && s.key == workqueue.Housekeeping:
			w.retirer.keepHouse(v)
			return workqueue.Undecided, nil
		case w.retirer != nil:
			return w.retirer.visit(v), nil
		case s.key == workqueue.Housekeeping:
			w.housekeeper.run(v)
			return workqueue.Undecided, nil
		case s.key == noSubject:
			return w.visitWorkflow(v, taskstate.Events{Woken: why.Woken}), nil
		}
		return w.visitSubject(v, taskstate.Events{Woken: why.Woken}), nil
	})
	if err != nil {
		// Whichever task panicked, the retry takes them all up afresh from the stored progress.
		s.closeTimers()
		v.progress.journal = nil
		v.begin(nil, kube.Resource{}).add(err).conclude()
	}
	if standing != workqueue.Present {
		w.requests.decline(s.key)
	}
	if standing == workqueue.Departed {
		w.keeper.Forget(s.key)
		v.objects.Forget(s.key)
		v.objects.Desk(s.key).Clear()
	}
	if standing == workqueue.Departed || standing == workqueue.Stray {
		v.warnings.Forget(s.key)
	}
	result := workqueue.Result{Standing: standing, Finality: s.main.state.Finality}
	if s.main.state.Debouncing {
		result.Finality = taskstate.Unfinished
	}
	result.Vetted = s.key == workqueue.Housekeeping || standing == workqueue.Stray ||
		result.Finality != taskstate.Unfinished && v.objects.Vetted(s.key, &s.main.memory)
	if warned := v.warnings.Refresh(); w.summaries.update(v, standing) || warned {
		w.changed(false)
	}
	return result
}

// visitSubject handles a key that is a subject, or may once have been one.
func (w *visitor) visitSubject(v *visit, events taskstate.Events) workqueue.Standing {
	s := v.subject
	found := w.start.triggers.Find(s.key, s.main.reader, v.env)
	if !mayTakeDeliveries(v, found) {
		w.mailbox.decline(s.key)
	}
	overdue := overdueTeardowns{w.departures.leaver}
	if stored := v.progress.overdue(found.Object); stored != nil {
		standing := overdue.run(v, stored, found.Object)
		if found.Object != nil && standing != workqueue.Undecided {
			s.wake()
			return workqueue.Undecided
		}
		return standing
	}
	switch self := found.Object; {
	case self == nil && found.Doubt == nil:
		return w.departures.confirm(v)
	case self != nil && s.uid != "" && s.uid != self.UID:
		// The object that this flowd knew has been deleted. It is cleaned up before the new one begins.
		if w.departures.leaver.leave(v, nil, found.Resource, false) != workqueue.Undecided {
			s.wake()
		}
	case self != nil && self.Terminating():
		start := s.main.takeEvents(self, events)
		if s.teardownStopped {
			start.Run = w.debouncer.allows(s, start, 0)
		}
		if start.Run {
			return w.departures.leaver.leave(v, self, found.Resource, false)
		}
	case found.Doubt == nil:
		if s.uid == "" {
			w.meet(v, self)
		}
		s.uid, s.tornDown, s.teardownStopped = self.UID, false, false
		w.runTasks(v, found, s.main.takeEvents(self, events))
		return workqueue.Present
	case self != nil && v.progress.exists() && !outcome.IsPending(found.Doubt):
		// Its `where` fails. What has begun goes on, so that a bad field does not keep a finally from running.
		w.runTasks(v, found, s.main.takeEvents(self, events))
	default:
		// It has been shown neither to match nor to have left, so the next visit must run it whatever happens.
		s.main.due.Store(true)
		r := v.begin(self, found.Resource)
		overdue.takeOver(r)
		r.add(found.Doubt).conclude()
	}
	return workqueue.Undecided
}

// meet handles a subject that matches for the first time since the start. Its objects are strays no longer.
func (w *visitor) meet(v *visit, self *kube.Object) {
	w.keeper.Retain(self.Key, func(_ string, request hold.Request) bool { return request.Cause != brake.Stray })
	if _, stamped := v.progress.originOf(self); !stamped && v.progress.hasCopiedFinalizer(self) {
		_, own := v.objects.HasRestored(self)
		v.subject.unstamped = !own
	}
}

// visitWorkflow handles the runs that have no subject.
func (w *visitor) visitWorkflow(v *visit, events taskstate.Events) workqueue.Standing {
	if v.program.HasSubjects() && !v.program.Coalesces() {
		// Only an earlier version of the workflow had such runs.
		w.mailbox.decline(noSubject)
		return w.departures.leaver.release(v, nil, kube.Resource{})
	}
	// The events are taken before the watches are looked at. If one loads in between, its event then causes another visit.
	events.Matched = w.start.triggers.TakeChanges(v.env)
	reconcile := v.subject.main.takeEvents(nil, events)
	found := w.start.triggers.Coalesced(v.subject.main.reader)
	found.TicksOnly = found.TicksOnly && (v.program.Coalesces() || !v.program.WokenByWebhook())
	w.runTasks(v, found, reconcile)
	return workqueue.Present
}

// runTasks runs those of a subject's tasks that have a reason to. Timers come first, since the ready condition reports
// on them too. Ticks come last, so that they find what the reconcile makes.
func (w *visitor) runTasks(v *visit, found trigger.Match, reconcile taskstate.Start) {
	s := v.subject
	if stopped := w.memory.open(v, found); stopped != nil {
		s.closeTimers()
		stopped.writeStatus()
		stopped.conclude()
		s.main.due.Store(true)
		w.requests.decline(s.key)
		return
	}
	var held error
	v.servedStatus, held = v.objects.CheckHeldEdit(found.Object, s.main.reader)
	found.Doubt = cmp.Or(found.Doubt, held)
	s.paused = found.Doubt != nil || v.program.Suspend || found.Object != nil && IsPaused(found.Object)
	if v.progress.journal != nil {
		interpreter.FollowWebhookEdits(v.progress.journal.Progress(), v.program.Webhooks)
	}
	routine := w.ticker.routineTimers(v.progress.journal)
	requested := w.requests.take(v.ctx, s.key, v.progress.journal, s.paused)
	w.mailbox.take(v, found)
	reconcile.Run = w.ticker.checkTimers(v, found) || requested || reconcile.Run
	if w.debouncer.allows(s, reconcile, found.Debounce) && !found.TicksOnly {
		found.Object = w.reconciler.run(v, found)
	}
	w.ticker.runTicks(v, found, routine)
}
