package ownership

import (
	"cmp"
	"context"
	"fmt"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// update brings an object of the subject's own up to date, with no request if it is.
func (a application) update(ctx context.Context, live *kube.Object, stored mark.Mark) (*kube.Object, error) {
	marked, m := a.marked(live)
	if a.options.Update == plugin.UpdateNever {
		m.Hash = stored.Hash
		return a.remark(ctx, live, stored, m)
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
		return a.recreate(ctx, live, stored, err)
	}
	return written, err
}

func (a application) rewrite(ctx context.Context, live *kube.Object, marked *desired, stored, m mark.Mark, did string) (_ *kube.Object, err error) {
	// The fields of a restored object are the backup tool's, and would stay when the workflow drops them.
	if stored.Format != 0 && len(live.AppliedBy(a.manager)) == 0 && !a.config.Preview {
		if live, err = a.takeFields(ctx, live, marked); err != nil {
			return nil, err
		}
	}
	version := ""
	if stored.OwnerRef || m.OwnerRef {
		// The collector may have just orphaned it.
		version = live.Version
	}
	return a.send(ctx, live, marked.patch(a.manager, live.UID, version), did)
}

func (a application) drifted(ctx context.Context, marked *desired, live *kube.Object) (bool, error) {
	if a.run.Memory.applied[live.UID].version == live.Version {
		return false, nil
	}
	verdict := compare.Drift(marked.content, live.Content(), live.AppliedBy(a.manager))
	if verdict != compare.Unsure {
		return verdict == compare.Drifted, nil
	}
	return a.wouldChange(ctx, marked.patch(a.manager, live.UID, live.Version), live)
}

// hasNewValues covers a Secret's values, of which the mark says nothing.
func (a application) hasNewValues(ctx context.Context, marked *desired, live *kube.Object) bool {
	stored, _ := live.Content()["data"].(map[string]any)
	differs := false
	for key, want := range a.secretValues() {
		differs = differs || !value.Equal(want, stored[key])
	}
	if !differs {
		return false
	}
	// Admission may have rewritten the values, so a difference alone is no reason to write.
	if last := a.run.Memory.applied[live.UID]; last.version == live.Version {
		return last.values != a.valuesHash()
	}
	changes, err := a.wouldChange(ctx, marked.patch(a.manager, live.UID, live.Version), live)
	return changes || err != nil // The write itself then says what is wrong.
}

// wouldChange asks the server by a dry run.
func (w *Workflow) wouldChange(ctx context.Context, patch kube.Patch, live *kube.Object) (bool, error) {
	patch.DryRun = true
	result, err := w.config.Cache.Patch(ctx, patch)
	if err != nil {
		return false, err
	}
	difference := compare.Difference(live.Content(), result.Content())
	if metadata, ok := difference["metadata"].(map[string]any); ok {
		// An empty list that the server will not store still counts as a new generation.
		delete(metadata, "generation")
		if len(metadata) == 0 {
			delete(difference, "metadata")
		}
	}
	return len(difference) > 0, nil
}

// remark keeps the ownership of an object whose content must not be touched.
func (a application) remark(ctx context.Context, live *kube.Object, stored, m mark.Mark) (*kube.Object, error) {
	if a.isCurrent(stored, m) && live.Labels().Has(mark.Label) && (!a.refers(live) || live.OwnedBy(m.Subject.UID)) {
		return live, nil
	}
	refs := &desired{metadata: map[string]any{"ownerReferences": withoutOwner(live, stored.Subject.UID)}}
	if a.refers(live) {
		refs.addOwnerReference(m.Subject, nil)
	}
	refs.setEntry("labels", mark.Label, a.config.ID.LabelValue())
	refs.setEntry("annotations", mark.Annotation, m.String())
	return a.send(ctx, live, a.guarded(a.resource, live, map[string]any{"metadata": refs.metadata}), "reclaimed")
}

// recreate replaces an object that the server will not update, if the manifest's own change is the reason.
func (a application) recreate(ctx context.Context, live *kube.Object, stored mark.Mark, refusal error) (*kube.Object, error) {
	if err := a.checkReplaceable(ctx, live, stored, refusal); err != nil {
		return nil, err
	}
	if inside, found, err := a.keptWithin(ctx, live); found || err != nil {
		return nil, cmp.Or(err, fmt.Errorf("it is not recreated, since that would take %s with it, which is kept: %w", inside, refusal))
	}
	switch allowed, err := a.mayRecreate(owned{live, stored}); {
	case err != nil:
		return nil, err
	case !allowed && a.firing != nil:
		// The step would not be run again.
		return nil, outcome.Waitf(brake.Reason, "%s has to be deleted and made again, which the brake has not allowed", a.key)
	case !allowed:
		return live, nil
	}
	if err := a.writeDelete(ctx, a.resource, live); err != nil {
		return nil, err
	}
	a.note("deleted to recreate", a.key)
	delete(cmp.Or(a.home, a.Session).asked, live.UID)
	// If finalizers hold the old one, this conflicts, and the next run waits for it to go.
	return a.create(ctx)
}

func (a application) mayRecreate(o owned) (bool, error) {
	home := cmp.Or(a.home, a.Session)
	// The brake goes by all that the workflow owns.
	if err := home.inventory.check(home.run.Reader); outcome.IsPending(err) {
		return false, err
	}
	request, err := a.explain(o, true)
	if err != nil {
		return false, err
	}
	// A tick is the passing of time, but an edit of it could take data all the same.
	if home.run.Timer != "" {
		if request.Cause = brake.Meant; home.run.AfterEdit && home.config.Keeper.Bounds().HoldsData(o.Key.GroupKind()) {
			request.Cause = brake.Edit
		}
	}
	request.Name += ", to be made again"
	return a.Ask(request)[0], nil
}
