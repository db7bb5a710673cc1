package ownership

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// TakeUp makes the subject the owner of restored objects that no run applies again, which are those of ticks and onces.
func (s *Session) TakeUp(ctx context.Context) error {
	if s.run.Subject == nil {
		return nil
	}
	if s.run.Progress != nil && s.run.Progress.Former != "" {
		for _, kind := range s.run.Progress.Kinds {
			if err := s.inventory.recordRestored(ctx, statesecret.Kind(kind)); err != nil {
				return err
			}
		}
	}
	uid := s.run.Owner.UID
	for _, o := range s.inventory.of(s.run.Key, func(o *kube.Object) bool { return o.Firsthand() && o.Mentions(uid) || !wasFired(o) || o.Terminating() }) {
		if o.mark.Subject.UID == uid && !o.lostReference() {
			continue
		}
		if err := s.takeUp(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) takeUp(ctx context.Context, o owned) error {
	refs := &desired{metadata: map[string]any{"ownerReferences": withoutOwner(o.Object, o.mark.Subject.UID)}}
	o.mark.Subject, o.mark.OwnerRef = s.run.Owner, s.canRefer(o.Key) && !mark.Kept(o.Object) && !s.isShelter(o.Object)
	var err error
	if o.mark.OwnerRef {
		refs.addOwnerReference(o.mark.Subject, nil)
		err = s.confirmSubjectStays(ctx)
	} else if !mark.Kept(o.Object) {
		err = s.holdIfAllowed(ctx)
	}
	if err != nil {
		return err
	}
	refs.setEntry("annotations", mark.Annotation, o.mark.String())
	return s.patchOwned(ctx, o, refs.metadata, "reclaimed")
}

// HasRestored reports whether any object under the subject's name is marked for another UID, and whether any is for this one.
func (w *Workflow) HasRestored(subject *kube.Object) (others, own bool) {
	for _, o := range w.inventory.of(subject.Key, spareNone) {
		others, own = others || o.mark.Subject.UID != subject.UID, own || o.mark.Subject.UID == subject.UID
	}
	return others, own
}

// Stamp shows on the subject that it has once memory of this origin.
func (s *Session) Stamp(ctx context.Context, origin string) error {
	return s.writeStamp(ctx, s.config.ID.StampName(), origin, "it has once memory, which a restore from a backup would then lose")
}

// writeStamp takes the stamp off if the origin is empty. A workflow that may not patch its subjects goes on without, and says so.
func (s *Session) writeStamp(ctx context.Context, name, origin, shows string) error {
	if s.run.Subject == nil || s.selfDeleted || s.config.Preview || s.run.Memory.unpatchable && origin != "" {
		return nil
	}
	var text any
	if current, stamped := mark.OriginOf(s.run.Subject, name); current == origin && stamped == (origin != "") {
		return nil
	} else if origin != "" {
		text = mark.Stamp(s.run.Key, origin)
	}
	change := map[string]any{"metadata": map[string]any{mark.StampField(s.run.Key): map[string]any{name: text}}}
	written, err := s.config.Cache.Patch(kube.Bookkeeping(ctx), s.guarded(s.run.Resource, s.run.Subject, change))
	switch {
	case err == nil:
		s.seeKeepingStatus(written)
	case isRefusedForGood(err):
		s.sayUnpatchable(ctx, "to show that "+shows, err)
	default:
		return failed("annotate", s.run.Resource, s.run.Key, err)
	}
	return nil
}

func (s *Session) sayUnpatchable(ctx context.Context, purpose string, refusal error) {
	s.run.Memory.unpatchable = true
	message := "cannot patch the subject " + purpose + ": " + refusal.Error()
	s.Log(slog.LevelWarn, "unprotected", "error", message)
	s.Warn(ctx, "Unprotected", message, false)
}

// seeKeepingStatus takes a new version of the subject, without losing the status that is yet to be written.
func (s *Session) seeKeepingStatus(written *kube.Object) {
	unwritten := statusOf(s.self)
	if s.see(written); unwritten != nil {
		s.self = maps.Clone(s.self)
		s.self["status"] = unwritten
	}
}

// RecordBasis keeps the subject's present basis on one of its objects, if any of them holds data. After a restart
// that tells a field which was edited away from one that the subject's CRD has dropped.
func (s *Session) RecordBasis(ctx context.Context) error {
	memory := s.run.Memory
	basis := memory.trail.basis
	if s.config.Preview || basis == (mark.Basis{}) || memory.recorded == basis || memory.trail.reshaped != 0 && memory.recorded[0] == basis[0] {
		return nil
	}
	bounds := s.config.Keeper.Bounds()
	data := s.inventory.of(s.run.Key, func(o *kube.Object) bool {
		return !bounds.HoldsData(o.Key.GroupKind()) || s.remembered.applied[o.UID].run != memory.trail.run
	})
	if s.bases = nil; len(data) > 0 && (len(s.storedBases()) > 0 || memory.recorded != mark.Basis{}) && !slices.ContainsFunc(s.bases, func(b mark.Basis) bool { return b[0] == basis[0] }) {
		resource, err := s.run.Reader.Resource(data[0].Kind())
		if err == nil {
			text, _ := json.Marshal(basis) // Numbers always marshal.
			change := map[string]any{"metadata": map[string]any{"annotations": map[string]any{mark.BasisAnnotation: string(text)}}}
			_, err = s.config.Cache.Patch(kube.Bookkeeping(ctx), s.guarded(resource, data[0].Object, change))
		}
		if err != nil && !isRefusedForGood(err) {
			return failed("annotate", resource, data[0].Key, err)
		}
	}
	memory.recorded = basis
	return nil
}
