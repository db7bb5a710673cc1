package cluster

import (
	"cmp"
	"context"
	"slices"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/mark"
	"flowd.dev/flowd/engine/internal/outcome"
	"flowd.dev/flowd/engine/internal/value"
)

// Prune deletes what the subject owns and this run did not apply. Call it only if the run proved that.
// Objects of a kind that cannot be watched now are pruned when it can, since their arrival starts a run.
func (s *Session) Prune(ctx context.Context) error {
	spared := func(o *kube.Object) bool {
		return s.named[o.Key] || s.fired[o.Key] != "" || mark.Kept(o) || wasFired(o)
	}
	if len(s.inventory.of(s.run.Key, spared)) == 0 {
		return nil
	}
	// The order of deletes holds only for a list that is taken after all kinds have loaded.
	if err := s.inventory.check(s.run.Reader); outcome.IsPending(err) {
		return err
	}
	doomed := s.inventory.of(s.run.Key, spared)
	if slices.ContainsFunc(doomed, owned.lostReference) {
		if err := s.confirmSubjectStays(ctx); err != nil {
			return err
		}
	}
	return s.deleteInOrder(ctx, doomed, "pruned")
}

// Clear disposes of all that a subject which has left owns. It returns nil only on proof that nothing remains.
func (s *Session) Clear(ctx context.Context) error {
	return s.clear(ctx, spareNone)
}

// ClearFired is Clear for only the objects of ticks and onces.
func (s *Session) ClearFired(ctx context.Context) error {
	return s.clear(ctx, func(o *kube.Object) bool { return !wasFired(o) })
}

func wasFired(o *kube.Object) bool {
	m, _ := mark.Of(o)
	return m.Scope != ""
}

func (s *Session) clear(ctx context.Context, spared func(*kube.Object) bool) error {
	unknown := s.inventory.check(s.run.Reader)
	if outcome.IsPending(unknown) {
		return unknown
	}
	unknown = cmp.Or(unknown, s.inventory.confirm(ctx, s.run.Key))
	var doomed []owned
	for _, o := range s.inventory.of(s.run.Key, spared) {
		if !mark.Kept(o.Object) && !s.orphaned(o) {
			doomed = append(doomed, o)
		} else if err := s.release(ctx, o); err != nil {
			return err
		}
	}
	return cmp.Or(s.deleteInOrder(ctx, doomed, "deleted"), unknown)
}

// deleteInOrder deletes first what was applied last, and stops at a refusal so as to keep that order.
func (s *Session) deleteInOrder(ctx context.Context, doomed []owned, did string) error {
	// A mark's order dates from its last write, so the last run's is better, where it covers them all.
	remembered := s.run.Memory.applied
	useMarks := slices.ContainsFunc(doomed, func(o owned) bool { return remembered[o.UID] == appliedObject{} })
	slices.SortFunc(doomed, func(a, b owned) int {
		if useMarks {
			return cmp.Or(slices.Compare(b.mark.Order[:], a.mark.Order[:]), b.Key.Compare(a.Key))
		}
		return cmp.Compare(remembered[b.UID].position, remembered[a.UID].position)
	})
	for _, o := range doomed {
		if o.Terminating() {
			continue
		}
		resource, err := s.run.Reader.Resource(o.Kind())
		if err == nil {
			err = s.writeDelete(ctx, resource, o.Object)
		}
		if err != nil {
			return failed("delete", resource, o.Key, err)
		}
		s.note(did, o.Key)
	}
	return nil
}

// ProtectKept takes the owner reference off objects that were annotated to be kept, or the collector would delete them.
func (s *Session) ProtectKept(ctx context.Context) error {
	for _, o := range s.inventory.of(s.run.Key, func(o *kube.Object) bool { return !mark.Kept(o) }) {
		if !o.OwnedBy(o.mark.Subject.UID) || o.Terminating() {
			continue
		}
		o.mark.OwnerRef = false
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
