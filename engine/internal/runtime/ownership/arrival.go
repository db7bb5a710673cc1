package ownership

import (
	"context"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// A backup tool restores claims before other subjects, but it cannot restore them before their Namespace. A run for
// that would make them anew and empty, and the tool would then pass over the real ones. So a Namespace that owns data
// is stamped with its UID, and a copy that has another UID waits for its data.

// AfreshRequest asks to go on with a restored subject, without what has not arrived.
// Each fresh start gives the memory a new origin, so that its approval does not cover a later loss.
func (w *Workflow) AfreshRequest(subject *kube.Object) hold.Request {
	origin, _ := mark.OriginOf(subject, w.config.ID.StampName())
	return hold.Request{ID: "memory/" + subject.UID + "/" + origin, Object: subject.Key, Name: subject.Key.String() + ", to start afresh", Cause: brake.Memory}
}

func (s *Session) awaitsData() bool {
	uid, _ := mark.OriginOf(s.run.Subject, s.config.ID.DataStampName())
	return uid != "" && uid != s.run.Subject.UID
}

// awaitRestore comes before a create. It returns the object if that has arrived, and nil if it may be made.
func (a application) awaitRestore(ctx context.Context) (*kube.Object, error) {
	if a.home != nil || a.run.Leaving || !a.awaitsData() || !a.config.Keeper.Bounds().HoldsData(a.key.GroupKind()) {
		return nil, nil
	}
	if live, err := a.run.Reader.Get(a.resource, a.key); live != nil || err != nil {
		return live, err
	}
	if !a.Ask(a.AfreshRequest(a.run.Subject))[0] {
		return nil, outcome.Waitf("DataMissing", "the subject comes from a backup, and %s has not arrived; restore it, or have it made empty with flowd approve", a.key)
	}
	return nil, a.stampData(ctx, a.run.Subject.UID)
}

// StampData keeps the stamp of a Namespace true. With whole, the run has found all that it applies.
func (s *Session) StampData(ctx context.Context, whole bool) error {
	if s.run.Subject == nil || s.run.Key.GroupKind() != kube.Namespaces.GroupKind() {
		return nil
	}
	bounds := s.config.Keeper.Bounds()
	ownsData := s.inventory.hasBesides(s.run.Key, func(o *kube.Object) bool { return !bounds.HoldsData(o.Key.GroupKind()) })
	switch {
	case ownsData && (whole || !s.awaitsData()):
		return s.stampData(ctx, s.run.Subject.UID)
	case whole && !s.awaitsData() && s.inventory.check(s.run.Reader) == nil:
		return s.stampData(ctx, "")
	}
	return nil
}

func (s *Session) stampData(ctx context.Context, uid string) error {
	return s.writeStamp(ctx, s.config.ID.DataStampName(), uid, "it owns data, which a restore from a backup could then lose")
}

// Unstamp takes the workflow's stamps off a subject that has left.
func (s *Session) Unstamp(ctx context.Context) error {
	if err := s.stampData(ctx, ""); err != nil {
		return err
	}
	return s.Stamp(ctx, "")
}
