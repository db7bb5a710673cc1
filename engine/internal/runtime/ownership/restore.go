package ownership

import (
	"context"
	"fmt"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A Restorer picks up after a restore from a backup, or after the loss of the state Secret.
type Restorer struct {
	home       *cluster
	inventory  *inventory
	finalizers *Finalizers
	shares     *shares
	// progress is nil if the subject has none.
	progress *progress.Progress
}

// Reclaim makes the subject the owner of the restored objects and fields of its ticks and onces, which no run applies again.
func (r Restorer) Reclaim(ctx context.Context) error {
	subject := &r.home.subject
	if subject.object == nil {
		return nil
	}
	if r.progress != nil && r.progress.Former != "" {
		for _, kind := range r.progress.Kinds {
			if err := r.inventory.recordRestored(ctx, statesecret.Kind(kind)); err != nil {
				return err
			}
		}
		if err := r.shares.reclaimFired(ctx); err != nil {
			return err
		}
	}
	uid := subject.owner.UID
	mayBeRestored := func(o *kube.Object) bool {
		return (!o.Firsthand() || !o.Mentions(uid)) && wasFired(o) && !o.Terminating()
	}
	for _, o := range r.inventory.find(subject.key, mayBeRestored) {
		if o.mark.Subject.UID == uid && !o.lostReference() {
			continue
		}
		if err := r.reclaim(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

func (r Restorer) reclaim(ctx context.Context, o owned) (err error) {
	subject, m := &r.home.subject, o.mark
	m.Subject = subject.owner
	if m.OwnerRef = subject.canOwn(o.Key) && !mark.Kept(o.Object) && !r.home.kept.encloses(o.Object); m.OwnerRef {
		err = subject.confirmStays(ctx, r.home.client())
	} else if !mark.Kept(o.Object) {
		err = r.finalizers.addWithProbe(ctx, false)
	}
	if err != nil {
		return err
	}
	return r.home.patchOwned(ctx, o.Object, remarked(o.Object, o.mark.Subject.UID, m, m.OwnerRef).metadata, "reclaimed")
}

// HasRestored reports whether any object under the subject's name is marked for another UID, and whether any is
// marked for this one.
func (w *Workflow) HasRestored(subject *kube.Object) (others, own bool) {
	for _, o := range w.find(subject.Key, anyObject) {
		others, own = others || o.mark.Subject.UID != subject.UID, own || o.mark.Subject.UID == subject.UID
	}
	return others, own
}

// PredatesState reports whether the subject has a finalizer or an object that the record would know of, had it been
// there then.
func (w *Workflow) PredatesState(subject *kube.Object) bool {
	record := w.state.Record()
	return w.isUnrecorded(subject.Finalizers()) ||
		w.any(subject.Key, func(o *kube.Object) bool { return o.Firsthand() && !record.Covers(o.Key) })
}

// RecoverKinds finds again which kinds the workflow owns objects of, if the subject shows that the state was lost.
// The engine's finalizer shows that if it is not recorded. With predatesState, any finalizer of the workflow's does.
func (r Restorer) RecoverKinds(ctx context.Context, predatesState bool) error {
	if !r.home.id.Finalizes(r.home.subject.object) {
		return nil
	}
	names := r.home.subject.object.Finalizers()
	if !predatesState && !r.home.id.isUnrecorded(names) {
		return nil
	}
	recovery := &r.inventory.recovery
	recovery.Lock()
	defer recovery.Unlock()
	if !recovery.done {
		search := func(resource kube.Resource, err error) error { return r.searchKind(ctx, resource, err) }
		if err := r.home.client().EachKind(ctx, search); err != nil {
			return fmt.Errorf("look for owned objects, as the workflow's state was lost: %w", err)
		}
		recovery.done = true
	}
	return r.finalizers.record(ctx, names)
}

// searchKind takes a kind, or the error that a group gave when it was asked for its kinds.
func (r Restorer) searchKind(ctx context.Context, resource kube.Resource, err error) error {
	// A broken group or webhook that the workflow never used must not block its subjects for ever.
	skip := func(err error) error {
		r.home.log(slog.LevelWarn, "could not look for owned objects", "in", resource.String(), "error", err.Error())
		return nil
	}
	if err != nil && resource.Group != "" {
		return skip(err)
	} else if err != nil {
		return err
	}
	apiVersion := resource.GroupVersion().String()
	for _, namespace := range append([]string{""}, r.inventory.config.Home...) {
		var found []statesecret.Kind
		err := r.home.client().Each(ctx, resource, namespace, r.home.id.Selector(), func(listed *kube.Object) {
			if _, ours := r.home.id.Owns(listed); ours {
				statesecret.Add(&found, r.inventory.kindOf(apiVersion, listed.Key))
			}
		})
		switch {
		case apierrors.IsForbidden(err), kube.IsNotServed(err):
			// The workflow could not have applied it either.
			continue
		case err != nil && !outcome.IsPending(err) && !kinds.OfKubernetes(resource.GroupKind()):
			return skip(err)
		case err != nil:
			return err
		}
		for _, kind := range found {
			if err := r.inventory.record(ctx, kind, true); err != nil {
				return err
			}
			r.inventory.follow(kind, false)
		}
	}
	return nil
}

// Stamps keeps two annotations on the subject, by which a copy that comes from a backup shows what it is missing.
//
// The memory stamp says that the subject has once memory. The data stamp is for a subject that owns data, and holds
// its UID. A backup tool may restore a subject before its claims. A run would then create them empty, and
// the tool would skip the real ones. So a copy, which has another UID, waits for its data.
type Stamps struct {
	home       *cluster
	status     *Status
	inventory  *inventory
	brake      *Brake
	patchRight patchRight
	// progress is nil if nothing is stored for the subject.
	progress *progress.Progress
}

// SetMemory shows on the subject that it has once memory of this origin.
func (s *Stamps) SetMemory(ctx context.Context, origin string) error {
	return s.write(ctx, s.home.id.StampName(), origin, "it has once memory, which a restore from a backup would then lose")
}

// SetData keeps the data stamp true. With whole, the run has found all that it applies.
func (s *Stamps) SetData(ctx context.Context, whole bool) error {
	subject := &s.home.subject
	if subject.object == nil {
		return nil
	}
	ownsData := s.inventory.any(subject.key, func(o *kube.Object) bool { return s.brake.holdsData(o.Key) })
	switch {
	case ownsData && (whole || !s.isCopy()):
		return s.writeData(ctx, subject.object.UID)
	case whole && !s.isCopy() && s.inventory.Loaded(s.home.reader) == nil:
		return s.writeData(ctx, "")
	}
	return nil
}

// Remove takes both stamps off a subject that has left.
func (s *Stamps) Remove(ctx context.Context) error {
	if err := s.writeData(ctx, ""); err != nil {
		return err
	}
	return s.SetMemory(ctx, "")
}

// isCopy reports whether the subject's data stamp is that of another UID.
func (s *Stamps) isCopy() bool {
	uid, _ := mark.OriginOf(s.home.subject.object, s.home.id.DataStampName())
	return uid != "" && uid != s.home.subject.object.UID
}

// awaitData comes before a create. It returns the object if a restore has brought it, and nil if it may be created.
func (s *Stamps) awaitData(ctx context.Context, resource kube.Resource, key kube.Key) (*kube.Object, error) {
	subject := &s.home.subject
	if subject.leaving || !s.isCopy() || !s.brake.holdsData(key) {
		return nil, nil
	}
	if live, err := s.home.reader.Get(resource, key); live != nil || err != nil {
		return live, err
	}
	// One approval does for a subject that lacked its memory too.
	approved := s.progress != nil && s.progress.StartedAfresh()
	if !approved && !s.brake.Ask(s.home.id.AfreshRequest(subject.object))[0] {
		return nil, outcome.Waitf("DataMissing", "the subject comes from a backup, and %s has not arrived; "+
			"restore it, or have it made empty with flowd approve", key)
	}
	return nil, s.writeData(ctx, subject.object.UID)
}

func (s *Stamps) writeData(ctx context.Context, uid string) error {
	return s.write(ctx, s.home.id.DataStampName(), uid, "it owns data, which a restore from a backup could then lose")
}

// write removes the stamp if the origin is empty. A workflow that may not patch its subjects goes on without it.
func (s *Stamps) write(ctx context.Context, name, origin, shows string) error {
	subject := &s.home.subject
	if subject.object == nil || subject.deleted || s.home.preview || *s.patchRight.refused && origin != "" {
		return nil
	}
	var text any
	if current, stamped := mark.OriginOf(subject.object, name); current == origin && stamped == (origin != "") {
		return nil
	} else if origin != "" {
		text = mark.Stamp(subject.key, origin)
	}
	change := map[string]any{mark.StampField(subject.key): map[string]any{name: text}}
	patch := metadataPatch(s.home.id.manager, subject.resource, subject.object, change)
	written, err := s.home.cache.Patch(kube.Bookkeeping(ctx), patch)
	if err == nil {
		s.status.rebase(written)
	}
	return failed("annotate", subject.resource, subject.key, s.patchRight.tolerate(ctx, "to show that "+shows, err))
}

// AfreshRequest asks to go on with a restored subject, without the memory or data that has not arrived. It names the
// origin, which each fresh start changes, so that an approval does not cover a later loss.
func (id *identity) AfreshRequest(subject *kube.Object) hold.Request {
	origin, _ := mark.OriginOf(subject, id.StampName())
	return hold.Request{
		ID: "memory/" + subject.UID + "/" + origin, Object: subject.Key,
		Name: subject.Key.String() + ", to start afresh", Cause: brake.Memory,
	}
}
