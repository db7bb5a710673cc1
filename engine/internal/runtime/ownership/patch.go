package ownership

import (
	"context"
	"maps"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// Patch implements plugin.Cluster.
func (s *Session) Patch(ctx context.Context, target plugin.Object, mergePatch map[string]any) (plugin.Object, error) {
	live, resource, err := s.target(target)
	if err != nil {
		return nil, err
	}
	if resource.GroupVersionKind == kube.Secrets.GroupVersionKind {
		mergePatch = maps.Clone(mergePatch)
		s.run.Secrets.AddObject(compare.Patched(map[string]any{"apiVersion": "v1", "kind": "Secret"}, mergePatch))
		if err := foldStringData(mergePatch, live.Key); err != nil {
			return nil, err
		}
	}
	change := compare.Difference(live.Content(), compare.Patched(live.Content(), mergePatch))
	if _, touched := change["status"]; touched && resource.HasStatus {
		return nil, outcome.Terminalf("a patch cannot change the status of %s, which is a subresource; set the status instead", live.Key)
	}
	needed, err := s.needed(ctx, s.guarded(resource, live, change), change, live)
	if err == nil && needed {
		err = s.sendPatch(ctx, resource, live.Key, change)
	}
	if err != nil {
		return nil, failed("patch", resource, live.Key, err)
	}
	if s.isSelf(live.Key) {
		return s.self, nil
	}
	return s.seen[live.Key].Content(), nil
}

func (s *Session) sendPatch(ctx context.Context, resource kube.Resource, key kube.Key, change map[string]any) error {
	if err := s.BeforeEffect(ctx); err != nil {
		return err
	}
	// If the target is self, that may just have made a new version of it.
	written, err := s.writePatch(ctx, s.seen[key], s.guarded(resource, s.seen[key], change))
	if err == nil {
		s.see(written)
		s.note("patched", key)
		s.read.patchedSelf = s.read.patchedSelf || s.isSelf(key)
	}
	return err
}

// needed reports whether sending a change to live would change anything.
func (w *Workflow) needed(ctx context.Context, patch kube.Patch, change map[string]any, live *kube.Object) (bool, error) {
	if len(change) == 0 {
		return false, nil
	}
	if compare.MayBeCosmetic(change, live.Content(), compare.IsBuiltIn(patch.Resource.GroupVersion().String())) {
		return w.wouldChange(ctx, patch, live)
	}
	return true, nil
}

// guarded makes a merge patch that lands only on this version of an object. A UID would not do: a custom
// resource's status ignores it. A field that the server would drop is refused, or it would be sent for ever.
func (w *Workflow) guarded(resource kube.Resource, live *kube.Object, change map[string]any) kube.Patch {
	return guardedPatch(w.manager, resource, live, change)
}

func guardedPatch(manager string, resource kube.Resource, live *kube.Object, change map[string]any) kube.Patch {
	body := compare.Patched(change, map[string]any{"metadata": map[string]any{"resourceVersion": live.Version}})
	return kube.Patch{Resource: resource, Key: live.Key, Manager: manager, Body: body, Strict: true}
}

// Delete implements plugin.Cluster.
func (s *Session) Delete(ctx context.Context, target plugin.Object) (bool, error) {
	live, resource, err := s.target(target)
	if err != nil || live.Terminating() || mark.Kept(live) {
		return false, err
	}
	if inside, found, err := s.keptWithin(ctx, live); found || err != nil {
		if found {
			s.sayLeft(ctx, live.Key, inside)
			return false, nil
		}
		return false, failed("delete", resource, live.Key, err)
	}
	if err := s.BeforeEffect(ctx); err != nil {
		return false, err
	}
	if err := s.writeDelete(ctx, resource, s.seen[live.Key]); err != nil {
		return false, failed("delete", resource, live.Key, err)
	}
	delete(s.seen, live.Key)
	s.note("deleted", live.Key)
	if s.isSelf(live.Key) {
		s.selfDeleted = true
	}
	return true, nil
}
