package ownership

import (
	"slices"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// An owned object carries a mark of this workflow that has not been released.
type owned struct {
	*kube.Object
	mark mark.Mark
	// thing is set if it stands for a thing outside the cluster, and is its name in that list.
	thing string
}

func ownedBy(workflow mark.Workflow, o *kube.Object) (owned, bool) {
	if o == nil {
		return owned{}, false
	}
	m, ok := workflow.Owns(o)
	return owned{Object: o, mark: m}, ok
}

// lostReference reports whether the object was given an owner reference, and has it no more.
func (o owned) lostReference() bool { return o.mark.OwnerRef && !o.OwnedBy(o.mark.Subject.UID) }

// unprunedScope is that of an object which a reconcile applied with NoPrune.
const unprunedScope = "step"

// wasFired reports whether a tick or once applied the object, or it is treated so. Most marks need not be parsed to tell.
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

// remarked has the metadata that gives an object a new mark, and takes off its reference to the owner with the UID
// former. With refer, it gets one to the mark's subject.
func remarked(o *kube.Object, former string, m mark.Mark, refer bool) *desired {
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

// mayClaim knows a subject by name, so that one restored from a backup gets its objects back. A kept object that was
// released goes back only to the very subject that had it, or to what may be that subject's restored copy.
func (a *application) mayClaim(m mark.Mark) bool {
	if m.Workflow != a.id.String() || m.Subject.Key() != a.subject.key {
		return false
	}
	return !m.Released || !m.Keep || m.Unseen || m.Subject == a.subject.owner || a.showsCopyOf(m.Subject.UID)
}

// showsCopyOf reports whether the subject shows that it comes from a backup, perhaps of the one with this UID.
func (a *application) showsCopyOf(uid string) bool {
	isForeign := func(origin string) bool { return origin != "" && origin != a.subject.owner.UID }
	stamped, _ := mark.OriginOf(a.subject.object, a.id.StampName())
	stored := a.elsewhere.progress
	return isForeign(stamped) || stored != nil && (stored.Former == uid || isForeign(stored.Origin))
}

// markOver returns the mark that the object is to have, once it is sent over live, which may be nil.
func (a *application) markOver(live *kube.Object) mark.Mark {
	m := mark.Mark{
		Format: mark.Format, Workflow: a.id.String(), Subject: a.subject.owner, Object: a.key,
		Keep: a.options.Keep, Hash: a.hash(), Order: [2]int{a.options.Step, a.position},
		Basis: a.inputs.history.basis, Elsewhere: a.in.isRemote(),
	}
	var stored mark.Mark
	if live != nil {
		stored, _ = mark.Of(live)
	}
	// An object that a reconcile applies stays the reconcile's, even if a firing applies it too.
	ofReconcile := stored.Workflow != "" && !stored.Released && stored.Scope == ""
	if a.firing != nil && (!ofReconcile || !a.firing.IsTick && !a.in.applied.named[a.key]) {
		m.Scope = a.firing.Scope
	} else if a.options.NoPrune {
		m.Scope = unprunedScope
	}
	if a.in.isRemote() && !a.kept() && stored.Keep && !stored.Elsewhere {
		// An earlier release of flowd promised that the object would stay, which holds until someone approves.
		m.Keep, m.Elsewhere = true, false
	}
	// The mark must go on showing that an object was orphaned, or it would be deleted after the teardown.
	m.OwnerRef = a.refers(live) || a.subject.leaving && owned{Object: live, mark: stored}.lostReference()
	m.Probed = !m.OwnerRef && !m.Keep && a.subject.key != kube.Key{}
	return m
}

// marked returns the object as it is to be sent over live, which may be nil.
func (a *application) marked(live *kube.Object) *desired {
	d, m := a.overwrite().fitted(live), a.markOver(live)
	if a.refers(live) {
		d.addOwnerReference(m.Subject, live)
	}
	d.setEntry("labels", mark.Label, a.id.LabelValue())
	d.setEntry("annotations", mark.Annotation, m.String())
	return d
}

// refers reports whether the object is to have an owner reference, once it is sent over live, which may be nil.
func (a *application) refers(live *kube.Object) bool {
	kept := a.kept() || live != nil && (object.KeptBy(live.Annotation) || a.in.kept.encloses(live))
	// The garbage collector would at once delete what a teardown makes for a subject deleted in the foreground.
	mayRefer := a.subject.object != nil && (!a.subject.leaving || live != nil && live.OwnedBy(a.subject.owner.UID))
	return !kept && mayRefer && a.subject.canOwn(a.key)
}

func (a *application) kept() bool {
	return a.options.Keep || object.KeptBy(func(name string) string { return value.String(a.metadata, "annotations", name) })
}
