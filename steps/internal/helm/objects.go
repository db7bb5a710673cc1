package helm

import (
	"context"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/step"
)

// Objects renders the release, runs the hooks that are due, and returns what is to be applied.
func (r Release) Objects(ctx context.Context, call *step.Call) ([]step.Object, error) {
	disguise := disguiseOf(call, r.Values)
	stored, result, err := r.renderWithRecord(ctx, call)
	if err != nil {
		return nil, err
	}
	disguise.vouchFor(ctx, r, result)
	objects := slices.Concat(result.crds, result.objects)
	if stored.Format == 0 && !result.draws.Used() && result.revision.Number == 0 {
		return objects, nil
	}
	if stored.Format == 0 {
		if err := r.refuseOverwrite(ctx, call, result); err != nil {
			return nil, err
		}
	}
	hooks := hookRunner{ctx: ctx, call: call, release: r, recordUID: stored.uid, rendering: result}
	// The record says that hooks have ended before they are deleted, and holds what was drawn before anything else does.
	stuck := hooks.advance()
	result.draws.Trim(unusedDrawBytes)
	written, err := call.Apply(ctx, []step.Object{r.recordSecret(record{Draws: result.draws.Kept, Revision: result.revision})}, step.ApplyOptions{})
	switch {
	case err != nil:
		return nil, err
	case written[0] == nil:
		return nil, step.Wait("NotYet", "the release's record cannot be made while after is false")
	case stuck != nil:
		return nil, stuck
	}
	hooks.recordUID = uidOf(written[0])
	if renew := result.draws.NextRenewal(); !renew.IsZero() {
		call.WakeAt(renew)
	}
	if err = hooks.act(); result.revision.Stage == stagePost || result.revision.Stage == stageDone {
		// These objects have been applied already, and are to be repaired whatever becomes of the hooks.
		err = call.Postpone(err)
	}
	return objects, err
}

// renderWithRecord takes no right on Secrets for a chart that needs no record. Its result has only the hooks that run.
func (r Release) renderWithRecord(ctx context.Context, call *step.Call) (stored record, result *rendering, err error) {
	render := func() {
		if result, err = r.render(ctx, call, stored); err == nil {
			result.hooks, err = r.hooksToRun(call, result.hooks)
		}
	}
	if stored, err = recordIn(call.ListOwned(ctx, r.recordAddress())); err == nil {
		render()
	}
	hasHooks := func() bool { return len(result.hooks) > 0 || result.hooksMayCome && call.Key() == "" }
	if err == nil && stored.Format == 0 && (result.draws.Used() || hasHooks()) {
		// The subject may have one that was released, or restored from a backup.
		if stored, err = recordIn(call.List(ctx, r.recordAddress())); err == nil && stored.Format != 0 {
			render()
		}
	}
	if err == nil && result.draws.Renewed && slices.ContainsFunc(result.hooks, func(h hook) bool { return isSecret(h.object) }) {
		// Only an upgrade replaces a hook's Secret, which may hold the certificate.
		stored.Revision.Digest = ""
		render()
	}
	if err != nil || stored.Revision.Number > 0 || !hasHooks() {
		return stored, result, err
	}
	// The chart has its first hooks. If its objects are there already, those for an install have had their time.
	var installed bool
	if installed, err = ownsAny(ctx, call, result.objects); installed {
		stored.Revision = revision{Number: 1, Stage: stageDone}
		render()
	} else if err == nil {
		result.revision = revision{Number: 1, Digest: result.digest, Stage: stagePre}
	}
	return stored, result, err
}

// ownsAny passes over custom kinds, which the server may not have yet.
func ownsAny(ctx context.Context, call *step.Call, objects []step.Object) (bool, error) {
	for _, o := range objects {
		if !strings.Contains(textAt(o, "apiVersion"), ".") {
			if owned, err := call.ListOwned(ctx, addressOf(o)); err != nil || len(owned) > 0 {
				return err == nil, err
			}
		}
	}
	return false, nil
}

func addressOf(o step.Object) step.Address {
	return step.Address{
		APIVersion: textAt(o, "apiVersion"), Kind: textAt(o, "kind"),
		Namespace: textAt(o, "metadata", "namespace"), Name: textAt(o, "metadata", "name"),
	}
}
