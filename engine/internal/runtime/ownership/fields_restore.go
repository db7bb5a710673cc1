package ownership

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
	"flowd.dev/flowd/engine/internal/runtime/ownership/footprint"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// noteFootprint is given the object as the step's fields leave it, with everyone's managedFields.
func (w *fieldWriter) noteFootprint(trial *kube.Object, whole map[string]any) {
	w.footprint = &progress.Footprint{
		Subject: w.clusters.home.subject.owner.UID, Target: trial.UID, Given: stableHash(w.fields.content),
		Prints: footprint.Take(whole, fieldset.Parse(trial.AppliedBy(w.manager))),
	}
}

// storeFootprints comes after all the writes of a step, so that the progress is stored once. A footprint that a crash
// has lost is noted by the next run.
func (s *shares) storeFootprints(ctx context.Context, writers []fieldWriter) error {
	changed := false
	for _, w := range writers {
		at := slices.IndexFunc(w.share.Setters, func(setter progress.Setter) bool { return setter.Manager == w.manager })
		stored, noted := &w.share.Setters[at].Footprint, w.footprint
		if noted != nil && (noted.Target != stored.Target || noted.Given != stored.Given || w.wrote) {
			*stored, changed = *noted, true
		}
	}
	if !changed {
		return nil
	}
	return s.store(ctx)
}

// reclaim gives the subject's setters their fields in a copy of the object that they set them on.
func (w *fieldWriter) reclaim(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	bereft := slices.DeleteFunc(slices.Clone(w.share.Setters), func(setter progress.Setter) bool {
		return len(setter.Footprint.Prints) == 0 || setter.Footprint.Target == live.UID || live.AppliedBy(setter.Manager) != nil
	})
	if len(bereft) == 0 || w.in.preview {
		return live, nil
	}
	managed, err := w.in.client().ManagedFields(ctx, w.resource, live.Key)
	if err != nil {
		return nil, err
	}
	found := false
	for _, setter := range bereft {
		var some bool
		managed, some = footprint.Reclaim(live.Content(), managed, setter.Manager, setter.Footprint.Prints)
		found = found || some
	}
	if !found {
		return live, nil
	}
	change := map[string]any{"managedFields": []any(managed)}
	return w.send(ctx, live, metadataPatch(w.in.id.manager, w.resource, live, change), "reclaimed fields of")
}

// reclaimFired is for a restored subject. No run sets the fields of its ticks and onces again, so another subject that
// has set the same would take them along when it left.
func (s *shares) reclaimFired(ctx context.Context) error {
	home, changed := s.clusters.home, false
	isOld := func(setter progress.Setter) bool {
		return setter.Fired && len(setter.Footprint.Prints) > 0 && setter.Footprint.Subject != home.subject.owner.UID
	}
	for _, share := range s.listed() {
		if share.Cluster != (plugin.Remote{}) || !slices.ContainsFunc(share.Setters, isOld) {
			continue
		}
		resource, err := home.reader.Resource(schema.FromAPIVersionAndKind(share.APIVersion, share.Object.Kind))
		var live *kube.Object
		if err == nil {
			live, err = home.reader.Get(resource, share.Object)
		}
		if outcome.IsPending(err) {
			return err
		} else if live == nil {
			// The read wakes the subject when the object arrives, or can be watched.
			continue
		}
		if _, err := (&fieldWriter{shares: s, in: home, resource: resource, share: share}).reclaim(ctx, live); err != nil {
			return failed("reclaim the fields of", resource, share.Object, err)
		}
		for i := range share.Setters {
			share.Setters[i].Footprint.Subject, changed = home.subject.owner.UID, true
		}
	}
	if !changed {
		return nil
	}
	return s.store(ctx)
}
