package kinds

import (
	_ "embed"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/object"
)

// A Resource is how a server serves a kind.
type Resource struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
	// HasStatus is true if status is written through a subresource.
	HasStatus bool
	HasScale  bool
	// Unwatchable is true if the server offers no watch, as for a kind that it computes for each request.
	Unwatchable bool
}

// The resources that the engine uses itself. Every server has them, except that Workflows needs its CRD.
var (
	Secrets         = builtinV1("", "Secret")
	Events          = builtinV1("", "Event")
	Namespaces      = builtinV1("", "Namespace")
	ServiceAccounts = builtinV1("", "ServiceAccount")
	Claims          = builtinV1("", "PersistentVolumeClaim")
	Volumes         = builtinV1("", "PersistentVolume")
	Leases          = builtinV1("coordination.k8s.io", "Lease")
	CRDs            = builtinV1("apiextensions.k8s.io", "CustomResourceDefinition")
	Workflows       = Resource{
		GroupVersionKind: schema.GroupVersionKind{Group: "flowd.dev", Version: "v1alpha1", Kind: "Workflow"},
		Plural:           "workflows", Namespaced: true, HasStatus: true,
	}
)

func builtinV1(group, kind string) Resource {
	resource := builtinResources[schema.GroupKind{Group: group, Kind: kind}]
	resource.Version = "v1"
	return resource
}

// Key names an object of this resource. A cluster-scoped kind drops the namespace.
func (r Resource) Key(namespace, name string) object.Key {
	if !r.Namespaced {
		namespace = ""
	}
	return object.Key{Group: r.Group, Kind: r.Kind, Namespace: namespace, Name: name}
}

//go:embed builtin.txt
var builtinTable string

var builtinResources = func() map[schema.GroupKind]Resource {
	resources := map[schema.GroupKind]Resource{}
	for line := range strings.Lines(builtinTable) {
		if words := strings.Fields(line); words[0] != "#" {
			kind := schema.ParseGroupKind(words[0])
			resources[kind] = Resource{
				GroupVersionKind: kind.WithVersion(""), Plural: words[1], Namespaced: slices.Contains(words, "namespaced"),
				HasStatus: slices.Contains(words, "status"), HasScale: slices.Contains(words, "scale"),
			}
		}
	}
	return resources
}()

// computedResources are the well-known kinds that cannot be watched.
var computedResources = map[schema.GroupKind]Resource{
	{Kind: "ComponentStatus"}:                      {Plural: "componentstatuses"},
	{Group: "metrics.k8s.io", Kind: "NodeMetrics"}: {Plural: "nodes"},
	{Group: "metrics.k8s.io", Kind: "PodMetrics"}:  {Plural: "pods", Namespaced: true},
}

// Guess says how a kind is served if there is no CRD to tell. It knows the built-in kinds. Any other is taken to have
// the usual plural and both subresources, and to be namespaced.
func Guess(kind schema.GroupKind) (resource Resource, known bool) {
	if resource, known = builtinResources[kind]; known {
		return resource, true
	}
	if resource, known = computedResources[kind]; known {
		resource.GroupVersionKind, resource.Unwatchable = kind.WithVersion(""), true
		return resource, true
	}
	return Resource{
		GroupVersionKind: kind.WithVersion(""), Plural: pluralOf(kind.Kind),
		Namespaced: true, HasStatus: true, HasScale: true,
	}, false
}

// pluralOf differs from apimachinery's guess, which gives "gatewaies".
func pluralOf(kind string) string {
	word := strings.ToLower(kind)
	endsIn := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(word, ending) })
	}
	switch {
	case endsIn("s", "x", "ch", "sh"):
		return word + "es"
	case endsIn("y") && !endsIn("ay", "ey", "oy", "uy"):
		return strings.TrimSuffix(word, "y") + "ies"
	}
	return word + "s"
}
