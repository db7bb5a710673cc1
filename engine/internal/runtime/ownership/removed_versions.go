package ownership

import (
	"context"
	"path"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
)

// mendRemovedVersion takes the error of an apply, and gives the one to go on with. The server refuses every apply to
// an object while anyone's entry in its managedFields names a version that the CRD has lost. Such entries are moved to
// the version in use, and the run is repeated.
func (c *cluster) mendRemovedVersion(ctx context.Context, resource kube.Resource, key kube.Key, refusal error) error {
	if c.preview || !kube.IsVersionRemoved(refusal) {
		return refusal
	}
	served, err := c.client().VersionsOf(ctx, resource.GroupKind())
	if err != nil {
		return err
	}
	whole, err := c.client().GetWhole(ctx, resource, key)
	if err != nil {
		return err
	}
	managed, moved := fieldset.Of(whole.Object).MovedTo(whole.GetAPIVersion(), func(apiVersion string) bool {
		return !slices.Contains(served, path.Base(apiVersion))
	})
	if !moved {
		// Another subject may just have done it.
		return outcome.Stale(refusal)
	}
	live := kube.NewObject(whole.Object)
	if _, err = c.patch(ctx, live, metadataPatch(c.id.manager, resource, live, map[string]any{"managedFields": []any(managed)})); err != nil {
		return err
	}
	c.done("moved to a served version the managedFields of", key)
	return outcome.Stale(refusal)
}
