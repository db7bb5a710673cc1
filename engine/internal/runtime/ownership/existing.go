package ownership

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// handleExisting updates an object that is the subject's, and leaves, refuses or adopts any other.
func (a *application) handleExisting(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	a.in.secrets.AddObject(live.Content())
	theirs, isMarked := mark.Of(live)
	_, appliedBefore := a.in.applied.earlier[live.UID]
	ours := isMarked && a.mayClaim(theirs) ||
		// Replacing an object with a plain manifest wipes its mark, and is drift like any other.
		!isMarked && appliedBefore && a.options.Update != plugin.UpdateNever
	if !ours || live.Terminating() {
		// This wakes the run when the object changes. If it cannot be watched, back-off has to do.
		_, _ = a.in.reader.Get(a.resource, a.key)
	}
	switch {
	case live.Terminating() && (ours || a.options.Update == plugin.UpdateNever):
		return nil, outcome.Waitf("Terminating", "%s is being deleted, and will be made again once it is gone", a.key)
	case ours:
		return a.update(ctx, live, theirs)
	case a.options.Update == plugin.UpdateNever:
		return live, nil
	case isMarked && !theirs.Released:
		return nil, &outcome.Error{Kind: outcome.Retry, Err: fmt.Errorf("%s belongs to %s", a.key, theirs.Owner())}
	}
	return a.adopt(ctx, live)
}

// update brings an object of the subject's own up to date, with no request if it is.
func (a *application) update(ctx context.Context, live *kube.Object, stored mark.Mark) (_ *kube.Object, err error) {
	m, last := a.markOver(live), a.in.applied.earlier[live.UID]
	if a.options.Update == plugin.UpdateNever {
		m.Hash = stored.Hash
		return a.updateMark(ctx, live, stored, m)
	}
	current := a.isCurrent(stored, m)
	if current && last.version == live.Version && last.values == a.valuesHash() {
		return live, nil
	}
	if a.replicas, err = a.overwrite().replicasField(ctx, live); err != nil {
		return nil, err
	}
	marked, did := a.marked(live), "updated"
	if current {
		marked.setEntry("annotations", mark.Annotation, live.Annotation(mark.Annotation))
		drifted, err := a.drifted(ctx, marked, live)
		if err != nil || !drifted && !a.hasNewValues(ctx, marked, live) {
			return live, err
		}
		if drifted {
			did = "repaired"
		}
	}
	// The fields of a restored object belong to the backup tool, and would stay when the workflow drops them.
	restored := stored.Format != 0 && len(live.AppliedBy(a.id.manager)) == 0 && !a.in.preview
	// The write must fail if the garbage collector has just orphaned the object.
	marked.pinned = marked.pinned || stored.OwnerRef || m.OwnerRef
	written, err := a.overwrite().run(ctx, live, marked, func(latest *kube.Object) (*kube.Object, error) {
		live = latest
		return a.rewrite(ctx, live, marked, restored, did)
	})
	if a.options.Update == plugin.UpdateRecreate && err != nil {
		return recreation{a, live, stored, err}.run(ctx)
	}
	return written, err
}

// isCurrent reports whether a stored mark needs no write. After a restart only the marks give the order of deletes,
// so a step that has moved is worth a write if the subject has an object for which that order may matter.
func (a *application) isCurrent(stored, m mark.Mark) bool {
	moved := m.Order[0] != stored.Order[0] && m.Scope == "" && a.firing == nil && !a.in.isRemote()
	return m.Same(stored) && (!moved || !a.finalizers.hasFinalizable())
}

// rewrite applies over an object. With alone, it first leaves nobody else with a share in the fields.
func (a *application) rewrite(
	ctx context.Context, live *kube.Object, marked *desired, alone bool, did string,
) (_ *kube.Object, err error) {
	if alone {
		if live, err = a.takeFields(ctx, live, marked); err != nil {
			return nil, err
		}
	}
	version := ""
	if marked.pinned {
		version = live.Version
	}
	return a.send(ctx, live, marked.patch(a.id.manager, live.UID, version), did)
}

func (a *application) drifted(ctx context.Context, marked *desired, live *kube.Object) (bool, error) {
	verdict := compare.Drift(marked.content, live.Content(), live.AppliedBy(a.id.manager))
	if verdict == compare.Drifted {
		return true, nil
	}
	if unwanted, err := a.overwrite().hasUnwanted(ctx, live); unwanted || err != nil || verdict == compare.Intact {
		return unwanted, err
	}
	return a.in.wouldChange(ctx, marked.patch(a.id.manager, live.UID, live.Version), live)
}

