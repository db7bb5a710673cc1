package controller

import (
	"context"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
)

// wasInterrupted reports whether a subject began to leave between a request that changes something and the end of the
// reconcile that sent it. A teardown could then overtake the request, or not know what it has made.
func wasInterrupted(v *visit, self *kube.Object) bool {
	s := v.subject
	return s.part.IsLast() || !s.part.Leaves() && s.main.calls.HasChanges() || v.progress.hasUnnoted() && v.progress.belongsTo(self)
}

// lastReconcile takes that reconcile to its end. A step that waits or fails only ends it sooner.
func lastReconcile(v *visit, self *kube.Object, resource kube.Resource) *run {
	v.subject.closeTimers()
	r, part := v.beginLeaving(self, resource), interpreter.Last
	if v.program.Suspend || IsPaused(self) {
		part = interpreter.LastPaused
	}
	if err := v.progress.open(); err != nil {
		return r.add(err)
	}
	if r.steps(part); part == interpreter.LastPaused && !r.pending() && r.result.Unread {
		// A pause holds no teardown back, so nor does it hold back what the teardown needs.
		r.reporter().noticed(&r.result)
		r.steps(interpreter.Last)
	}
	if r.reporter().noticed(&r.result); !r.pending() {
		r.result = interpreter.Result{}
	}
	r.save()
	if r.finished() && r.task.calls.Changing() {
		r.add(outcome.ErrCalling)
	}
	if r.then(r.session.Status.FlushUnlessRefused, func(context.Context) error { return v.progress.markNoted() }); r.finished() {
		r.task.calls.EndRun()
		v.subject.part = interpreter.Teardown
	}
	return r
}
