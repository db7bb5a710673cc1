package ownership

import (
	"context"

	"flowd.dev/flowd/engine/internal/store/mark"
)

// ReleaseObjects lets go of all that the subject owns, and deletes nothing.
func (s *Session) ReleaseObjects(ctx context.Context) error {
	if err := s.inventory.confirm(ctx, s.run.Key); err != nil {
		return err
	}
	s.ForgetElsewhere()
	for _, o := range s.inventory.of(s.run.Key, spareNone) {
		if err := s.release(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) release(ctx context.Context, o owned) error {
	return s.patchOwned(ctx, o, released(o, false), "released")
}

// released is the metadata patch that ends ownership. The mark stays, so that the same subject can take
// the object back, and the label goes, so that nothing watches it any more.
func released(o owned, shelters bool) map[string]any {
	m := o.mark
	m.Released, m.Keep = true, mark.Kept(o.Object)
	metadata := map[string]any{
		"labels":      map[string]any{mark.Label: nil},
		"annotations": map[string]any{mark.Annotation: m.String()},
	}
	if (m.Keep || shelters) && o.OwnedBy(m.Subject.UID) {
		metadata["ownerReferences"] = withoutOwner(o.Object, m.Subject.UID)
	}
	return metadata
}
