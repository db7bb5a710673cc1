package ownership

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// settledFields are digests of the fields that a setter gave, and of those that it then held, at a version of an object.
type settledFields struct{ given, held, version string }

func (c *stepCluster) SetFields(
	ctx context.Context, targets []plugin.Object, fields map[string]any, by plugin.Setter,
) ([]plugin.Object, error) {
	if len(targets) == 0 {
		return nil, nil
	}
	return route(c, targets[0], func(in *cluster) ([]plugin.Object, error) { return c.shares.set(ctx, in, targets, fields, by) })
}

// set gives a result for each target, which is nil for one that failed.
func (s *shares) set(
	ctx context.Context, in *cluster, targets []plugin.Object, fields map[string]any, by plugin.Setter,
) ([]plugin.Object, error) {
	if s.progress == nil {
		return nil, outcome.Terminalf("the step sets fields, and its Needs does not say so")
	}
	// All are listed before the first write, so that the list is stored once.
	writers, listed := make([]fieldWriter, len(targets)), len(s.listed())
	for i, target := range targets {
		live, resource, err := in.target(target)
		if err != nil {
			return nil, err
		}
		if resource.Unwatchable {
			return nil, outcome.Terminalf("%s cannot be watched, so fields could not be kept; write mergePatch", live.Key)
		}
		w := fieldWriter{shares: s, in: in, resource: resource, byStep: true}
		if w.fields, err = fieldsFor(live, resource, fields); err != nil {
			return nil, err
		}
		w.share, w.manager = s.enter(in, live, by)
		writers[i] = w
	}
	if in.firing != nil && len(writers) > 0 {
		s.forgetVanished(ctx, in, writers[0].resource, writers[0].share, listed)
	}
	results, problems := make([]plugin.Object, len(targets)), make([]error, len(targets))
	for i := range writers {
		w := &writers[i]
		key := w.share.Object
		live, err := w.converge(ctx, in.seen[key])
		err = in.mendRemovedVersion(ctx, w.resource, key, err)
		switch problems[i] = failed("set fields of", w.resource, key, err); {
		case err != nil:
		case in.subject.is(key):
			results[i] = s.effects.status.self()
		default:
			results[i] = mark.Unstamped(live)
		}
	}
	return results, outcome.Combine(append(problems, s.storeFootprints(ctx, writers)))
}

// fieldsFor makes an apply of some fields of an object.
func fieldsFor(live *kube.Object, resource kube.Resource, fields map[string]any) (*desired, error) {
	if _, given := fields["status"]; given && resource.HasStatus {
		return nil, outcome.Terminalf("fields cannot hold the status of %s, which is a subresource; set the status instead", live.Key)
	}
	identity := map[string]any{"apiVersion": live.APIVersion, "kind": live.Key.Kind, "metadata": map[string]any{"name": live.Key.Name}}
	content := value.Merge(identity, fields)
	if key := kube.KeyOf(content); key.Namespace != "" && key.Namespace != live.Key.Namespace ||
		content["apiVersion"] != live.APIVersion || key.Kind != live.Key.Kind || key.Name != live.Key.Name {
		return nil, outcome.Terminalf("fields cannot change the apiVersion, kind, namespace or name of %s", live.Key)
	}
	d, err := newDesired(content, resource, live.Key)
	if err != nil {
		return nil, err
	}
	if path := d.manifest.FirstNull(); path != nil {
		return nil, outcome.Terminalf("fields has null for %s; write omit to give the field up, or remove it with mergePatch", path)
	}
	return d.with(d.manifest.WithoutNils()), nil
}

// A fieldWriter makes what one setter holds of an object equal to some fields.
type fieldWriter struct {
	*shares
	in       *cluster
	resource kube.Resource
	share    *progress.Share
	manager  string
	// fields is nil if all are to be given up. byStep is false then too.
	fields *desired
	byStep bool
	// footprint is set once the server has shown what the setter holds, and wrote once it has taken a write.
	footprint *progress.Footprint
	wrote     bool
}

func (w *fieldWriter) converge(ctx context.Context, live *kube.Object) (_ *kube.Object, err error) {
	if live, err = w.reclaim(ctx, live); err != nil {
		return nil, err
	}
	held := fieldset.Parse(live.AppliedBy(w.manager))
	if !w.byStep {
		if len(held) == 0 {
			return live, nil
		}
		if w.fields, err = fieldsFor(live, w.resource, nil); err != nil {
			return nil, err
		}
	}
	w.in.secrets.AddObject(w.fields.content)
	if w.isSettled(live) {
		return live, nil
	}
	delete(*w.settled, w.name())
	returned := w.toReturn(live, held)
	if live, err = w.apply(ctx, live, returned); err != nil {
		return nil, err
	}
	// A preview's server never learns that a field has changed hands.
	if len(returned) > 0 && !w.in.preview {
		if live, err = w.disown(ctx, live, returned); err == nil {
			live, err = w.apply(ctx, live, nil)
		}
	}
	if err == nil && w.in.firing == nil {
		put(w.settled, w.name(), w.settledAt(live))
	}
	return live, err
}

