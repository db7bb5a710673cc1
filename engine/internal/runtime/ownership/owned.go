package ownership

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
)

// readOwned answers a query for the subject's own objects. An empty Namespace means all, and an empty Kind too.
func (c *cluster) readOwned(q plugin.Query, inputs *inputTracker) (_ []plugin.Object, err error) {
	var resource kube.Resource
	if q.Kind != "" {
		if resource, err = c.reader.Resource(schema.FromAPIVersionAndKind(q.APIVersion, q.Kind)); err != nil {
			return nil, err
		}
		q.Namespace = resource.Key(q.Namespace, "").Namespace
	}
	candidates, err := c.mayOwn(resource, q.Namespace)
	if err != nil {
		return nil, err
	}
	var found []*kube.Object
	selector := cmp.Or(q.Selector, labels.Everything())
	for _, o := range candidates {
		if q.Kind != "" && o.Key.GroupKind() == resource.GroupKind() && o.APIVersion != q.APIVersion {
			if o, err = c.reader.Get(resource, o.Key); err != nil {
				return nil, err
			}
		}
		if _, ours := c.ofSubject(o); ours && (q.Kind == "" || o.Key.GroupKind() == resource.GroupKind()) &&
			cmp.Or(q.Namespace, o.Key.Namespace) == o.Key.Namespace && cmp.Or(q.Name, o.Key.Name) == o.Key.Name &&
			selector.Matches(o.Labels()) {
			found = append(found, o)
		}
	}
	if q.Kind != "" {
		inputs.noteRead(c.name, brake.Change{APIVersion: q.APIVersion, Kind: q.Kind, Namespace: q.Namespace, Name: q.Name}, selector, found...)
	}
	return c.show(found)
}

// mayOwn gives the objects among which the subject's are. In flowd's own cluster they are watched already, and any
// change to them starts a reconcile.
func (c *cluster) mayOwn(resource kube.Resource, namespace string) ([]*kube.Object, error) {
	switch {
	case !c.isRemote():
		err := c.inventory.Loaded(c.reader)
		return c.inventory.objects(c.subject.key), err
	case resource.Kind == "":
		return nil, outcome.Terminalf("in another cluster, owned needs apiVersion and kind")
	}
	return c.reader.Read(cache.Query{Resource: resource, Namespace: namespace, Selector: anyWorkflow})
}
