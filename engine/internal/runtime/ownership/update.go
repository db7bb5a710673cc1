package ownership

import (
	"context"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// update brings an object of the subject's own up to date, with no request if it is.
func (a *application) update(ctx context.Context, live *kube.Object, stored mark.Mark) (*kube.Object, error) {
	marked, m := a.marked(live)
	if a.options.Update == plugin.UpdateNever {
		m.Hash = stored.Hash
		return a.updateMark(ctx, live, stored, m)
	}
	did := "updated"
	if a.isCurrent(stored, m) {
		marked.setEntry("annotations", mark.Annotation, live.Annotation(mark.Annotation))
		drifted, err := a.drifted(ctx, marked, live)
		if err != nil || !drifted && !a.hasNewValues(ctx, marked, live) {
			return live, err
		}
		if drifted {
			did = "repaired"
		}
	}
	written, err := a.rewrite(ctx, live, marked, stored, m, did)
	if a.options.Update == plugin.UpdateRecreate && err != nil {
		return recreation{a, live, stored, err}.run(ctx)
	}
	return written, err
}

// isCurrent reports whether a stored mark needs no write. After a restart only the marks give the order of deletes,
// so a step that has moved is worth a write if the subject has an object for which that order may matter.
func (a *application) isCurrent(stored, m mark.Mark) bool {
	moved := m.Order[0] != stored.Order[0] && m.Scope == "" && a.firing == nil && !a.in.isRemote()
	return m.Same(stored) && (!moved || !a.finalizers.needs.hasFinalizable())
}

func (a *application) rewrite(
	ctx context.Context, live *kube.Object, marked *desired, stored, m mark.Mark, did string,
) (_ *kube.Object, err error) {
	// The fields of a restored object belong to the backup tool, and would stay when the workflow drops them.
	if stored.Format != 0 && len(live.AppliedBy(a.id.manager)) == 0 && !a.preview {
		if live, err = a.takeFields(ctx, live, marked); err != nil {
			return nil, err
		}
	}
	version := ""
	if stored.OwnerRef || m.OwnerRef {
		// The write must fail if the garbage collector has just orphaned the object.
		version = live.Version
	}
	return a.send(ctx, live, marked.patch(a.id.manager, live.UID, version), did)
}

func (a *application) drifted(ctx context.Context, marked *desired, live *kube.Object) (bool, error) {
	if a.in.applied.earlier[live.UID].version == live.Version {
		return false, nil
	}
	if verdict := compare.Drift(marked.content, live.Content(), live.AppliedBy(a.id.manager)); verdict != compare.Unsure {
		return verdict == compare.Drifted, nil
	}
	return a.in.writer.wouldChange(ctx, marked.patch(a.id.manager, live.UID, live.Version), live)
}

// hasNewValues compares a Secret's values, which the hash in the mark leaves out.
func (a *application) hasNewValues(ctx context.Context, marked *desired, live *kube.Object) bool {
	stored, _ := live.Content()["data"].(map[string]any)
	differs := false
	for key, want := range a.secretValues() {
		differs = differs || !value.Equal(want, stored[key])
	}
	if !differs {
		return false
	}
	// Admission may have rewritten the values, so a difference alone is no reason to write.
	if last := a.in.applied.earlier[live.UID]; last.version == live.Version {
		return last.values != a.valuesHash()
	}
	changes, err := a.in.writer.wouldChange(ctx, marked.patch(a.id.manager, live.UID, live.Version), live)
	return changes || err != nil // The write itself then says what is wrong.
}

// updateMark keeps the ownership of an object whose content must not be touched.
func (a *application) updateMark(ctx context.Context, live *kube.Object, stored, m mark.Mark) (*kube.Object, error) {
	if a.isCurrent(stored, m) && live.Labels().Has(mark.Label) && (!a.refers(live) || live.OwnedBy(m.Subject.UID)) {
		return live, nil
	}
	change := reclaimed(live, stored.Subject.UID, m, a.refers(live))
	change.setEntry("labels", mark.Label, a.id.LabelValue())
	return a.send(ctx, live, metadataPatch(a.id.manager, a.resource, live, change.metadata), "reclaimed")
}
