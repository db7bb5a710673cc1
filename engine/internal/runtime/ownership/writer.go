package ownership

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/runtime/ownership/loopguard"
)

// A writer sends a run's changes to one cluster, counts them, and shows them to the loop guard.
type writer struct {
	cache            *cache.Cache
	manager, cluster string
	log              *logger
	loops            *loopguard.Run
	// step and status tell whether a write comes from a firing, which the loop guard does not count.
	step   *currentStep
	status interface{ Unwritten() bool }
	count  int
}

// write changes live, which is nil if the object does not exist yet. send returns the result, or nil for a delete.
func (w *writer) write(
	ctx context.Context, resource kube.Resource, key kube.Key, live *kube.Object, send func() (*kube.Object, error),
) (*kube.Object, error) {
	byFiring := w.step.firing != nil || w.status != nil && w.status.Unwritten()
	write := loopguard.Write{Cluster: w.cluster, Key: key, Before: live, ByFiring: byFiring}
	return w.loops.Watch(write, send, func(path []string) string { return w.rival(ctx, resource, key, path) })
}

func (w *writer) patch(ctx context.Context, live *kube.Object, patch kube.Patch) (*kube.Object, error) {
	return w.write(ctx, patch.Resource, patch.Key, live, func() (*kube.Object, error) { return w.cache.Patch(ctx, patch) })
}

// delete logs a success as did.
func (w *writer) delete(ctx context.Context, resource kube.Resource, live *kube.Object, did string) error {
	_, err := w.write(ctx, resource, live.Key, live, func() (*kube.Object, error) {
		return nil, w.cache.Delete(ctx, resource, live)
	})
	if err == nil {
		w.done(did, live.Key)
	}
	return err
}

// done counts and logs a write that the server has accepted.
func (w *writer) done(did string, key kube.Key) {
	w.count++
	w.log.print(slog.LevelInfo, did, "object", key.String())
}

// rival names who has set a field. The server keeps no record of who removed one.
func (w *writer) rival(ctx context.Context, resource kube.Resource, key kube.Key, path []string) string {
	managers, _ := w.cache.Client().ManagersOf(ctx, resource, key, path) // The loop is reported without a name too.
	slices.Sort(managers)
	others := slices.DeleteFunc(slices.Compact(slices.Clone(managers)), func(name string) bool { return name == w.manager })
	switch {
	case len(others) > 0:
		return "the field manager " + strings.Join(others, " or ")
	case len(managers) > 0:
		return "another subject of this workflow"
	}
	return ""
}

// needed reports whether a patch that makes this change to live would change what the server stores.
func (w *writer) needed(ctx context.Context, patch kube.Patch, change map[string]any, live *kube.Object) (bool, error) {
	if len(change) == 0 {
		return false, nil
	}
	if compare.MayBeCosmetic(change, live.Content(), kinds.MayBeBuiltIn(patch.Resource.Group)) {
		return w.wouldChange(ctx, patch, live)
	}
	return true, nil
}

func (w *writer) dryRun(ctx context.Context, patch kube.Patch) (*kube.Object, error) {
	patch.DryRun = true
	return w.cache.Patch(ctx, patch)
}

// wouldChange asks the server by a dry run.
func (w *writer) wouldChange(ctx context.Context, patch kube.Patch, live *kube.Object) (bool, error) {
	result, err := w.dryRun(ctx, patch)
	if err != nil {
		return false, err
	}
	difference := compare.Difference(live.Content(), result.Content())
	if metadata, ok := difference["metadata"].(map[string]any); ok {
		// An empty list that the server will not store still counts as a new generation.
		if delete(metadata, "generation"); len(metadata) == 0 {
			delete(difference, "metadata")
		}
	}
	return len(difference) > 0, nil
}

// guardedPatch makes a merge patch that lands only on this version of an object. A UID would not do, as a custom
// resource's status ignores it. The patch is strict, since a field that the server drops would be sent for ever.
func guardedPatch(manager string, resource kube.Resource, live *kube.Object, change map[string]any) kube.Patch {
	body := compare.Patched(change, map[string]any{"metadata": map[string]any{"resourceVersion": live.Version}})
	return kube.Patch{Resource: resource, Key: live.Key, Manager: manager, Body: body, Strict: true}
}

func metadataPatch(manager string, resource kube.Resource, live *kube.Object, metadata map[string]any) kube.Patch {
	return guardedPatch(manager, resource, live, map[string]any{"metadata": metadata})
}

// failed turns a refused request into the error that says how the run goes on: repeat, retry or fail.
func failed(verb string, resource kube.Resource, key kube.Key, err error) error {
	described := fmt.Errorf("%s %s: %w", verb, key, err)
	var decided *outcome.Error
	switch {
	case errors.As(err, &decided):
		return err
	case kube.IsStale(err), kube.IsGone(err, resource, key):
		return outcome.Stale(described)
	case kube.IsSchemaError(err):
		return &outcome.Error{Kind: outcome.Terminal, Err: described}
	case kube.IsInvalidField(err):
		return &outcome.Error{Kind: outcome.Retry, Err: described, Final: true}
	}
	return described
}

// isRefusedForGood is true of a refusal by rights or policies, which trying again would not change.
func isRefusedForGood(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) && !kube.IsStale(err)
}
