package ownership

import (
	"context"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// Stamps keeps two annotations on the subject, by which a copy that comes from a backup shows what it is missing.
//
// The memory stamp says that the subject has once memory. The data stamp is for a Namespace that owns data, and holds
// its UID. A backup tool has to restore a Namespace before the claims in it. A run would then create them empty, and
// the tool would skip the real ones. So a copy, which has another UID, waits for its data.
type Stamps struct {
	id         *identity
	home       *cluster
	status     *Status
	inventory  *inventory
	brake      *Brake
	patchRight patchRight
	preview    bool
}

// SetMemory shows on the subject that it has once memory of this origin.
func (s *Stamps) SetMemory(ctx context.Context, origin string) error {
	return s.write(ctx, s.id.StampName(), origin, "it has once memory, which a restore from a backup would then lose")
}

// SetData keeps the data stamp of a Namespace true. With whole, the run has found all that it applies.
func (s *Stamps) SetData(ctx context.Context, whole bool) error {
	subject := &s.home.subject
	if subject.object == nil || subject.key.GroupKind() != kube.Namespaces.GroupKind() {
		return nil
	}
	ownsData := s.inventory.any(subject.key, func(o *kube.Object) bool { return s.brake.holdsData(o.Key) })
	switch {
	case ownsData && (whole || !s.isCopy()):
		return s.writeData(ctx, subject.object.UID)
	case whole && !s.isCopy() && s.inventory.check(s.home.view.reader) == nil:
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
	uid, _ := mark.OriginOf(s.home.subject.object, s.id.DataStampName())
	return uid != "" && uid != s.home.subject.object.UID
}

// awaitData comes before a create. It returns the object if a restore has brought it, and nil if it may be created.
func (s *Stamps) awaitData(ctx context.Context, resource kube.Resource, key kube.Key) (*kube.Object, error) {
	subject := &s.home.subject
	if subject.leaving || !s.isCopy() || !s.brake.holdsData(key) {
		return nil, nil
	}
	if live, err := s.home.view.reader.Get(resource, key); live != nil || err != nil {
		return live, err
	}
	if !s.brake.Ask(s.id.afreshRequest(subject.object))[0] {
		return nil, outcome.Waitf("DataMissing", "the subject comes from a backup, and %s has not arrived; "+
			"restore it, or have it made empty with flowd approve", key)
	}
	return nil, s.writeData(ctx, subject.object.UID)
}

func (s *Stamps) writeData(ctx context.Context, uid string) error {
	return s.write(ctx, s.id.DataStampName(), uid, "it owns data, which a restore from a backup could then lose")
}

// write removes the stamp if the origin is empty. A workflow that may not patch its subjects goes on without it.
func (s *Stamps) write(ctx context.Context, name, origin, shows string) error {
	subject := &s.home.subject
	if subject.object == nil || subject.deleted || s.preview || *s.patchRight.refused && origin != "" {
		return nil
	}
	var text any
	if current, stamped := mark.OriginOf(subject.object, name); current == origin && stamped == (origin != "") {
		return nil
	} else if origin != "" {
		text = mark.Stamp(subject.key, origin)
	}
	change := map[string]any{mark.StampField(subject.key): map[string]any{name: text}}
	patch := metadataPatch(s.id.manager, subject.resource, subject.object, change)
	written, err := s.home.writer.cache.Patch(kube.Bookkeeping(ctx), patch)
	if err == nil {
		s.status.rebase(written)
	} else if err = s.patchRight.tolerate(ctx, "to show that "+shows, err); err != nil {
		return failed("annotate", subject.resource, subject.key, err)
	}
	return nil
}

// AfreshRequest asks to go on with a restored subject, without the memory or data that has not arrived.
func (w *Workflow) AfreshRequest(subject *kube.Object) hold.Request {
	return w.id.afreshRequest(subject)
}

// afreshRequest names the origin, which each fresh start changes, so that an approval does not cover a later loss.
func (id *identity) afreshRequest(subject *kube.Object) hold.Request {
	origin, _ := mark.OriginOf(subject, id.StampName())
	return hold.Request{
		ID: "memory/" + subject.UID + "/" + origin, Object: subject.Key,
		Name: subject.Key.String() + ", to start afresh", Cause: brake.Memory,
	}
}