// hasNewValues compares a Secret's values, which the hash in the mark leaves out.
func (a *application) hasNewValues(ctx context.Context, marked *desired, live *kube.Object) bool {
	stored, differs := value.Map(live.Content(), "data"), false
	for key := range a.secretValues() {
		want, sent := value.Field(marked.content, "data", key)
		differs = differs || sent && !value.Equal(want, stored[key])
	}
	if !differs {
		return false
	}
	if a.in.applied.earlier[live.UID].version == live.Version {
		return true
	}
	// Admission may have rewritten the values, so a difference alone is no reason to write.
	changes, err := a.in.wouldChange(ctx, marked.patch(a.id.manager, live.UID, live.Version), live)
	return changes || err != nil // The write itself then says what is wrong.
}

// updateMark keeps the ownership of an object whose content must not be touched.
func (a *application) updateMark(ctx context.Context, live *kube.Object, stored, m mark.Mark) (*kube.Object, error) {
	if a.isCurrent(stored, m) && live.Labels().Has(mark.Label) && (!a.refers(live) || live.OwnedBy(m.Subject.UID)) {
		return live, nil
	}
	change := remarked(live, stored.Subject.UID, m, a.refers(live))
	change.setEntry("labels", mark.Label, a.id.LabelValue())
	return a.send(ctx, live, metadataPatch(a.id.manager, a.resource, live, change.metadata), "reclaimed")
}

// adopt takes over an object that no subject owns, if the step allows that. It takes only the version that was judged.
func (a *application) adopt(ctx context.Context, live *kube.Object) (_ *kube.Object, err error) {
	allowed := false
	if a.options.Adopt != nil {
		if allowed, err = a.options.Adopt(live.Content()); err != nil {
			return nil, err
		}
	}
	switch {
	case live.Terminating():
		return nil, outcome.Waitf("Terminating", "another %s is being deleted, and this one will be made once it is gone", a.key)
	case !allowed:
		refusal := fmt.Errorf("%s exists and is not this workflow's; delete it, or let the step adopt it", a.key)
		return nil, &outcome.Error{Kind: outcome.Retry, Err: refusal}
	}
	marked := a.marked(live)
	marked.pinned = true
	return a.overwrite().run(ctx, live, marked, func(live *kube.Object) (*kube.Object, error) {
		// The fields are taken first: once the apply has written the mark, no later run would adopt the object again.
		return a.rewrite(ctx, live, marked, true, "adopted")
	})
}

// takeFields leaves no other manager with a share in the fields that are about to be applied.
func (a *application) takeFields(ctx context.Context, live *kube.Object, marked *desired) (*kube.Object, error) {
	trial := marked.patch(a.id.manager, live.UID, live.Version)
	trial.DryRun = true
	result, err := a.in.client().PatchWhole(ctx, trial)
	if err != nil {
		return nil, err
	}
	managers, shared, err := soleOwnership(result, a.id.manager)
	if err != nil || !shared {
		return live, err
	}
	handover := metadataPatch(a.id.manager, a.resource, live, map[string]any{"managedFields": managers})
	return a.send(ctx, live, handover, "took over the fields of")
}

// soleOwnership takes the fields that manager applied out of all other managers' sets. A field that an earlier
// owner set to the same value would otherwise stay when the workflow drops it.
func soleOwnership(applied map[string]any, manager string) (entries []metav1.ManagedFieldsEntry, shared bool, err error) {
	entries = (&unstructured.Unstructured{Object: applied}).GetManagedFields()
	sets := make([]*fieldpath.Set, len(entries))
	ours := -1
	for i, entry := range entries {
		sets[i] = &fieldpath.Set{}
		if entry.FieldsV1 == nil {
			continue
		}
		text, _ := json.Marshal(entry.FieldsV1) // It was JSON a moment ago.
		if err := sets[i].FromJSON(bytes.NewReader(text)); err != nil {
			return nil, false, err
		}
		if entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply {
			ours = i
		}
	}
	for i := range entries {
		if ours < 0 || i == ours || sets[i].Intersection(sets[ours]).Empty() {
			continue
		}
		shared = true
		text, err := sets[i].Difference(sets[ours]).ToJSON()
		if err != nil {
			return nil, false, err
		}
		if err := entries[i].FieldsV1.UnmarshalJSON(text); err != nil {
			return nil, false, err
		}
	}
	return entries, shared, nil
}
