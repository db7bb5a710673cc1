package ownership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// deepestOwner ends the walk up a chain of owners, which may be a circle.
const deepestOwner = 8

var (
	pods         = schema.GroupKind{Kind: "Pod"}
	statefulSets = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
)

// keptWithin looks for a kept object that would go with this one, whoever's it is. Anyone may annotate an object as
// kept, and no watch can select by that, so the server is asked just before the delete.
func (s *Session) keptWithin(ctx context.Context, o *kube.Object) (inside kube.Key, found bool, err error) {
	if inside, found = s.shelters[o.UID]; found {
		return inside, true, nil
	}
	if s.search == nil {
		s.search = &keptSearch{clients: slices.Compact([]*kube.Client{s.config.Own.Client(), s.config.Cache.Client()}), preview: s.config.Preview}
	}
	switch kind := o.Key.GroupKind(); {
	case kind == kube.Namespaces.GroupKind():
		inside, err = s.search.inNamespace(ctx, o.Key.Name)
	case kind == kube.CRDs.GroupKind():
		inside, err = s.search.ofKind(ctx, o)
	case kind == kube.Claims.GroupKind() && value.String(o.Content(), "spec", "volumeName") != "":
		inside, err = s.search.volumeOf(ctx, o.Key.Namespace, o.Key.Name)
	case kind.Group == "apps", kind.Group == "batch", kind == pods, !compare.IsBuiltIn(o.APIVersion):
		inside, err = s.search.claimOf(ctx, o)
	}
	if err != nil && !s.config.Preview {
		return inside, false, fmt.Errorf("look for kept objects that would go with it: %w", err)
	}
	return inside, inside != kube.Key{}, nil
}

// A keptSearch reads only metadata, as flowd or else as the workflow. What neither may list is passed over.
// Its methods return a zero key if they find nothing.
type keptSearch struct {
	clients []*kube.Client
	preview bool
	// listsAll is a client that may list everything, once that has been asked.
	listsAll *kube.Client
	asked    bool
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

// clientFor returns nil if none may list the resource.
func (k *keptSearch) clientFor(ctx context.Context, resource kube.Resource, namespace string) (*kube.Client, error) {
	if k.preview {
		return k.clients[0], nil
	}
	if !k.asked {
		all, err := k.clients[0].May(ctx, "list", kube.Everything, "")
		if k.asked = err == nil; all {
			k.listsAll = k.clients[0]
		}
	}
	if k.listsAll != nil {
		return k.listsAll, nil
	}
	for _, client := range k.clients {
		if allowed, err := client.May(ctx, "list", resource, namespace); allowed || err != nil {
			return client, err
		}
	}
	return nil, nil
}

func (k *keptSearch) list(ctx context.Context, resource kube.Resource, namespace string) (kept []keptObject, err error) {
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
	put(&k.lists, listed{resource, namespace}, kept)
	return kept, nil
}

func (k *keptSearch) first(ctx context.Context, resource kube.Resource, namespace string) (kube.Key, error) {
	kept, err := k.list(ctx, resource, namespace)
	if len(kept) == 0 {
		return kube.Key{}, err
	}
	return kept[0].key, nil
}

var errFound = errors.New("found")

func (k *keptSearch) inNamespace(ctx context.Context, namespace string) (inside kube.Key, err error) {
	err = k.clients[0].EachKind(ctx, func(resource kube.Resource, err error) error {
		// A group that does not answer also keeps Kubernetes from emptying the namespace, but only of that group.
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

func (k *keptSearch) ofKind(ctx context.Context, crd *kube.Object) (kube.Key, error) {
	kinds := kube.KindsDefinedBy(crd.Content())
	if len(kinds) == 0 {
		return kube.Key{}, nil
	}
	return k.first(ctx, kube.Resource{
		GroupVersionKind: kinds[0], Plural: value.String(crd.Content(), "spec", "names", "plural"),
		Namespaced: value.String(crd.Content(), "spec", "scope") == "Namespaced",
	}, "")
}

// volumeOf finds a volume that is deleted with its claim. With no name, any claim of the namespace counts.
func (k *keptSearch) volumeOf(ctx context.Context, namespace, claim string) (kube.Key, error) {
	kept, err := k.list(ctx, kube.Volumes, "")
	for _, volume := range kept {
		live, err := k.get(ctx, kube.Volumes, volume.key)
		if err != nil {
			return kube.Key{}, err
		}
		if live == nil {
			continue
		}
		spec := live.Content()["spec"]
		bound := value.String(spec, "claimRef", "name")
		if value.String(spec, "persistentVolumeReclaimPolicy") != "Retain" && value.String(spec, "claimRef", "namespace") == namespace && bound == cmp.Or(claim, bound) {
			return volume.key, nil
		}
	}
	return kube.Key{}, err
}

// claimOf finds a claim that an object owns, as an operator's resource does through a StatefulSet.
func (k *keptSearch) claimOf(ctx context.Context, owner *kube.Object) (kube.Key, error) {
	kept, err := k.list(ctx, kube.Claims, owner.Key.Namespace)
	for _, claim := range kept {
		if found, err := k.leadsTo(ctx, claim.owners, claim.key.Namespace, owner.UID, deepestOwner); found || err != nil {
			return claim.key, err
		}
	}
	return kube.Key{}, err
}

func (k *keptSearch) leadsTo(ctx context.Context, refs []metav1.OwnerReference, namespace, uid string, depth int) (bool, error) {
	if slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool { return string(ref.UID) == uid }) {
		return true, nil
	}
	if depth == 0 {
		return false, nil
	}
	for _, ref := range refs {
		resource, err := k.clients[0].Resolve(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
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
		if found, err := k.leadsTo(ctx, (&unstructured.Unstructured{Object: owner.Content()}).GetOwnerReferences(), namespace, uid, depth-1); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// get returns nil for an object that is gone, or may not be read.
func (k *keptSearch) get(ctx context.Context, resource kube.Resource, key kube.Key) (*kube.Object, error) {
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
