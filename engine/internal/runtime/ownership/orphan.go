package ownership

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// lostReference reports whether the object was given an owner reference, and has it no more.
func (o owned) lostReference() bool { return o.mark.OwnerRef && !o.OwnedBy(o.mark.Subject.UID) }

// orphaned recognises --cascade=orphan, both before and after the collector has removed the reference.
func (s *Session) orphaned(o owned) bool {
	subject := s.run.Subject
	if !o.mark.OwnerRef || subject != nil && !subject.Terminating() {
		return false
	}
	// A restored object never had a reference to this subject.
	return o.lostReference() && o.Firsthand() || subject != nil && slices.Contains(subject.Finalizers(), metav1.FinalizerOrphanDependents)
}

// A manner is how a subject left.
type manner int

const (
	// untold is a deletion of which nothing shows whether it was to cascade.
	untold manner = iota
	cascading
	// orphaning is --cascade=orphan, which spares all its objects.
	orphaning
)

func (s *Session) mannerOf(ctx context.Context, d Departure, objects []owned) (manner, error) {
	subject, uid := s.run.Subject, d.UID
	if subject != nil {
		uid = subject.UID
	}
	switch {
	case uid == "", subject != nil && !subject.Terminating():
		return cascading, nil
	case d.Orphaning, subject != nil && slices.Contains(subject.Finalizers(), metav1.FinalizerOrphanDependents):
		return orphaning, nil
	case len(s.elsewhere()) == 0 && !slices.ContainsFunc(objects, func(o owned) bool { return !o.mark.OwnerRef && !mark.Kept(o.Object) }):
		// Each of them shows it for itself.
		return cascading, nil
	}
	probe, err := s.readProbe(ctx)
	switch {
	case err != nil:
		return untold, err
	case probe != nil && probe.Annotation(probeAnnotation) == uid && probe.OwnedBy(uid):
		return cascading, nil
	case probe != nil && probe.Annotation(probeAnnotation) == uid,
		slices.ContainsFunc(objects, func(o owned) bool { return o.mark.Subject.UID == uid && o.Firsthand() && o.lostReference() }):
		return orphaning, nil
	case slices.ContainsFunc(objects, func(o owned) bool { return o.OwnedBy(uid) }):
		return cascading, nil
	}
	return untold, nil
}

// confirmSubjectStays tells drift from --cascade=orphan. The collector's work on an object can show in the cache
// before the subject's deletion does, so only the server can say.
func (s *Session) confirmSubjectStays(ctx context.Context) error {
	if s.run.Subject == nil {
		return nil
	}
	live, err := s.config.Cache.Client().Get(ctx, s.run.Resource, s.run.Key)
	if err != nil {
		return fmt.Errorf("cannot tell whether %s still exists: %w", s.run.Key, err)
	}
	if live == nil || live.UID != s.run.Subject.UID || live.Terminating() {
		return outcome.Stale(fmt.Errorf("%s has been deleted", s.run.Key))
	}
	return nil
}
