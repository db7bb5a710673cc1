package controller

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
)

const (
	// pausedAnnotation, set to "true" on a subject, does for it what suspend does for the workflow.
	pausedAnnotation = "flowd.dev/paused"
	pausedReason     = "Paused"
)

// IsPaused reports whether a subject has the annotation that pauses it.
func IsPaused(o *kube.Object) bool { return o.Annotation(pausedAnnotation) == "true" }

// A reconciler runs the workflow's steps for a subject that matches, and then the engine's own part of a reconcile.
type reconciler struct{ start *startup }

// run returns the subject as the reconcile has left it.
func (c reconciler) run(v *visit, found trigger.Match) *kube.Object {
	r := v.begin(found.Object, found.Resource)
	r.add(cmp.Or(c.start.recoverKinds(r), r.session.Kept().Protect(r.ctx), r.session.Restorer().Reclaim(r.ctx)))
	switch {
	case !r.finished():
	case v.subject.paused:
		c.runPaused(r, found.Doubt)
	default:
		c.runGuarded(r, found.Resync)
	}
	r.conclude()
	return r.session.Subject()
}

// runPaused starts nothing, and leaves the ready condition alone. A once that has begun goes on.
func (reconciler) runPaused(r *run, doubt error) {
	r.steps(interpreter.Paused)
	if r.saveFiring(); r.add(doubt).finished() {
		r.result.Ending = interpreter.EndingOf(outcome.Waitf(pausedReason, "the subject to be unpaused"))
		if r.reporter().isNews(r.result.Ending) && !r.program.Suspend {
			r.session.Log(slog.LevelInfo, "paused")
		}
	}
}

// runGuarded runs the steps, unless the loop guard is slowing the subject down.
func (c reconciler) runGuarded(r *run, resync time.Duration) {
	if held, loop := r.session.Loops.Check(); held {
		// A once that has begun goes on. The ready condition is left alone, as it may be the field that is fought over.
		r.steps(interpreter.Paused)
		r.saveFiring()
		r.add(loop)
	} else {
		if c.runSteps(r); resync > 0 {
			r.wakeAt(r.clock.Now().Add(resync))
		}
		r.slowed = loop != nil && !r.result.Failed()
		r.add(loop).writeStatus()
		if !r.pending() && !r.result.Retry && !r.result.Unread {
			r.add(r.progress.markNoted())
		}
	}
	r.wakeAt(r.session.Loops.Judge(r.result.Kind, r.task.state.Prompted, r.session.Edited()))
	r.task.state.Prompted = false
}

func (reconciler) runSteps(r *run) {
	session := r.session
	r.steps(interpreter.Reconcile)
	session.StepsEnded()
	r.save()
	proven := r.result.Proven
	if proven {
		r.subject.unstamped = false
		r.add(session.Pruner().Prune(r.ctx))
	}
	r.add(session.Postponed())
	// These guard against a later loss, so they are done even after a step has failed.
	for _, guard := range []func(context.Context) error{
		session.Finalizers.AddIfNeeded, session.Elsewhere.Store, session.Causes.RecordBasis,
	} {
		if !r.pending() {
			r.add(guard(r.ctx))
		}
	}
	if !r.pending() {
		r.add(r.progress.stamp(session), session.Stamps.SetData(r.ctx, proven))
	}
}

// A debouncer keeps the timers that put reconciles off until changes pause. Like a back-off it goes by the real time,
// since it is there to spare the outside world.
type debouncer struct {
	clock Clock
	// pending holds, for each *delay that is running, the function that ends it.
	pending sync.Map
}

type delay struct {
	since  time.Time
	cancel func()
	over   atomic.Bool
	// listen is not zero if the loop guard wants to know whether changes pause for so long.
	listen time.Duration
}

// allows reports whether the subject's reconcile runs now.
func (b *debouncer) allows(s *subject, start taskstate.Start, quiet time.Duration) bool {
	var debounce taskstate.Debounce
	if s.main.reported != nil {
		debounce.Quiet = quiet
	}
	since, listen := time.Now(), s.guard.Listen(b.clock.Now())
	if s.delay != nil {
		since, listen = s.delay.since, s.delay.listen
		debounce.Waited, debounce.Over = time.Since(since), s.delay.over.Load()
	}
	// An answer to the last write comes soon after it. Any later reason to run has come by itself.
	goesOn := listen > 0 && start.Run && debounce.Waited > listen
	if listen > 0 {
		debounce.Quiet, debounce.Over, start.ForChange = max(debounce.Quiet, listen), debounce.Over || goesOn, start.Run
	}
	var next taskstate.Delay
	if s.main.state, next = s.main.state.Debounce(start, debounce); next.Run && listen > 0 {
		s.guard.Heard(b.clock.Now(), !goesOn)
	}
	if s.delay != nil && (next.Run || next.Restart) {
		s.delay.cancel()
		b.pending.Delete(s.delay)
		s.delay = nil
	}
	if next.Restart {
		s.delay = b.begin(s.wiring.queue, s.key, since, next.Pause)
		s.delay.listen = listen
	}
	return next.Run
}

func (b *debouncer) begin(queue *queue, key kube.Key, since time.Time, pause time.Duration) *delay {
	d := &delay{since: since}
	end := func() {
		d.over.Store(true)
		queue.Add(key, workqueue.News{})
		b.pending.Delete(d)
	}
	b.pending.Store(d, end)
	d.cancel = b.clock.Retry(pause, end)
	return d
}

// endAll cuts every delay short, and reports whether there was one.
func (b *debouncer) endAll() (found bool) {
	for _, end := range b.pending.Range {
		end.(func())()
		found = true
	}
	return found
}
