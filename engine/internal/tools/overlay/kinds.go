package overlay

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

func groupResource(r kube.Resource) schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.Plural}
}

// crdEntry finds a CRD by its name, which the server demands to be PLURAL.GROUP.
func (c *Cluster) crdEntry(resource schema.GroupResource) *entry {
	return c.entries[groupResource(kube.CRDs)][name{name: resource.String()}]
}

// crdOf is nil unless the overlay itself holds the CRD.
func (c *Cluster) crdOf(resource schema.GroupResource) map[string]any {
	if e := c.crdEntry(resource); e != nil {
		return e.after
	}
	return nil
}

// redefined reports whether the live server has another definition of a resource than the overlay, or none.
func (c *Cluster) redefined(resource schema.GroupResource) bool {
	e := c.crdEntry(resource)
	return e != nil && !value.Equal(e.before["spec"], e.after["spec"])
}

func (c *Cluster) schemaOf(resource schema.GroupResource, version string) map[string]any {
	return kinds.ReadCRD(c.crdOf(resource)).Version(version).Schema
}

// defined looks for a kind among the overlay's CRDs. If the CRD is there and does not serve the version, the resource
// is set and served is false.
func (c *Cluster) defined(kind schema.GroupVersionKind) (resource kube.Resource, served bool) {
	for _, e := range c.entries[groupResource(kube.CRDs)] {
		if crd := kinds.ReadCRD(e.after); e.after != nil && crd.GroupKind == kind.GroupKind() {
			return crd.Resource(kind.Version), crd.Version(kind.Version).Served
		}
	}
	return kube.Resource{}, false
}

// guess says how a kind is served, like resourceOf, but does not add it to the guessed kinds.
func (c *Cluster) guess(kind schema.GroupVersionKind) kube.Resource {
	resource, _ := c.defined(kind)
	if resource.Plural != "" {
		return resource
	}
	resource, guessed := c.guessed[kind.GroupKind()]
	if !guessed {
		resource, _ = kinds.Guess(kind.GroupKind())
	}
	resource.GroupVersionKind = kind
	return resource
}

// resourceOf says how a kind is served where there is no server to ask.
func (c *Cluster) resourceOf(kind schema.GroupVersionKind) (resource kube.Resource, served bool) {
	if resource, served = c.defined(kind); resource.Plural != "" {
		return resource, served
	}
	resource = c.guess(kind)
	if _, known := kinds.Guess(kind.GroupKind()); !known {
		c.guessed[kind.GroupKind()] = resource
	}
	return resource, true
}
