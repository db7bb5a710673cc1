package ownership

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A Restorer picks up after a restore from a backup, or after the loss of the state Secret.
type Restorer struct {
	id         *identity
	home       *cluster
	inventory  *inventory
	finalizers *Finalizers
	// progress is nil if the subject has none.
	progress *progress.Progress
}

// Reclaim makes the subject the owner of the restored objects of its ticks and onces, which no run applies again.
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
	return r.home.patchOwned(ctx, o.Object, reclaimed(o.Object, o.mark.Subject.UID, m, m.OwnerRef).metadata, "reclaimed")
}

// HasRestored reports whether any object under the subject's name is marked for another UID, and whether any is
// marked for this one.
func (w *Workflow) HasRestored(subject *kube.Object) (others, own bool) {
	for _, o := range w.inventory.find(subject.Key, anyObject) {
		others, own = others || o.mark.Subject.UID != subject.UID, own || o.mark.Subject.UID == subject.UID
	}
	return others, own
}

// RecoverKinds finds again which kinds the workflow owns objects of, if the subject shows that the state was lost.
// The engine's finalizer shows that if it is not recorded. With predatesState, any finalizer of the workflow's does.
func (r Restorer) RecoverKinds(ctx context.Context, predatesState bool) error {
	if !r.id.finalizes(r.home.subject.object) {
		return nil
	}
	names := r.home.subject.object.Finalizers()
	if !predatesState && (!slices.Contains(names, r.id.finalizer) || r.id.recorded(r.id.finalizer)) {
		return nil
	}
	recovery := &r.inventory.recovery
	recovery.Lock()
	defer recovery.Unlock()
	if !recovery.done {
		if err := r.searchAllKinds(ctx); err != nil {
			return fmt.Errorf("look for owned objects, as the workflow's state was lost: %w", err)
		}
		recovery.done = true
	}
	return r.finalizers.record(ctx, names)
}

// An unlistedError is a failure to list a custom kind.
type unlistedError struct{ error }

func (r Restorer) searchAllKinds(ctx context.Context) error {
	return r.home.client().EachKind(ctx, func(resource kube.Resource, err error) error {
		if err == nil {
			err = r.searchKind(ctx, resource)
		}
		// A broken group or webhook that the workflow never used must not block its subjects for ever.
		if _, unlisted := errors.AsType[*unlistedError](err); unlisted || resource.Kind == "" && resource.Group != "" {
			r.home.log.print(slog.LevelWarn, "could not look for owned objects", "in", resource.String(), "error", err.Error())
			return nil
		}
		return err
	})
}

func (r Restorer) searchKind(ctx context.Context, resource kube.Resource) error {
	apiVersion := resource.GroupVersion().String()
	for _, namespace := range append([]string{""}, r.inventory.config.Home...) {
		list, err := r.home.client().List(ctx, resource, namespace, metav1.ListOptions{LabelSelector: r.id.Selector()})
		switch {
		case apierrors.IsForbidden(err), kube.IsNotServed(err):
			// The workflow could not have applied it either.
			continue
		case err != nil && !kinds.MayBeBuiltIn(apiVersion):
			return &unlistedError{err}
		case err != nil:
			return err
		}
		for _, listed := range list.Objects {
			if _, ours := r.id.Owns(listed); ours {
				kind := r.inventory.kindOf(apiVersion, listed.Key)
				if err := r.inventory.record(ctx, kind, true); err != nil {
					return err
				}
				r.inventory.follow(kind, false)
			}
		}
	}
	return nil
}
