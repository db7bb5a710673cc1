// Package keptsearch asks a server whether deleting an object would take a kept one with it: one in a Namespace, of a
// CRD's kind, bound to a claim, or owned through a chain of references. Anyone may annotate an object as kept, and no
// watch can select by an annotation, so the search is made just before the delete.
package keptsearch

import (
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// deepestOwner ends the walk up a chain of owners, which may be a circle.
const deepestOwner = 8

// A Search reads as flowd or else as the workflow, and skips what neither may list. It reads only metadata where
// it can. Its methods return a zero key if they find nothing.
type Search struct {
	clients []*kube.Client
	// listsAll means that the first client may list everything, and known that there is no need to ask that.
	listsAll, known bool
	// lists holds what has been found, so that a prune of many objects asks once.
	lists map[listed][]keptObject
}

type listed struct {
	resource  kube.Resource
	namespace string
}

type keptObject struct {
	key    kube.Key
	owners []metav1.OwnerReference
}

// New begins a search. It remembers its lists, so it should last no longer than a run. A preview asks for no rights.
func New(own, workflow *kube.Client, preview bool) *Search {
	return &Search{slices.Compact([]*kube.Client{own, workflow}), preview, preview, map[listed][]keptObject{}}
}

// Within finds a kept object that would be deleted with this one.
func (k *Search) Within(ctx context.Context, o *kube.Object) (kube.Key, error) {
	switch kind := o.Key.GroupKind(); {
	case kind == kube.Namespaces.GroupKind():
		return k.inNamespace(ctx, o.Key.Name)
	case kind == kube.CRDs.GroupKind():
		return k.ofKind(ctx, kinds.ReadCRD(o.Content()))
	case kind == kube.Claims.GroupKind() && value.String(o.Content(), "spec", "volumeName") != "":
		return k.volumeOf(ctx, o.Key.Namespace, o.Key.Name)
	case kind.Group == "apps", kind.Group == "batch", kind == schema.GroupKind{Kind: "Pod"}, !kinds.OfKubernetes(kind):
		return k.claimOf(ctx, o)
	}
	return kube.Key{}, nil
}

// GoesWithItsClaim reports whether a PersistentVolume is deleted when its claim is.
func GoesWithItsClaim(volume *kube.Object) bool {
	return value.String(volume.Content(), "spec", "persistentVolumeReclaimPolicy") != "Retain"
}

// clientFor returns nil if none may list the resource.
func (k *Search) clientFor(ctx context.Context, resource kube.Resource, namespace string) (*kube.Client, error) {
	if !k.known {
		all, err := k.clients[0].May(ctx, "list", kube.Everything, "")
		k.listsAll, k.known = all, err == nil
	}
	if k.listsAll {
		return k.clients[0], nil
	}
	for _, client := range k.clients {
		if allowed, err := client.May(ctx, "list", resource, namespace); allowed || err != nil {
			return client, err
		}
	}
	return nil, nil
}

func (k *Search) list(ctx context.Context, resource kube.Resource, namespace string) (kept []keptObject, err error) {
	if kept, known := k.lists[listed{resource, namespace}]; known {
		return kept, nil
	}
	client, err := k.clientFor(ctx, resource, namespace)
	if client != nil && err == nil {
		err = client.EachMetadata(ctx, resource, namespace, func(key kube.Key, metadata *metav1.ObjectMeta) {
			if metadata.DeletionTimestamp == nil && mark.KeptBy(key, metadata.Annotations) {
				kept = append(kept, keptObject{key, metadata.OwnerReferences})
			}
		})
	}
	if err != nil && !apierrors.IsForbidden(err) && !kube.IsNotServed(err) {
		return nil, err
	}
	k.lists[listed{resource, namespace}] = kept
	return kept, nil
}

func (k *Search) first(ctx context.Context, resource kube.Resource, namespace string) (kube.Key, error) {
	kept, err := k.list(ctx, resource, namespace)
	if len(kept) == 0 {
		return kube.Key{}, err
	}
	return kept[0].key, nil
}

var errFound = errors.New("found")

func (k *Search) inNamespace(ctx context.Context, namespace string) (inside kube.Key, err error) {
	err = k.clients[0].EachKind(ctx, func(resource kube.Resource, err error) error {
		// A group that does not answer is skipped, since Kubernetes cannot delete its objects either.
		if err != nil && !apierrors.IsServiceUnavailable(err) && !apierrors.IsNotFound(err) {
			return err
		}
		if !resource.Namespaced || resource.Kind == kube.Events.Kind {
			return nil
		}
		if inside, err = k.first(ctx, resource, namespace); inside != (kube.Key{}) {
			return errFound
		}
		return err
	})
	switch {
	case errors.Is(err, errFound):
		return inside, nil
	case err != nil:
		return inside, err
	}
	return k.volumeOf(ctx, namespace, "")
}

func (k *Search) ofKind(ctx context.Context, crd kinds.CRD) (kube.Key, error) {
	served := crd.Served()
	if len(served) == 0 {
		return kube.Key{}, nil
	}
	return k.first(ctx, crd.Resource(served[0].Version), "")
}

// volumeOf finds a volume that is deleted with its claim. With no name, any claim of the namespace counts.
func (k *Search) volumeOf(ctx context.Context, namespace, claim string) (kube.Key, error) {
	kept, err := k.list(ctx, kube.Volumes, "")
	for _, volume := range kept {
		live, err := k.get(ctx, kube.Volumes, volume.key)
		if err != nil {
			return kube.Key{}, err
		}
		if live == nil {
			continue
		}
		ref := value.At(live.Content(), "spec", "claimRef")
		bound := value.String(ref, "name")
		if GoesWithItsClaim(live) && value.String(ref, "namespace") == namespace && bound == cmp.Or(claim, bound) {
			return volume.key, nil
		}
	}
	return kube.Key{}, err
}

// claimOf finds a claim that an object owns, as an operator's resource does through a StatefulSet.
func (k *Search) claimOf(ctx context.Context, owner *kube.Object) (kube.Key, error) {
	kept, err := k.list(ctx, kube.Claims, owner.Key.Namespace)
	for _, claim := range kept {
		if found, err := k.leadsTo(ctx, claim.owners, claim.key.Namespace, owner.UID, deepestOwner); found || err != nil {
			return claim.key, err
		}
	}
	return kube.Key{}, err
}

func (k *Search) leadsTo(ctx context.Context, refs []metav1.OwnerReference, namespace, uid string, depth int) (bool, error) {
	if slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool { return string(ref.UID) == uid }) {
		return true, nil
	}
	if depth == 0 {
		return false, nil
	}
	for _, ref := range refs {
		resource, err := k.clients[0].ResolveInAnyVersion(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
		var owner *kube.Object
		if err == nil {
			owner, err = k.get(ctx, resource, resource.Key(namespace, ref.Name))
		}
		if err != nil && !kube.IsNotServed(err) {
			return false, err
		}
		if owner == nil {
			continue
		}
		above := (&unstructured.Unstructured{Object: owner.Content()}).GetOwnerReferences()
		if found, err := k.leadsTo(ctx, above, namespace, uid, depth-1); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// get returns nil for an object that is gone, or may not be read.
func (k *Search) get(ctx context.Context, resource kube.Resource, key kube.Key) (*kube.Object, error) {
	client, err := k.clientFor(ctx, resource, key.Namespace)
	if client == nil || err != nil {
		return nil, err
	}
	list, err := client.List(ctx, resource, key.Namespace, kube.Named(key.Name))
	if len(list.Objects) == 0 {
		return nil, err
	}
	return list.Objects[0], nil
}
