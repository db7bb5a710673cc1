package ownership

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// ProtectKept takes the owner reference off objects that are kept, and off those that own one,
// or the collector would delete them.
func (s *Session) ProtectKept(ctx context.Context) error {
	s.findShelters()
	if err := s.findKeptVolumes(ctx); err != nil {
		return err
	}
	for _, o := range s.inventory.of(s.run.Key, func(o *kube.Object) bool { return !mark.Kept(o) && !s.isShelter(o) }) {
		if !o.OwnedBy(o.mark.Subject.UID) || o.Terminating() {
			continue
		}
		if !mark.Kept(o.Object) {
			if err := s.holdIfAllowed(ctx); err != nil {
				return err
			}
		}
		o.mark.OwnerRef, o.mark.Probed = false, !mark.Kept(o.Object)
		metadata := map[string]any{
			"ownerReferences": withoutOwner(o.Object, o.mark.Subject.UID),
			"annotations":     map[string]any{mark.Annotation: o.mark.String()},
		}
		if err := s.patchOwned(ctx, o, metadata, "kept"); err != nil {
			return err
		}
	}
	return nil
}

// findShelters notes which of the subject's objects own one that is kept, directly or through others.
func (s *Session) findShelters() {
	s.shelters = nil
	kept := s.inventory.of(s.run.Key, func(o *kube.Object) bool { return !mark.Kept(o) || !o.Mentions(`"ownerReferences"`) })
	if len(kept) == 0 {
		return
	}
	byUID := map[string]*kube.Object{}
	for _, o := range s.inventory.of(s.run.Key, spareNone) {
		byUID[o.UID] = o.Object
	}
	var climb func(o *kube.Object, inside kube.Key)
	climb = func(o *kube.Object, inside kube.Key) {
		for _, ref := range o.OwnerReferences() {
			if owner := byUID[value.String(ref, "uid")]; owner != nil && !s.isShelter(owner) {
				put(&s.shelters, owner.UID, inside)
				climb(owner, inside)
			}
		}
	}
	for _, o := range kept {
		climb(o.Object, o.Key)
	}
}

// findKeptVolumes adds the subject's claims that would take a kept volume with them. The read is tracked.
func (s *Session) findKeptVolumes(ctx context.Context) error {
	for _, claim := range s.inventory.of(s.run.Key, func(o *kube.Object) bool { return o.Key.GroupKind() != kube.Claims.GroupKind() }) {
		key := kube.Volumes.Key("", value.String(claim.Content(), "spec", "volumeName"))
		if key.Name == "" || s.run.Subject == nil || s.config.Preview {
			continue
		}
		if allowed, err := s.mayWatchVolumes(ctx); !allowed {
			return err
		}
		volume, err := s.run.Reader.In(s.config.Own).Get(kube.Volumes, key)
		if outcome.IsPending(err) {
			return err
		}
		if volume != nil && mark.Kept(volume) && value.String(volume.Content(), "spec", "persistentVolumeReclaimPolicy") != "Retain" {
			put(&s.shelters, claim.UID, key)
		}
	}
	return nil
}

// mayWatchVolumes asks once.
func (w *Workflow) mayWatchVolumes(ctx context.Context) (bool, error) {
	if known := w.watchesVolumes.Load(); known != nil {
		return *known, nil
	}
	allowed, err := w.config.Own.Client().May(ctx, "watch", kube.Volumes, "")
	if err != nil {
		return false, fmt.Errorf("ask for the right to watch PersistentVolumes: %w", err)
	}
	w.watchesVolumes.Store(&allowed)
	return allowed, nil
}

// ownsItsClaims is true of a StatefulSet whose claims go with it, though someone may have marked one as kept.
func ownsItsClaims(o *kube.Object) bool {
	return o.Key.GroupKind() == statefulSets && value.String(o.Content(), "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
}

func (s *Session) isShelter(o *kube.Object) bool {
	_, found := s.shelters[o.UID]
	return found
}

// leaveForKept lets go of an object in place of deleting it.
func (s *Session) leaveForKept(ctx context.Context, r removal, inside kube.Key) error {
	if err := r.in.patchOwned(ctx, r.owned, released(r.owned, true), "released"); err != nil {
		return err
	}
	s.forgetElsewhere(r.record)
	delete(s.asked, r.UID)
	s.sayLeft(ctx, r.Key, inside)
	return nil
}

func (s *Session) sayLeft(ctx context.Context, left, inside kube.Key) {
	home := cmp.Or(s.home, s)
	message := fmt.Sprintf("%s is not deleted, since that would take %s with it, which is kept", left, inside)
	home.Log(slog.LevelWarn, "not deleted", "object", left.String(), "for", message)
	home.Warn(ctx, "KeptInside", message, false)
}

func withoutOwner(o *kube.Object, uid string) []any {
	others := slices.DeleteFunc(slices.Clone(o.OwnerReferences()), func(ref any) bool { return value.String(ref, "uid") == uid })
	if len(others) == 0 {
		return nil
	}
	return others
}

func (s *Session) patchOwned(ctx context.Context, o owned, metadata map[string]any, did string) error {
	resource, err := s.run.Reader.Resource(o.Kind())
	if err == nil {
		_, err = s.config.Cache.Patch(ctx, s.guarded(resource, o.Object, map[string]any{"metadata": metadata}))
	}
	if err != nil {
		return failed("change the ownership of", resource, o.Key, err)
	}
	s.note(did, o.Key)
	return nil
}
