package ownership

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// SetFinalizer implements plugin.Cluster.
func (s *Session) SetFinalizer(ctx context.Context, name string, present bool) error {
	if s.run.Subject == nil {
		return outcome.Terminalf("this run has no self to put a finalizer on")
	}
	finalizers := s.run.Subject.Finalizers()
	// When a subject leaves, all are released together at the end. Any sooner and a crash could lose the rest.
	if s.run.Leaving || slices.Contains(finalizers, name) == present {
		return nil
	}
	if present {
		finalizers = append(finalizers, name)
	} else {
		finalizers = slices.DeleteFunc(finalizers, func(other string) bool { return other == name })
		if (s.needsHolding() || s.gainsFromHolding()) && !slices.ContainsFunc(finalizers, s.OwnsFinalizer) {
			finalizers = append(finalizers, s.finalizer)
		}
	}
	if err := s.Flush(ctx); err != nil {
		return err
	}
	return s.writeFinalizers(ctx, finalizers)
}

// needsHolding reports whether deleting the subject leaves work that the garbage collector cannot do.
func (s *Session) needsHolding() bool {
	return s.config.HasTeardown || s.inventory.hasBesides(s.run.Key, func(o *kube.Object) bool {
		return s.inReach(o.Key) || mark.Kept(o) || o.Terminating()
	})
}

// gainsFromHolding reports whether it leaves work that flowd also does without a finalizer, but less surely.
func (s *Session) gainsFromHolding() bool {
	for _, listed := range s.elsewhere() {
		if !listed.Promised {
			return true
		}
	}
	return s.orderMatters() || s.inventory.hasBesides(s.run.Key, func(o *kube.Object) bool {
		return s.canRefer(o.Key) && !s.isShelter(o) && !ownsItsClaims(o) || mark.Kept(o) || o.Terminating()
	})
}

// HoldIfNeeded covers a run that had no effect, and a finalizer that someone removed.
func (s *Session) HoldIfNeeded(ctx context.Context) error {
	switch {
	case s.needsHolding():
		return s.holdSubject(ctx)
	case s.run.Subject != nil && !s.Finalizes(s.run.Subject) && s.gainsFromHolding():
		return s.tryToHold(ctx)
	}
	return nil
}

// holdIfAllowed comes before the write of an object that the collector is not to delete.
func (s *Session) holdIfAllowed(ctx context.Context) error {
	if err := s.tryToHold(ctx); err != nil {
		return err
	}
	return s.placeProbe(ctx)
}

// tryToHold goes on without the finalizer if the workflow may not patch its subjects.
func (s *Session) tryToHold(ctx context.Context) error {
	if s.run.Memory.unpatchable {
		return nil
	}
	err := s.holdSubject(ctx)
	if isRefusedForGood(err) {
		s.sayUnpatchable(ctx, "to add a finalizer, so its objects may go in any order, or stay if it is deleted while flowd is down", err)
		return nil
	}
	return err
}

// holdSubject adds the engine's finalizer, unless the subject has one of the workflow's.
func (s *Session) holdSubject(ctx context.Context) error {
	if s.run.Subject == nil || s.run.Leaving || s.selfDeleted {
		return nil
	}
	if s.Finalizes(s.run.Subject) {
		// The state may have been lost since it was added.
		return s.recordFinalizer(ctx, s.run.Subject.Finalizers())
	}
	return s.writeFinalizers(ctx, append(s.run.Subject.Finalizers(), s.finalizer))
}

// ReleaseFinalizers removes the workflow's finalizers from the subject.
func (s *Session) ReleaseFinalizers(ctx context.Context) error {
	if !s.Finalizes(s.run.Subject) {
		return nil
	}
	return s.writeFinalizers(ctx, slices.DeleteFunc(s.run.Subject.Finalizers(), s.OwnsFinalizer))
}

// recordFinalizer makes sure that a restart will look for the engine's finalizer, if it is among these.
func (s *Session) recordFinalizer(ctx context.Context, finalizers []string) error {
	if !slices.Contains(finalizers, s.finalizer) || slices.Contains(s.config.State.Record().Finalizers, s.finalizer) {
		return nil
	}
	return s.config.State.Update(ctx, func(r *statesecret.Record) { statesecret.Add(&r.Finalizers, s.finalizer) })
}

func (s *Session) writeFinalizers(ctx context.Context, finalizers []string) error {
	if err := s.recordFinalizer(ctx, finalizers); err != nil {
		return err
	}
	before := s.run.Subject.Finalizers()
	written, err := s.writePatch(ctx, s.run.Subject, finalizersPatch(s.manager, s.run.Resource, s.run.Subject, finalizers))
	if err != nil {
		return failed("set the finalizers of", s.run.Resource, s.run.Key, err)
	}
	s.seeKeepingStatus(written)
	s.logMissing("added finalizer", finalizers, before)
	s.logMissing("released finalizer", before, finalizers)
	return nil
}

func (s *Session) logMissing(message string, names, from []string) {
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(from, name) })
	if len(missing) > 0 {
		s.Log(slog.LevelInfo, message, "finalizer", strings.Join(missing, ","))
	}
}

func finalizersPatch(manager string, resource kube.Resource, subject *kube.Object, finalizers []string) kube.Patch {
	if len(finalizers) == 0 {
		finalizers = nil // An empty list would be stored as one.
	}
	return guardedPatch(manager, resource, subject, map[string]any{"metadata": map[string]any{"finalizers": finalizers}})
}