func (w *fieldWriter) name() setterOf { return setterOf{w.share.Name(), w.manager} }

func (w *fieldWriter) settledAt(live *kube.Object) settledFields {
	return settledFields{stableHash(w.fields.content), stableHash(live.AppliedBy(w.manager)), live.Version}
}

// isSettled needs no request. Whoever edits one of the fields takes it out of what the setter holds.
func (w *fieldWriter) isSettled(live *kube.Object) bool {
	last, now := (*w.settled)[w.name()], w.settledAt(live)
	if last == now || last.given != now.given || last.held != now.held {
		return last == now
	}
	// Nobody holds the name, so the metadata would seem to have drifted.
	held := fieldset.Parse(live.AppliedBy(w.manager)).With(fieldset.Path{fieldset.Field("metadata"), fieldset.Field("name")}, nil)
	text, _ := json.Marshal(held) // Plain values always marshal.
	return compare.Drift(w.fields.content, live.Content(), text) == compare.Intact
}

// heldBy is what some of the field managers that set fields hold.
func heldBy(o *kube.Object, pick func(manager string) bool) (held fieldset.Set) {
	for _, manager := range o.Appliers() {
		if mark.SetsFields(manager) && pick(manager) {
			held = held.Union(fieldset.Parse(o.AppliedBy(manager)))
		}
	}
	return held
}

func (w *fieldWriter) isSubjects(manager string) bool {
	return slices.ContainsFunc(w.share.Setters, func(setter progress.Setter) bool { return setter.Manager == manager })
}

// toReturn picks the fields that the subject is giving up, and that had a value before.
func (w *fieldWriter) toReturn(live *kube.Object, held fieldset.Set) []progress.Former {
	ofSiblings := heldBy(live, func(manager string) bool { return manager != w.manager && w.isSubjects(manager) })
	return slices.DeleteFunc(slices.Clone(w.share.Former), func(f progress.Former) bool {
		return held.At(f.Path...) == nil || f.Path.In(w.fields.content) != nil || ofSiblings.At(f.Path...) != nil
	})
}

// apply asks by a dry run what the fields would change, and sends them unless that is nothing. Former values go back in
// the same write, since the object may be invalid with only a part of the change.
func (w *fieldWriter) apply(ctx context.Context, live *kube.Object, returned []progress.Former) (_ *kube.Object, err error) {
	body := w.fields.content
	for _, f := range returned {
		body = value.Map(f.Path.Put(body, live.Content(), progress.Decode(f.Value, w.in.secrets)))
	}
	// An apply that names a UID cannot create the object.
	patch := w.fields.with(body).patch(w.manager, live.UID, "")
	dryRun := patch
	dryRun.DryRun = true
	whole, err := w.in.client().PatchWhole(ctx, dryRun)
	if err != nil {
		return nil, err
	}
	trial := kube.NewObject(whole)
	defer func() {
		if err == nil && w.byStep && len(returned) == 0 {
			w.noteFootprint(trial, whole)
		}
	}()
	if w.holdsTheSame(live, trial) {
		return live, nil
	}
	if err := w.checkRivals(live, trial, returned); err != nil {
		return nil, err
	}
	// Many subjects may add to one object at once. Only a write that overrides something rests on the version.
	overrides := w.noteFormer(live, trial) || len(returned) > 0
	if err := w.prepare(ctx); err != nil {
		return nil, err
	}
	if w.in.subject.is(live.Key) && w.byStep {
		live = w.in.subject.object // Preparing may have made a new version of it.
	}
	if patch.Yield = !overrides; overrides {
		patch = w.fields.with(body).patch(w.manager, live.UID, live.Version)
	}
	did := "set fields of"
	if !w.byStep {
		did = "gave up fields of"
	}
	return w.send(ctx, live, patch, did)
}

// holdsTheSame compares only the setter's own fields, since others may have written since live was read.
func (w *fieldWriter) holdsTheSame(live, trial *kube.Object) bool {
	held := fieldset.Parse(live.AppliedBy(w.manager))
	if len(held) == 0 {
		return !differs(live, trial) && len(trial.AppliedBy(w.manager)) == 0
	}
	return slices.Equal(live.AppliedBy(w.manager), trial.AppliedBy(w.manager)) &&
		value.Equal(held.Extract(live.Content()), held.Extract(trial.Content()))
}

