package kinds

import (
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
)

// An ID names a kind in one version.
type ID struct{ APIVersion, Kind string }

func (id ID) String() string { return id.APIVersion + " " + id.Kind }

// Published holds the OpenAPI schemas that a cluster gave, with no references left. A nil one means that it was asked, and gave none.
type Published map[ID]map[string]any

// NewClusterCatalog is [NewCatalog] in which what a cluster says of a kind replaces the built-in schema, but no CRD.
func NewClusterCatalog(crds []map[string]any, published Published) *Catalog {
	c := NewCatalog(crds)
	c.published = published
	return c
}

// Defines reports whether one of the catalog's CRDs is that of a kind.
func (c *Catalog) Defines(id ID) bool {
	group, version := split(id.APIVersion)
	return versionsOf(c.crds[group][id.Kind])[version] != nil
}

// BuiltIn reports whether flowd was built with a kind's schema.
func BuiltIn(id ID) bool {
	group, _ := split(id.APIVersion)
	return (!strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")) && builtinKinds()[id.APIVersion][id.Kind] != nil
}

// publishedObject takes even metadata from the schema, since the cluster may be newer than flowd.
func publishedObject(openAPI map[string]any, kind string) *Type {
	if openAPI == nil {
		return nil
	}
	made := customObject(openAPI, kind)
	if _, described := value.Field(openAPI, "properties", "metadata", "properties"); described {
		made.Fields["metadata"] = fromOpenAPI(at(openAPI, "properties", "metadata"), "metadata", false)
	}
	return made
}

// Kinds returns those of which the value may be a whole object.
func (t *Type) Kinds() (ids []ID) {
	for _, choice := range t.Choices() {
		if choice.id != (ID{}) {
			ids = append(ids, choice.id)
		}
	}
	return ids
}
