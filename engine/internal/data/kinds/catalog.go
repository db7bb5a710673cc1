// Package kinds holds what is known of Kubernetes kinds with no cluster to ask: how each is served, what its schema
// is, and what a CRD says. Its subpackages check objects against those schemas, and judge their readiness.
package kinds

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/spelling"
)

// An ID names a kind in one version.
type ID struct{ APIVersion, Kind string }

func (id ID) String() string { return id.APIVersion + " " + id.Kind }

// GroupVersionKind is the same name with the apiVersion taken apart.
func (id ID) GroupVersionKind() schema.GroupVersionKind {
	group, version, hasGroup := strings.Cut(id.APIVersion, "/")
	if !hasGroup {
		group, version = "", group
	}
	return schema.GroupVersionKind{Group: group, Version: version, Kind: id.Kind}
}

// A Catalog knows the built-in kinds and those of some CRDs.
type Catalog struct {
	// Published replaces the built-in schemas, but not those of the CRDs.
	Published Published
	// named holds the CRDs that give a plural, and described those that give versions.
	named, described map[schema.GroupKind]CRD
}

// Published holds the OpenAPI schemas that a cluster gave, with their references resolved. A nil schema means that
// the cluster was asked and had none.
type Published map[ID]map[string]any

// NewCatalog adds CustomResourceDefinitions to the built-in kinds. Of two for one kind, the later counts.
func NewCatalog(crds []map[string]any) *Catalog {
	c := &Catalog{named: map[schema.GroupKind]CRD{}, described: map[schema.GroupKind]CRD{}}
	for _, content := range crds {
		c.Add(content)
	}
	return c
}

// Add adds one more CustomResourceDefinition.
func (c *Catalog) Add(content map[string]any) {
	crd := ReadCRD(content)
	if crd.Plural != "" {
		c.named[crd.GroupKind] = crd
	}
	// An older form of CRD, or a kustomize patch of one, does not describe the kind.
	if value.String(content, "apiVersion") == "apiextensions.k8s.io/v1" && crd.Kind != "" && crd.Versions != nil {
		c.described[crd.GroupKind] = crd
	}
}

// Find says how a kind is served, whatever the version. If the kind is not known, the result is a [Guess].
func (c *Catalog) Find(kind schema.GroupKind) (resource Resource, known bool) {
	if crd, ok := c.named[kind]; ok {
		return crd.Resource(""), true
	}
	return Guess(kind)
}

// A Schema describes the objects of a kind, by Go if that is set and else by OpenAPI.
type Schema struct {
	Go      reflect.Type
	OpenAPI map[string]any
	// Published is true if a cluster gave it.
	Published bool
}

// Schema looks for a kind's schema among the CRDs, then in what a cluster published, and then among the built-in kinds.
func (c *Catalog) Schema(id ID) (_ Schema, found bool) {
	if crd, version := c.definition(id); version.Name != "" && crd.Prunes {
		return Schema{OpenAPI: version.Schema}, true
	}
	if published, asked := c.Published[id]; asked {
		return Schema{OpenAPI: published, Published: true}, published != nil
	}
	if BuiltIn(id) {
		return Schema{Go: GoTypes()[id.APIVersion][id.Kind]}, true
	}
	return Schema{}, false
}

// Defines reports whether one of the CRDs has a kind in that version.
func (c *Catalog) Defines(id ID) bool {
	_, version := c.definition(id)
	return version.Name != ""
}

// definition returns zero values for what no CRD defines.
func (c *Catalog) definition(id ID) (CRD, Version) {
	kind := id.GroupVersionKind()
	crd := c.described[kind.GroupKind()]
	return crd, crd.Version(kind.Version)
}

// NamedLikeHosts reports whether the names of a kind's objects must be DNS subdomains. Those of a Role need not be.
func (c *Catalog) NamedLikeHosts(id ID) bool {
	crd, _ := c.definition(id)
	return crd.Kind != "" || id.Kind != "Event" && slices.Contains([]string{"v1", "apps/v1", "batch/v1"}, id.APIVersion)
}

// A Misnaming says why no cluster with a catalog's CRDs can serve an apiVersion and kind.
type Misnaming struct {
	// Field is the one at fault: apiVersion or kind.
	Field, Message, Hint string
}

// Misnamed returns nil for a kind that is known, and for one that a CRD outside the catalog may define.
func (c *Catalog) Misnamed(id ID) *Misnaming {
	kind := id.GroupVersionKind()
	builtin, isBuiltin := GoTypes()[id.APIVersion]
	switch crd, version := c.definition(id); {
	case crd.Kind != "" && version.Name == "":
		message := fmt.Sprintf("the CRD of %s has no version %q", id.Kind, kind.Version)
		return &Misnaming{"apiVersion", message, "it has " + strings.Join(crd.versionNames(), ", ")}
	case crd.Kind != "" || builtin[id.Kind] != nil:
		return nil
	}
	// No CRD can be in a group that has no dot. If such a group exists, it may have alpha and beta versions, though.
	reserved := !strings.Contains(kind.Group, ".")
	groupExists := kind.Group != "" && GoTypes()[kind.Group+"/v1"] != nil
	if homes := c.APIVersionsOf(id.Kind); len(homes) > 0 && (isBuiltin || reserved && !groupExists) {
		message := fmt.Sprintf("%s is not in %s", id.Kind, id.APIVersion)
		return &Misnaming{"apiVersion", message, "write " + strings.Join(homes, " or ")}
	}
	siblings := slices.Collect(maps.Keys(builtin))
	for other := range c.described {
		if other.Group == kind.Group {
			siblings = append(siblings, other.Kind)
		}
	}
	// A custom group may have more CRDs than were given, with names as close as TCPRoute and TLSRoute.
	// So only a plural or a wrong case counts as a mistake there.
	meant := spelling.Nearest(id.Kind, siblings)
	ending := strings.TrimPrefix(strings.ToLower(id.Kind), strings.ToLower(meant))
	message := fmt.Sprintf("%s has no kind %q", id.APIVersion, id.Kind)
	switch {
	case meant != "" && (isBuiltin && reserved || slices.Contains([]string{"", "s", "es"}, ending)):
		return &Misnaming{"kind", message, fmt.Sprintf("did you mean %q?", meant)}
	case id.APIVersion == "v1":
		return &Misnaming{"kind", message, "write the whole kind, and give a custom one its group in apiVersion"}
	}
	return nil
}

// APIVersionsOf returns each apiVersion that has a kind, sorted.
func (c *Catalog) APIVersionsOf(kind string) (found []string) {
	for apiVersion, kinds := range GoTypes() {
		if kinds[kind] != nil {
			found = append(found, apiVersion)
		}
	}
	for _, crd := range c.described {
		for _, version := range crd.versionNames() {
			if crd.Kind == kind {
				found = append(found, crd.Group+"/"+version)
			}
		}
	}
	slices.Sort(found)
	return found
}

func (c CRD) versionNames() (names []string) {
	for _, v := range c.Versions {
		names = append(names, v.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
