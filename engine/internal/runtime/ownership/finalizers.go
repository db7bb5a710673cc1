package ownership

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// Finalizers adds the workflow's finalizers to the subject, and removes them. The engine has one of its own, which it
// adds only to a subject that needs one and has none from a step.
type Finalizers struct {
	cleanupNeeds
	status     *Status
	probe      *Probe
	patchRight patchRight
}

// set adds or removes a step's finalizer.
func (f *Finalizers) set(ctx context.Context, name string, present bool) error {
	subject := &f.home.subject
	if subject.object == nil {
		return outcome.Terminalf("this run has no self to put a finalizer on")
	}
	names := subject.object.Finalizers()
	// When a subject leaves, all are removed together at the end. Any sooner and a crash could lose the cleanup.
	if subject.leaving || slices.Contains(names, name) == present {
		return nil
	}
	if present {
		names = append(names, name)
	} else {
		names = slices.DeleteFunc(names, func(other string) bool { return other == name })
		if (f.required() || f.helpful()) && !slices.ContainsFunc(names, f.home.id.OwnsFinalizer) {
			names = append(names, f.home.id.finalizer)
		}
	}
	if err := f.status.Flush(ctx); err != nil {
		return err
	}
	return f.write(ctx, names)
}

// AddIfNeeded adds the engine's finalizer after a run that wrote nothing, or after someone has removed it.
func (f *Finalizers) AddIfNeeded(ctx context.Context) error {
	switch subject := f.home.subject.object; {
	case f.required():
		return f.add(ctx)
	case subject != nil && !f.home.id.Finalizes(subject) && f.helpful():
		return f.addIfAllowed(ctx)
	}
	return nil
}

// addWithProbe comes before the write of an object that gets no owner reference. Unless the finalizer is required, a
// workflow that may not patch its subjects goes on without it.
func (f *Finalizers) addWithProbe(ctx context.Context, required bool) error {
	add := f.addIfAllowed
	if required {
		add = f.add
	}
	if err := add(ctx); err != nil {
		return err
	}
	return f.probe.place(ctx)
}

func (f *Finalizers) addIfAllowed(ctx context.Context) error {
	if *f.patchRight.refused {
		return nil
	}
	const purpose = "to add a finalizer, so its objects may go in any order, or stay if it is deleted while flowd is down"
	return f.patchRight.tolerate(ctx, purpose, f.add(ctx))
}

// add adds the engine's finalizer, unless the subject has one of the workflow's.
func (f *Finalizers) add(ctx context.Context) error {
	subject := &f.home.subject
	if subject.object == nil || subject.leaving || subject.deleted {
		return nil
	}
	if f.home.id.Finalizes(subject.object) {
		// The state may have been lost since it was added.
		return f.record(ctx, subject.object.Finalizers())
	}
	return f.write(ctx, append(subject.object.Finalizers(), f.home.id.finalizer))
}

// Release removes the workflow's finalizers from the subject.
func (f *Finalizers) Release(ctx context.Context) error {
	subject := f.home.subject.object
	if !f.home.id.Finalizes(subject) {
		return nil
	}
	return f.write(ctx, slices.DeleteFunc(subject.Finalizers(), f.home.id.OwnsFinalizer))
}

// record makes sure that a restart will look for the engine's finalizer, if it is among these.
func (f *Finalizers) record(ctx context.Context, names []string) error {
	id := f.home.id
	if !id.isUnrecorded(names) {
		return nil
	}
	return id.state.Update(ctx, func(r *statesecret.Record) { statesecret.Add(&r.Finalizers, id.finalizer) })
}

func (f *Finalizers) write(ctx context.Context, names []string) error {
	if err := f.record(ctx, names); err != nil {
		return err
	}
	subject := &f.home.subject
	live, before := subject.object, subject.object.Finalizers()
	written, err := f.home.patch(ctx, live, finalizersPatch(f.home.id.manager, subject.resource, live, names))
	if err != nil {
		return failed("set the finalizers of", subject.resource, subject.key, err)
	}
	f.status.rebase(written)
	f.logMissing("added finalizer", names, before)
	f.logMissing("released finalizer", before, names)
	return nil
}

