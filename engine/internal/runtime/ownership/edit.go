package ownership

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// An editor makes the changes of steps that imply no ownership: patches, deletes, scaling, status and plain creates.
type editor struct {
	effects
	inputs *inputTracker
	events *events
	shares *shares
	// formerTimers are the keys that the timer of this tick had before edits.
	formerTimers []string
}

func (e *editor) patch(ctx context.Context, in *cluster, target plugin.Object, patch map[string]any) (plugin.Object, error) {
	live, resource, err := in.target(target)
	if err != nil {
		return nil, err
	}
	if resource.GroupVersionKind == kube.Secrets.GroupVersionKind {
		patch = maps.Clone(patch)
		in.secrets.AddObject(compare.Patched(map[string]any{"apiVersion": "v1", "kind": "Secret"}, patch))
		if err := foldStringData(patch, live.Key); err != nil {
			return nil, err
		}
	}
	if err := checkText(live.Key, patch); err != nil {
		return nil, err
	}
	change := compare.Difference(live.Content(), compare.Patched(live.Content(), patch))
	if _, touched := change["status"]; touched && resource.HasStatus {
		const message = "a patch cannot change the status of %s, which is a subresource; set the status instead"
		return nil, outcome.Terminalf(message, live.Key)
	}
	needed, err := in.needed(ctx, guardedPatch(in.id.manager, resource, live, change), change, live)
	if err == nil && needed {
		err = e.sendPatch(ctx, in, resource, live.Key, change)
	}
	if err != nil {
		return nil, failed("patch", resource, live.Key, err)
	}
	if in.subject.is(live.Key) {
		return e.status.self(), nil
	}
	return in.seen[live.Key].Content(), nil
}

func (e *editor) sendPatch(ctx context.Context, in *cluster, resource kube.Resource, key kube.Key, change map[string]any) error {
	if err := e.beforeEffect(ctx); err != nil {
		return err
	}
	// If the target is the subject, that call may have made a new version of it.
	live := in.seen[key]
	written, err := in.patch(ctx, live, guardedPatch(in.id.manager, resource, live, change))
	if err == nil {
		in.see(written)
		in.done("patched", key)
		e.inputs.patchedSelf = e.inputs.patchedSelf || in.subject.is(key)
	}
	return err
}

func (e *editor) delete(ctx context.Context, in *cluster, target plugin.Object) (bool, error) {
	live, resource, err := in.target(target)
	if err != nil || live.Terminating() || mark.Kept(live) {
		return false, err
	}
	switch inside, found, err := in.keptWithin(ctx, live); {
	case found:
		e.events.warnKeptInside(ctx, live.Key, inside)
		return false, nil
	case err != nil:
		return false, failed("delete", resource, live.Key, err)
	}
	if err := e.beforeEffect(ctx); err != nil {
		return false, err
	}
	if err := in.delete(ctx, resource, in.seen[live.Key], "deleted"); err != nil {
		return false, failed("delete", resource, live.Key, err)
	}
	delete(in.seen, live.Key)
	in.subject.deleted = in.subject.deleted || in.subject.is(live.Key)
	return true, nil
}

// setStatus leaves the subject's status to Status, which writes it later. That of any other object is written now.
func (e *editor) setStatus(ctx context.Context, in *cluster, target plugin.Object, change plugin.StatusChange) error {
	live, resource, err := in.target(target)
	if err == nil {
		conditions := map[string]any{"conditions": lo.ToAnySlice(change.Conditions)}
		err = cmp.Or(checkText(live.Key, map[string]any{"status": change.Fields}), checkText(live.Key, map[string]any{"status": conditions}))
	}
	if err != nil {
		return err
	}
	if live == in.subject.object {
		e.status.set(change)
		return nil
	}
	status, _ := e.status.merger.merge(statusOf(live.Content()), change, live, resource)
	return statusWriter{in}.write(ctx, resource, live, status, e.beforeEffect)
}

// create makes an object that is released from the start: it has a mark, which says who made it, and no label.
func (e *editor) create(ctx context.Context, in *cluster, content plugin.Object) (plugin.Object, error) {
	in.secrets.AddObject(content)
	if err := checkIdentity(content); err != nil {
		return nil, err
	}
	key := kube.KeyOf(content)
	resource, err := in.reader.Resource(kube.KindOf(content))
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", key, err)
	}
	key = resource.Key(in.subject.orNamespace(key.Namespace), key.Name)
	d, err := newDesired(content, resource, key)
	if err != nil {
		return nil, err
	}
	m := mark.Mark{
		Format: mark.Format, Workflow: in.id.String(), Subject: in.subject.owner, Object: key,
		Scope: createScope(in.timer), Released: true, Hash: d.hash(),
	}
	d.setEntry("annotations", mark.Annotation, m.String())

	live := in.reader.Peek(resource, key)
	if live == nil {
		live, err = e.createOrGet(ctx, in, d)
	}
	if err != nil {
		return nil, failed("create", resource, key, err)
	}
	if theirs, _ := mark.Of(live); theirs.Workflow != m.Workflow {
		return nil, outcome.Terminalf("%s exists and is not this workflow's", key)
	}
	in.see(live)
	return live.Content(), nil
}

func (e *editor) createOrGet(ctx context.Context, in *cluster, d *desired) (*kube.Object, error) {
	if err := e.beforeEffect(ctx); err != nil {
		return nil, err
	}
	created, refusal := in.send(ctx, d.patch(in.id.manager, "", kube.CreateOnly))
	if refusal == nil {
		in.done("created", d.key)
	}
	if !kube.IsNameTaken(refusal) {
		return created, refusal
	}
	live, err := in.client().Get(ctx, d.resource, d.key)
	if err == nil && live == nil {
		err = refusal
	}
	return live, err
}

// made reports whether create made an object: for this timer and subject in a tick, and else for this workflow.
func (e *editor) made(in *cluster, content plugin.Object) bool {
	m, ok := mark.Of(kube.NewObject(content))
	inScope := func(timer string) bool { return m.Scope == createScope(timer) }
	return ok && m.Released && m.Workflow == in.id.String() && (inScope(in.timer) || slices.ContainsFunc(e.formerTimers, inScope)) &&
		(m.Scope == "" || m.Subject.Key() == in.subject.key)
}

// createScope names the timer by a hash, because a timer's key holds its loop item, which may be secret.
func createScope(timer string) string {
	if timer == "" {
		return ""
	}
	return "timer/" + stableHash(timer)
}
