package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// namespacePatience is how long a subject may hold up the deletion of its namespace.
const namespacePatience = 10 * time.Minute

var errNamespaceIsBack = errors.New("there is a new namespace of that name, and its steps might act on that")

// overdueTeardowns keep a stuck subject from blocking the deletion of its namespace for ever. The subject is stored in
// its progress and let go, and the teardown goes on from there. One that cannot end without the namespace is given up.
type overdueTeardowns struct{ leaver }

// namespaceOf names the namespace that a subject goes with, which may be the subject itself.
func namespaceOf(subject kube.Key) string {
	if subject.GroupKind() == kube.Namespaces.GroupKind() {
		return subject.Name
	}
	return subject.Namespace
}

func readNamespace(v *visit, own *cache.Cache) (*kube.Object, error) {
	name := namespaceOf(v.subject.key)
	if name == "" {
		return nil, nil
	}
	return v.subject.main.reader.In(own).Get(kube.Namespaces, kube.Namespaces.Key("", name))
}

// check is given a run that has failed to clean up after a subject, which still has its finalizer.
func (o overdueTeardowns) check(r *run, d ownership.Departure) {
	self := r.session.Subject()
	if !self.Terminating() {
		return
	}
	if d.Unwatched {
		// If this fails, the delete of the objects asks again.
		if weighed, err := r.session.Cleaner().Weigh(r.ctx, d); err == nil {
			d = weighed
		}
	}
	if d.Orphaning {
		r.add(r.progress.markStuck(self, true, nil))
	}
	namespace := self
	if self.Key.GroupKind() != kube.Namespaces.GroupKind() {
		namespace, _ = readNamespace(r.visit, o.own)
	}
	if namespace == nil || !namespace.Terminating() {
		return
	}
	deadline := deletedAt(namespace).Add(namespacePatience)
	if r.clock.Now().Before(deadline) {
		r.wakeAt(deadline)
		return
	}
	tearingDown := r.part == interpreter.Teardown && !r.subject.tornDown
	// The delete of a thing outside needs no namespace. If the teardown does, the next visit gives that up.
	if (tearingDown && !needsNamespace(r) || r.session.Things.OutlastSubject()) && !r.progress.lacksMemory(self) {
		r.subject.tornDown = !tearingDown
		// A subject that cannot be stored for a minute is let go all the same.
		err := o.store(r, self, namespace, d)
		if err == nil || outcome.IsPending(err) || r.clock.Now().Before(deadline.Add(time.Minute)) {
			o.letGo(r, err, r.session.Finalizers.Release)
			return
		}
	}
	d.Hurry = true
	if _, err := r.session.Cleaner().Clear(r.ctx, d); outcome.IsPending(err) {
		r.result = resultOf(err)
		return
	}
	reportAbandoned(r.visit, fmt.Errorf("it has held up the deletion of the namespace for %.0f minutes: %w", namespacePatience.Minutes(), r.result.Err))
	r.result = interpreter.Result{}
}

// needsNamespace reports whether a teardown has stopped for want of what goes with the subject's namespace: a right, a
// place to write, or something that it has read there.
func needsNamespace(r *run) bool {
	if apierrors.IsForbidden(r.result.Err) || apierrors.IsNotFound(r.result.Err) {
		return true
	}
	// While the subject exists, the engine reads it too.
	var engines kube.Key
	if self := r.session.Subject(); self != nil {
		engines = self.Key
	}
	return r.result.Kind != outcome.Retry && r.task.reader.HasReadIn(namespaceOf(r.subject.key), engines)
}

// store puts the subject, as its teardown is to see it, in its progress.
func (overdueTeardowns) store(r *run, self, namespace *kube.Object, d ownership.Departure) error {
	d, err := r.session.Cleaner().Weigh(r.ctx, d)
	if err != nil {
		return err
	}
	r.env.Secrets.AddObject(self.Content())
	return r.progress.markStuck(self, d.Orphaning || r.progress.isOrphaning(self.UID), &progress.Overdue{
		Self: progress.Encode(self.Content(), r.env.Secrets), NamespaceUID: namespace.UID, Since: deletedAt(namespace),
		Unwatched: d.Unwatched, Ended: r.subject.tornDown,
	})
}

// letGo releases a subject unless storing it has failed.
func (overdueTeardowns) letGo(r *run, stored error, release func(context.Context) error) {
	if stored == nil {
		stored = release(r.ctx)
	}
	if r.add(stored); stored != nil {
		return
	}
	r.subject.wake()
	if !r.subject.tornDown {
		message := fmt.Sprintf("let %s go so that the namespace can be deleted; its teardown goes on", r.subject.key)
		warnWorkflow(r.visit, slog.LevelWarn, "teardown overdue", "TeardownOverdue", message)
	}
}

