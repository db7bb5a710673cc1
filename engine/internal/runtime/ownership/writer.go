package ownership

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/runtime/ownership/loopguard"
)

// watchWrite shows a change of live to the loop guard, which does not count those of firings. live is nil if the
// object does not exist yet. send makes the change and returns the result, or nil for a delete.
func (c *cluster) watchWrite(
	ctx context.Context, resource kube.Resource, key kube.Key, live *kube.Object, send func() (*kube.Object, error),
) (*kube.Object, error) {
	byFiring := c.firing != nil || c.status != nil && c.status.Unwritten()
	write := loopguard.Write{Cluster: c.name, Key: key, Before: live, ByFiring: byFiring}
	return c.loops.Watch(write, send, func(path []string) string { return c.rival(ctx, resource, key, path) })
}

func (c *cluster) patch(ctx context.Context, live *kube.Object, patch kube.Patch) (*kube.Object, error) {
	send := func() (*kube.Object, error) { return c.send(ctx, patch) }
	return c.watchWrite(ctx, patch.Resource, patch.Key, live, send)
}

// send is patch without the loop guard.
func (c *cluster) send(ctx context.Context, patch kube.Patch) (written *kube.Object, _ error) {
	err := c.heeding(ctx, verbOf(patch), patch.Resource, patch.Key, func(ctx context.Context) (err error) {
		written, err = c.cache.Patch(ctx, patch)
		return err
	})
	return written, err
}

// delete logs a success as did.
func (c *cluster) delete(ctx context.Context, resource kube.Resource, live *kube.Object, did string) error {
	_, err := c.watchWrite(ctx, resource, live.Key, live, func() (*kube.Object, error) {
		return nil, c.heeding(ctx, "delete", resource, live.Key, func(ctx context.Context) error { return c.cache.Delete(ctx, resource, live) })
	})
	if err == nil {
		c.listener.ledger.Deleted(c.name, live.Key)
		c.done(did, live.Key)
	}
	return err
}

// done counts and logs a write that the server has accepted.
func (c *cluster) done(did string, key kube.Key) {
	*c.writes++
	c.secrets.AddName(key.Kind, key.Namespace, key.Name)
	c.log(slog.LevelInfo, did, "object", key.String())
}

// rival names who has set a field. The server keeps no record of who removed one.
func (c *cluster) rival(ctx context.Context, resource kube.Resource, key kube.Key, path []string) string {
	managers, _ := c.client().ManagersOf(ctx, resource, key, path) // The loop is reported without a name too.
	others := sets.List(sets.New(managers...).Delete(c.id.manager))
	switch {
	case len(others) > 0:
		return "the field manager " + strings.Join(others, " or ")
	case len(managers) > 0:
		return "another subject of this workflow"
	}
	return ""
}

// needed reports whether a patch that makes this change to live would change what the server stores.
func (c *cluster) needed(ctx context.Context, p kube.Patch, change map[string]any, live *kube.Object) (bool, error) {
	if len(change) == 0 {
		return false, nil
	}
	if compare.MayBeCosmetic(change, live.Content(), true) {
		return c.wouldChange(ctx, p, live)
	}
	return true, nil
}

func (c *cluster) dryRun(ctx context.Context, patch kube.Patch) (*kube.Object, error) {
	patch.DryRun = true
	return c.cache.Patch(ctx, patch)
}

// wouldChange asks the server by a dry run.
func (c *cluster) wouldChange(ctx context.Context, patch kube.Patch, live *kube.Object) (bool, error) {
	result, err := c.dryRun(ctx, patch)
	if err != nil {
		return false, err
	}
	return differs(live, result), nil
}

// differs compares an object with the result of a dry run.
func differs(live, result *kube.Object) bool {
	difference := compare.Difference(live.Content(), result.Content())
	if metadata, ok := difference["metadata"].(map[string]any); ok {
		// An empty list that the server will not store still counts as a new generation.
		if delete(metadata, "generation"); len(metadata) == 0 {
			delete(difference, "metadata")
		}
	}
	return len(difference) > 0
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

// failed turns a refused request into the error that says how the run goes on: repeat, retry or fail. Nil stays nil.
func failed(verb string, resource kube.Resource, key kube.Key, err error) error {
	if _, decided := errors.AsType[*outcome.Error](err); decided || err == nil {
		return err
	}
	described := fmt.Errorf("%s %s: %w", verb, key, err)
	switch {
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

// patchOwned changes the metadata that shows who owns an object.
func (c *cluster) patchOwned(ctx context.Context, o *kube.Object, metadata map[string]any, did string) error {
	resource, err := c.reader.ResourceInAnyVersion(o.Kind())
	if err == nil {
		_, err = c.patch(ctx, o, metadataPatch(c.id.manager, resource, o, metadata))
	}
	if err == nil {
		c.done(did, o.Key)
	}
	return failed("change the ownership of", resource, o.Key, err)
}