// logMissing logs those of names that are not in from.
func (f *Finalizers) logMissing(message string, names, from []string) {
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(from, name) })
	if len(missing) > 0 {
		f.home.log(slog.LevelInfo, message, "finalizer", strings.Join(missing, ","))
	}
}

func finalizersPatch(manager string, resource kube.Resource, subject *kube.Object, names []string) kube.Patch {
	if len(names) == 0 {
		names = nil // The server would store an empty list.
	}
	return metadataPatch(manager, resource, subject, map[string]any{"finalizers": names})
}

// A patchRight remembers that the workflow may not patch the subject, so that optional patches are not tried again.
type patchRight struct {
	refused *bool
	events  *events
}

// tolerate reports a lasting refusal of an optional patch, and returns any other error.
func (p patchRight) tolerate(ctx context.Context, purpose string, err error) error {
	if !isRefusedForGood(err) {
		return err
	}
	*p.refused = true
	message := "cannot patch the subject " + purpose + ": " + err.Error()
	p.events.home.log(slog.LevelWarn, "unprotected", "error", message)
	p.events.warn(ctx, "Unprotected", message, false)
	return nil
}

// cleanupNeeds judges from the subject's objects whether its deletion needs a finalizer. It writes nothing.
type cleanupNeeds struct {
	hasTeardown bool
	home        *cluster
	inventory   *inventory
	elsewhere   *Elsewhere
	shares      *shares
	things      *Things
	// anyFinalizable is nil until hasFinalizable has looked.
	anyFinalizable *bool
}

// required reports whether deleting the subject leaves work that the garbage collector cannot do.
func (n *cleanupNeeds) required() bool {
	subject := &n.home.subject
	return n.hasTeardown || n.things.OutlastSubject() || n.inventory.any(subject.key, func(o *kube.Object) bool {
		return !subject.inReach(o.Key) && !mark.Kept(o) && !o.Terminating()
	})
}

// helpful reports whether it leaves work that flowd also does without a finalizer, but less surely.
func (n *cleanupNeeds) helpful() bool {
	for _, listed := range n.elsewhere.listed() {
		if !listed.Promised {
			return true
		}
	}
	subject := &n.home.subject
	return n.shares.outlastSubject() || n.orderMatters() || n.inventory.any(subject.key, func(o *kube.Object) bool {
		collectable := subject.canOwn(o.Key) && !n.home.kept.encloses(o) && !ownsItsClaims(o)
		return !collectable && !mark.Kept(o) && !o.Terminating()
	})
}

// orderMatters reports whether a finalizable object follows one of another step, which may be its controller.
func (n *cleanupNeeds) orderMatters() bool {
	key := n.home.subject.key
	finalizable := n.inventory.find(key, isFinalizable)
	if len(finalizable) == 0 {
		return false
	}
	stepOf := func(o owned) int { return cmp.Or(n.home.applied.current[o.UID].step, o.mark.Order[0]) }
	last := stepOf(slices.MaxFunc(finalizable, func(a, b owned) int { return cmp.Compare(stepOf(a), stepOf(b)) }))
	notKept := n.inventory.find(key, func(o *kube.Object) bool { return !mark.Kept(o) })
	return slices.ContainsFunc(notKept, func(o owned) bool { return stepOf(o) < last })
}

// hasFinalizable looks only once in a run.
func (n *cleanupNeeds) hasFinalizable() bool {
	if n.anyFinalizable == nil {
		n.anyFinalizable = new(n.inventory.any(n.home.subject.key, isFinalizable))
	}
	return *n.anyFinalizable
}

// isFinalizable is true of an object whose deletion may need some controller to be still running.
func isFinalizable(o *kube.Object) bool {
	return (!kinds.OfKubernetes(o.Key.GroupKind()) || hasOwnFinalizer(o)) && !mark.Kept(o)
}

// ownsItsClaims is true of a StatefulSet whose claims are deleted with it, though someone may have marked one as kept.
func ownsItsClaims(o *kube.Object) bool {
	return o.Key.GroupKind() == schema.GroupKind{Group: "apps", Kind: "StatefulSet"} &&
		value.String(o.Content(), "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
}