// checkRivals refuses to take a field from another subject or step, which would only take it back.
func (w *fieldWriter) checkRivals(live, trial *kube.Object, returned []progress.Former) error {
	for _, manager := range live.Appliers() {
		// One of the subject's own that this run has not come to may be on its way out.
		if !mark.SetsFields(manager) || manager == w.manager || w.isSubjects(manager) && !w.stated[setterOf{w.share.Name(), manager}] {
			continue
		}
		for _, path := range fieldset.Parse(live.AppliedBy(manager)).Leaves() {
			isReturned := slices.ContainsFunc(returned, func(f progress.Former) bool { return slices.Equal(f.Path, path) })
			if mine := path.In(w.fields.content); mine == nil || isReturned || value.Equal(path.In(live.Content()), path.In(trial.Content())) {
				continue
			}
			if w.isSubjects(manager) {
				return outcome.Terminalf("an earlier step or item has set %s of %s to another value", path, live.Key)
			}
			const format = "%s of %s is set to another value by %s; if that is gone for good, remove the field"
			return &outcome.Error{Kind: outcome.Retry, Reason: "FieldConflict", Err: fmt.Errorf(format, path, live.Key, manager)}
		}
	}
	return nil
}

// noteFormer remembers the values that the subject is about to take over, and reports whether it changes any that it
// did not hold. A value that a workflow has set in this way is nobody's to get back.
func (w *fieldWriter) noteFormer(live, trial *kube.Object) (overrides bool) {
	own, set := fieldset.Parse(live.AppliedBy(w.manager)), heldBy(live, func(string) bool { return true })
	ofOthers := heldBy(live, func(manager string) bool { return manager != w.manager })
	for _, path := range fieldset.Parse(trial.AppliedBy(w.manager)).Leaves() {
		was := path.In(live.Content())
		changes := was != nil && !value.Equal(was, path.In(trial.Content()))
		hadFormer := slices.ContainsFunc(w.share.Former, func(f progress.Former) bool { return slices.Equal(f.Path, path) })
		overrides = overrides || changes && (own.At(path...) == nil || hadFormer || ofOthers.At(path...) != nil)
		if set.At(path...) != nil || path.IsKey() {
			continue
		}
		w.forgetFormer(path)
		// An empty map names no field, so it takes nothing.
		if given, isMap := path.In(w.fields.content).(map[string]any); was != nil && (!isMap || len(given) > 0 || changes) {
			w.share.Former = append(w.share.Former, progress.Former{Path: path, Value: progress.Encode(was, w.in.secrets)})
		}
	}
	return overrides
}

func (w *fieldWriter) forgetFormer(path fieldset.Path) {
	w.share.Former = slices.DeleteFunc(w.share.Former, func(f progress.Former) bool { return slices.Equal(f.Path, path) })
}

// prepare writes what will lead flowd back to the fields.
func (w *fieldWriter) prepare(ctx context.Context) (err error) {
	if !w.byStep {
		return nil
	}
	if !w.isSubject(w.share) {
		err = w.effects.finalizers.addWithProbe(ctx, false)
	}
	if err == nil {
		err = w.effects.beforeEffect(ctx)
	}
	if err == nil {
		err = w.store(ctx)
	}
	return err
}

// disown lets go of the values that have been put back, so that they stay.
func (w *fieldWriter) disown(ctx context.Context, live *kube.Object, returned []progress.Former) (*kube.Object, error) {
	managed, err := w.in.client().ManagedFields(ctx, w.resource, live.Key)
	if err != nil {
		return nil, err
	}
	paths := make([]fieldset.Path, len(returned))
	for i, f := range returned {
		paths[i] = f.Path
	}
	change := map[string]any{"managedFields": []any(managed.Disowned(w.manager, paths))}
	if live, err = w.send(ctx, live, metadataPatch(w.in.id.manager, w.resource, live, change), "handed back fields of"); err == nil {
		for _, path := range paths {
			w.forgetFormer(path)
		}
	}
	return live, err
}

func (w *fieldWriter) send(ctx context.Context, live *kube.Object, patch kube.Patch, did string) (*kube.Object, error) {
	written, err := w.in.patch(ctx, live, patch)
	if err != nil {
		return nil, err
	}
	w.wrote = true
	w.in.see(written)
	w.in.done(did, live.Key)
	w.inputs.patchedSelf = w.inputs.patchedSelf || w.in.subject.is(live.Key)
	return written, nil
}
