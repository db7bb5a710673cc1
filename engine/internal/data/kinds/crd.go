package kinds

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/value"
)

// APIOf is the annotation on a CRD that is made from a workflow's api. It holds that workflow's NAMESPACE/NAME.
const APIOf = "flowd.dev/api-of"

// A CRD is what flowd reads of a CustomResourceDefinition.
type CRD struct {
	schema.GroupKind
	Plural     string
	Namespaced bool
	Versions   []Version
	// Prunes is false for a CRD from before structural schemas, whose objects keep every field.
	Prunes bool
	// HasWebhook is true if a webhook converts objects between the versions.
	HasWebhook bool
}

// A Version is one entry of a CRD's versions.
type Version struct {
	Name string
	// Storage is true if objects are written in this version, and WasStorage if some may have been earlier.
	Served, Storage, WasStorage bool
	HasStatus, HasScale         bool
	replicasPath, runningPath   string
	// Schema is its openAPIV3Schema, or nil.
	Schema map[string]any
}

// ReplicasPath is the field that the scale subresource shows, or the usual one if the version names none.
func (v Version) ReplicasPath() []string { return keysOf(cmp.Or(v.replicasPath, ".spec.replicas")) }

// RunningPath is ReplicasPath for the count in the status.
func (v Version) RunningPath() []string { return keysOf(cmp.Or(v.runningPath, ".status.replicas")) }

func keysOf(path string) []string { return strings.Split(path, ".")[1:] }

// ReadCRD reads a CustomResourceDefinition, which may be nil or incomplete.
func ReadCRD(content map[string]any) CRD {
	spec := content["spec"]
	crd := CRD{
		GroupKind:  schema.GroupKind{Group: value.String(spec, "group"), Kind: value.String(spec, "names", "kind")},
		Plural:     value.String(spec, "names", "plural"),
		Namespaced: value.String(spec, "scope") != "Cluster",
		Prunes:     value.At(spec, "preserveUnknownFields") != true,
		HasWebhook: value.String(spec, "conversion", "strategy") == "Webhook",
	}
	for _, written := range value.List(spec, "versions") {
		v := Version{
			Name:         value.String(written, "name"),
			Served:       value.At(written, "served") == true,
			Storage:      value.At(written, "storage") == true,
			replicasPath: value.String(written, "subresources", "scale", "specReplicasPath"),
			runningPath:  value.String(written, "subresources", "scale", "statusReplicasPath"),
			Schema:       value.Map(written, "schema", "openAPIV3Schema"),
		}
		v.WasStorage = slices.Contains(value.List(content, "status", "storedVersions"), any(v.Name))
		_, v.HasStatus = value.Field(written, "subresources", "status")
		_, v.HasScale = value.Field(written, "subresources", "scale")
		crd.Versions = append(crd.Versions, v)
	}
	return crd
}

// Version returns the version of a name. Its Name is empty if the CRD has none such.
func (c CRD) Version(name string) Version {
	if i := slices.IndexFunc(c.Versions, func(v Version) bool { return v.Name == name }); i >= 0 {
		return c.Versions[i]
	}
	return Version{}
}

// Served returns the kind in each version that is served.
func (c CRD) Served() (served []schema.GroupVersionKind) {
	for _, v := range c.Versions {
		if v.Served {
			served = append(served, c.WithVersion(v.Name))
		}
	}
	return served
}

// Resource says how the kind is served in a version. With no version, it has each subresource that any version has.
func (c CRD) Resource(version string) Resource {
	r := Resource{GroupVersionKind: c.WithVersion(version), Plural: c.Plural, Namespaced: c.Namespaced}
	for _, v := range c.Versions {
		if version == "" || v.Name == version {
			r.HasStatus, r.HasScale = r.HasStatus || v.HasStatus, r.HasScale || v.HasScale
		}
	}
	return r
}
