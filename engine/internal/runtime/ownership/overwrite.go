package ownership

import (
	"context"
	"slices"
	"sync"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
	"flowd.dev/flowd/engine/internal/runtime/ownership/manifest"
)

// An overwrite applies a manifest over an object that exists, and removes the fields that have to go, whoever set them.
// An apply removes only what its manager alone holds, so those fields are first made the manager's. That changes no
// value, and the apply then makes the whole change in one write.
type overwrite struct {
	*desired
	in      *cluster
	manager string
	// send makes a write, and logs it as did.
	send func(ctx context.Context, live *kube.Object, patch kube.Patch, did string) (*kube.Object, error)
	// replicas is as in manifest.Live.
	replicas object.Path
}

func (o overwrite) view(live *kube.Object) manifest.Live {
	held := sync.OnceValue(func() fieldset.Set { return fieldset.Parse(live.AppliedBy(o.manager)) })
	return manifest.Live{Content: live.Content(), Held: held, Replicas: o.replicas}
}

// fitted is the manifest as it is to be sent over live, which may be nil.
func (o overwrite) fitted(live *kube.Object) *desired {
	if live == nil {
		return o.fresh()
	}
	content, repeats := o.manifest.Over(o.view(live))
	d := o.with(content)
	d.pinned = repeats
	return d
}

// hasUnwanted reports whether someone has set a field that the manifest has null for. The server's default, which
// nobody holds, does not count: it would come back after each write.
func (o overwrite) hasUnwanted(ctx context.Context, live *kube.Object) (bool, error) {
	unwanted := o.manifest.Unwanted(o.view(live))
	if !unwanted.Any() {
		return false, nil
	}
	managed, err := o.in.client().ManagedFields(ctx, o.resource, o.key)
	all := managed.All()
	return slices.ContainsFunc(unwanted.Paths(all), func(path fieldset.Path) bool { return all.At(path...) != nil }), err
}

// run calls apply with the object, and once more if the server refuses that over a field which can be removed.
func (o overwrite) run(
	ctx context.Context, live *kube.Object, sent *desired, apply func(*kube.Object) (*kube.Object, error),
) (*kube.Object, error) {
	view := o.view(live)
	without := func(fields manifest.Fields) (written *kube.Object, err error) {
		if fields.Any() && o.in.preview {
			return o.foretell(ctx, live, fields.Nulled(sent.content))
		}
		if fields.Any() {
			if live, err = o.take(ctx, live, fields); err != nil {
				return nil, err
			}
		}
		return apply(live)
	}
	written, err := without(o.manifest.Unwanted(view))
	if kube.IsInvalidField(err) && !kube.IsStale(err) {
		if inTheWay := o.manifest.InTheWay(view, kube.InvalidFields(err)); inTheWay.Any() {
			return without(inTheWay.And(o.manifest.Unwanted(view)))
		}
	}
	return written, err
}

func (o overwrite) take(ctx context.Context, live *kube.Object, fields manifest.Fields) (*kube.Object, error) {
	managed, err := o.in.client().ManagedFields(ctx, o.resource, o.key)
	if err != nil {
		return nil, err
	}
	given := managed.GivenTo(o.manager, live.APIVersion, fields.Paths(managed.All()))
	if value.Equal([]any(given), []any(managed)) {
		return live, nil
	}
	patch := metadataPatch(o.manager, o.resource, live, map[string]any{"managedFields": []any(given)})
	return o.send(ctx, live, patch, "took over fields to remove from")
}

// foretell is for a preview, whose server never learns that a field has changed hands. It sends the outcome instead.
func (o overwrite) foretell(ctx context.Context, live *kube.Object, nulled map[string]any) (*kube.Object, error) {
	managed, err := o.in.client().ManagedFields(ctx, o.resource, o.key)
	if err != nil {
		return nil, err
	}
	var last map[string]any
	if held := o.view(live).Held(); len(held) > 0 {
		last = value.Map(held.Extract(live.Content()))
	}
	outcome := compare.Applied(live.Content(), last, nulled, managed.All().ListKeys)
	return o.send(ctx, live, guardedPatch(o.manager, o.resource, live, compare.Difference(live.Content(), outcome)), "updated")
}

var usualReplicas = object.Path{object.Field("spec"), object.Field("replicas")}

// replicasField returns the field that a kind's scale subresource shows, or nil. Only its CRD says that of a custom
// kind, and that is read only if the manifest has dropped some other number.
func (o overwrite) replicasField(ctx context.Context, live *kube.Object) (object.Path, error) {
	if !o.resource.HasScale {
		return nil, nil
	}
	dropped := func(path fieldset.Path) bool {
		_, isNumber := path.In(live.Content()).(int64)
		return isNumber && path.In(o.content) == nil && path.String() != usualReplicas.String()
	}
	if kinds.OfKubernetes(o.key.GroupKind()) || !slices.ContainsFunc(o.view(live).Held().Leaves(), dropped) {
		return usualReplicas, nil
	}
	version, err := definitionOf(ctx, o.in, o.resource)
	if err != nil {
		return nil, err
	}
	var path object.Path
	for _, key := range version.ReplicasPath() {
		path = append(path, object.Field(key))
	}
	return path, nil
}
