package ownership

import (
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// An owned object carries a mark of this workflow that has not been released.
type owned struct {
	*kube.Object
	mark mark.Mark
}

func ownedBy(workflow mark.Workflow, o *kube.Object) (owned, bool) {
	if o == nil {
		return owned{}, false
	}
	m, ok := workflow.Owns(o)
	return owned{o, m}, ok
}

// lostReference reports whether the object was given an owner reference, and has it no more.
func (o owned) lostReference() bool { return o.mark.OwnerRef && !o.OwnedBy(o.mark.Subject.UID) }

// wasFired reports whether a tick or once applied the object. Most marks need not be parsed to tell.
func wasFired(o *kube.Object) bool {
	if !o.Mentions(`scope`) {
		return false
	}
	m, _ := mark.Of(o)
	return m.Scope != ""
}

// released is the metadata patch that ends ownership. The mark stays, so that the same subject can take the object
// back, and the label goes, so that nothing watches it any more.
func released(o owned, enclosesKept bool) map[string]any {
	m := o.mark
	m.Released, m.Keep = true, mark.Kept(o.Object)
	metadata := map[string]any{
		"labels":      map[string]any{mark.Label: nil},
		"annotations": map[string]any{mark.Annotation: m.String()},
	}
	if (m.Keep || enclosesKept) && o.OwnedBy(m.Subject.UID) {
		metadata["ownerReferences"] = withoutOwner(o.Object, m.Subject.UID)
	}
	return metadata
}

// reclaimed has the metadata that moves an object from the subject with the UID former to the one in a new mark.
func reclaimed(o *kube.Object, former string, m mark.Mark, refer bool) *desired {
	d := &desired{metadata: map[string]any{"ownerReferences": withoutOwner(o, former)}}
	if refer {
		d.addOwnerReference(m.Subject, nil)
	}
	d.setEntry("annotations", mark.Annotation, m.String())
	return d
}

func referenceTo(owner mark.Subject) map[string]any {
	return map[string]any{"apiVersion": owner.APIVersion, "kind": owner.Kind, "name": owner.Name, "uid": owner.UID}
}

// withoutOwner gives an object's other owner references, or nil if there are none.
func withoutOwner(o *kube.Object, uid string) []any {
	others := slices.DeleteFunc(slices.Clone(o.OwnerReferences()), func(ref any) bool { return value.String(ref, "uid") == uid })
	if len(others) == 0 {
		return nil
	}
	return others
}