// takeOver sees to a subject that the workflow may no longer watch, as its RoleBinding has gone with the namespace.
// The teardown gets the last version that the workflow was allowed to see, and flowd removes the finalizer as itself.
func (o overdueTeardowns) takeOver(r *run) {
	if len(r.program.Teardown) == 0 && !r.program.OwnsThings {
		return
	}
	key, id := r.subject.key, mark.WorkflowOf(r.program)
	seen, resource := o.start.triggers.Forbidden(key, r.task.reader)
	if seen == nil {
		return
	}
	namespace, _ := readNamespace(r.visit, o.own)
	if namespace == nil || !namespace.Terminating() {
		return
	}
	// A flowd that may not read the subject cannot free it either. It then stays, so nothing is lost.
	live, _ := o.own.Client().Get(r.ctx, resource, key)
	if live == nil || live.UID != seen.UID || !slices.Contains(live.Finalizers(), id.Finalizer()) {
		return
	}
	// The teardown must not overtake a request, whose answer causes another visit. Nor can it run without its memory.
	if r.task.calls.Changing() || r.progress.open() != nil || r.progress.journal != nil && r.progress.lacksMemory(live) {
		return
	}
	if r.progress.hasUnnoted() && r.progress.journal.Progress().Overdue == nil {
		message := fmt.Sprintf("%s can no longer be reconciled, so its teardown may miss what the request of a once has made", key)
		warnWorkflow(r.visit, slog.LevelError, "answer unread", "AnswerUnread", message)
	}
	// This run has no steps, so the live subject does not reach the workflow.
	leaving := r.beginLeaving(live, resource)
	if len(r.program.Teardown) == 0 {
		if !leaving.session.Things.OutlastSubject() {
			return
		}
		r.subject.tornDown = true
	}
	o.letGo(r, o.store(leaving, seen, namespace, ownership.Departure{UID: live.UID}), func(ctx context.Context) error {
		return ownership.Retirement{ID: id, Client: o.own.Client(), Done: func(kube.Key, string) {}}.AbandonSubject(ctx, resource, key)
	})
}

// run goes on with the teardown of a subject that has been let go, and then deletes its objects. live is
// whatever has the subject's name now, or nil.
func (o overdueTeardowns) run(v *visit, overdue *progress.Overdue, live *kube.Object) workqueue.Standing {
	v.subject.main.takeEvents(nil, taskstate.Events{Woken: true})
	v.subject.paused = false
	namespace, err := readNamespace(v, o.own)
	if err != nil && !overdue.Ended {
		return o.remain(v.beginLeaving(nil, kube.Resource{}).add(err), kube.Resource{})
	}
	part := interpreter.Teardown
	isBack := namespace != nil && namespace.UID != overdue.NamespaceUID || live != nil && !v.progress.belongsTo(live)
	if isBack && !overdue.Ended {
		reportAbandoned(v, errNamespaceIsBack)
		overdue.Ended = true
	}
	if overdue.Ended || v.subject.tornDown {
		part = interpreter.Gone
	}
	v.goneSelf = value.Map(progress.Decode(overdue.Self, v.env.Secrets))
	r, deadline := o.windDown(v, nil, kube.Resource{}, part, false), overdue.Since.Add(namespacePatience)
	if part == interpreter.Teardown && !r.finished() && !r.pending() && needsNamespace(r) {
		if r.clock.Now().Before(deadline) {
			r.wakeAt(deadline)
		} else {
			reportAbandoned(v, fmt.Errorf("it cannot end without the namespace: %w", r.result.Err))
			r.result = interpreter.Result{}
		}
	}
	overdue.Ended = overdue.Ended || r.finished()
	r.add(v.progress.journal.Save(r.ctx))
	stored := v.progress.journal.Progress()
	d := ownership.Departure{UID: stored.Subject.UID, Orphaning: stored.Orphaning, Unwatched: overdue.Unwatched}
	if d.Overdue = !r.clock.Now().Before(deadline); !d.Overdue && r.session.Things.OutlastSubject() {
		r.wakeAt(deadline)
	}
	if isBack || namespace == nil && err == nil {
		d.Vanished = namespaceOf(v.subject.key)
	}
	return o.clear(r, d)
}

func reportAbandoned(v *visit, cause error) {
	message := fmt.Sprintf("gave up the teardown of %s, as %v", v.subject.key, cause)
	warnWorkflow(v, slog.LevelError, "teardown given up", "TeardownAbandoned", message)
}

// warnWorkflow logs a message, and records it on the workflow, since the subject's namespace takes no more events.
func warnWorkflow(v *visit, level slog.Level, logged, reason, message string) {
	// With the progress, the event would be about the subject that it names.
	bare := *v
	bare.progress.journal = nil
	session := bare.beginLeaving(nil, kube.Resource{}).session
	session.Log(level, logged, "error", message)
	session.Warn(v.ctx, reason, message, false)
}
