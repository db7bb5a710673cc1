// Package catalog says how kinds are served, with no cluster to ask.
package catalog

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

//go:embed builtin.txt
var builtinTable string

var builtin = sync.OnceValue(func() map[schema.GroupKind]kube.Resource {
	resources := map[schema.GroupKind]kube.Resource{}
	for line := range strings.Lines(builtinTable) {
		if words := strings.Fields(line); words[0] != "#" {
			kind := schema.ParseGroupKind(words[0])
			resources[kind] = kube.Resource{
				GroupVersionKind: kind.WithVersion(""), Plural: words[1], Namespaced: slices.Contains(words, "namespaced"),
				HasStatus: slices.Contains(words, "status"), HasScale: slices.Contains(words, "scale"),
			}
		}
	}
	return resources
})

// A Catalog knows the built-in kinds and those of some CRDs. It does not tell versions apart.
type Catalog struct {
	custom map[schema.GroupKind]kube.Resource
}

// New makes a catalog. Of two CRDs for a kind, the later counts.
func New(crds []map[string]any) Catalog {
	c := Catalog{custom: map[schema.GroupKind]kube.Resource{}}
	for _, crd := range crds {
		kind := schema.GroupKind{Group: value.String(crd, "spec", "group"), Kind: value.String(crd, "spec", "names", "kind")}
		found, _ := value.Field(crd, "spec", "versions")
		versions, _ := found.([]any)
		has := func(subresource string) bool {
			return slices.ContainsFunc(versions, func(version any) bool {
				_, ok := value.Field(version, "subresources", subresource)
				return ok
			})
		}
		if plural := value.String(crd, "spec", "names", "plural"); plural != "" {
			c.custom[kind] = kube.Resource{
				GroupVersionKind: kind.WithVersion(""), Plural: plural, Namespaced: value.String(crd, "spec", "scope") != "Cluster",
				HasStatus: has("status"), HasScale: has("scale"),
			}
		}
	}
	return c
}

// Find says how a kind is served. For one that it does not know it guesses: the usual plural, namespaced, with subresources.
func (c Catalog) Find(kind schema.GroupKind) (resource kube.Resource, known bool) {
	if resource, known = c.custom[kind]; known {
		return resource, true
	}
	if resource, known = builtin()[kind]; known {
		return resource, true
	}
	return kube.Resource{GroupVersionKind: kind.WithVersion(""), Plural: pluralOf(kind.Kind), Namespaced: true, HasStatus: true, HasScale: true}, false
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
