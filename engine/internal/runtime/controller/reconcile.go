package controller

import (
	"cmp"
	"context"
	"log/slog"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
)

// pausedAnnotation, set to "true" on a subject, does for it what suspend does for the workflow.
const pausedAnnotation = "flowd.dev/paused"

const pausedReason = "Paused"

// IsPaused reports whether a subject is paused by itself.
func IsPaused(o *kube.Object) bool { return o.Annotation(pausedAnnotation) == "true" }

// visit sees to a key that is, or may once have been, a subject.
func (p pass) visit(why news) standing {
	found, err := p.find()
	self := found.object
	switch {
	case self == nil && err == nil:
		return p.confirmDeparture()
	case self != nil && p.subject.uid != "" && p.subject.uid != self.UID:
		// The subject that this flowd knew was deleted, and is seen out before the newcomer begins.
		if p.leave(nil, found.resource, false) != undecided {
			p.wake(p.subject.key)
		}
		return undecided
	case self != nil && self.Terminating():
		if !p.track.takeTurn(self, why.woken) {
			return undecided
		}
		return p.leave(self, found.resource, false)
	case self != nil && err != nil && p.progressStore.Has(p.subject.key):
		// What has begun goes on, so that a bad field does not keep a finally from running.
		found.doubt = err
		p.attend(found, p.track.takeTurn(self, why.woken))
		return undecided
	case err != nil:
		// An object whose `where` fails has not been shown to match, nor to have left.
		p.track.due.Store(true)
		p.conclude(p.begin(self, found.resource, false), resultOf(err))
		return undecided
	}
	if p.subject.uid == "" {
		p.meet(self)
	}
	p.subject.uid, p.subject.tornDown = self.UID, false
	p.attend(found, p.track.takeTurn(self, why.woken))
	return present
}

// attend gives each track of a subject that matches its turn. Timers come first, since the ready condition tells
// of them too, and ticks last, so that they find what the reconcile makes.
func (p pass) attend(found match, reconcile bool) {
	if session, result := p.takeUpProgress(found); result.Kind != outcome.Finished {
		if p.subject.closeTimers(); session == nil {
			session = p.begin(found.object, found.resource, false)
		}
		p.conclude(session, p.writeStatus(session, result))
		p.track.due.Store(true)
		p.answerRequests(p.requests.waitingFor(p.subject.key), nil)
		return
	}
	paused := found.doubt != nil || p.program.Suspend || found.object != nil && IsPaused(found.object)
	p.subject.paused = paused
	routine := p.routineTimers()
	reconcile = p.takeRequests(paused) || reconcile
	reconcile = p.keepTimers(found, paused) || reconcile
	if p.debounced(found.debounce, reconcile) && !found.ticksOnly {
		session := p.begin(found.object, found.resource, false)
		p.reconcile(session, found, paused)
		found.object = session.Subject()
	}
	p.tick(found, routine)
}

func (p pass) reconcile(session *ownership.Session, found match, paused bool) {
	if err := cmp.Or(p.recoverKinds(session), session.Kept().Protect(p.ctx), session.Restorer().Reclaim(p.ctx)); err != nil {
		p.conclude(session, resultOf(err))
		return
	}
	if paused {
		p.rest(session, found.doubt)
		return
	}
	held, loop := session.Loops().Check()
	if held {
		p.sitOut(session, loop)
		return
	}
	result := interpreter.Steps(p.ctx, p.setting(session), interpreter.Reconcile)
	session.StepsEnded()
	result = p.save(session, result)
	whole := result.Proven
	if whole {
		p.subject.unstamped = false
		result = and(result, session.Pruner().Prune(p.ctx))
	}
	for _, guard := range []func(context.Context) error{session.Finalizers().AddIfNeeded, session.Elsewhere().Store, session.Causes().RecordBasis} {
		if result.Kind != outcome.Pending {
			result = and(result, guard(p.ctx))
		}
	}
	if result.Kind != outcome.Pending {
		result = and(and(result, p.stamp(session)), session.Stamps().SetData(p.ctx, whole))
	}
	if found.resync > 0 {
		result.WakeAt = earliest(result.WakeAt, p.clock.Now().Add(found.resync))
	}
	p.conclude(session, p.judged(session, p.writeStatus(session, and(result, loop))))
	if loop != nil && !result.Failed() {
		// Only the run that this one's writes cause can show whether the loop is still there.
		p.track.failed = false
	}
}

// recoverKinds leaves out a preview, which may have no state to lose.
func (p pass) recoverKinds(session *ownership.Session) error {
	if p.program.Preview != nil {
		return nil
	}
	return session.Restorer().RecoverKinds(p.ctx, p.amnesiac && p.subject.uid == "")
}

// rest starts nothing for a paused subject and leaves its ready condition alone. A once that has begun goes on.
func (p pass) rest(session *ownership.Session, doubt error) {
	result := p.flush(session, p.save(session, interpreter.Steps(p.ctx, p.setting(session), interpreter.Paused)))
	if result = and(result, doubt); result.Kind == outcome.Finished {
		result.Ending = interpreter.EndingOf(outcome.Waitf(pausedReason, "the subject to be unpaused"))
		if r := reportOf(session, result.Ending); p.track.isNews(r) && !p.program.Suspend {
			session.Log(slog.LevelInfo, "paused")
		}
	}
	p.conclude(session, result)
}

// flush writes what a firing did to the subject's status, and no ready condition.
func (p pass) flush(session *ownership.Session, result interpreter.Result) interpreter.Result {
	writing, saving := session.Status().FinishFiring(p.ctx)
	return and(and(result, writing), saving)
}
