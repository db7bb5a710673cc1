package crdedit

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// StorageVersion is the version in which a CRD has objects written.
func StorageVersion(crd map[string]any) string {
	for _, v := range versionsOf(crd) {
		if v.storage {
			return v.name
		}
	}
	return ""
}

// ReadIn is the version in which to list a CRD's objects for [Losses]: that of storage if it is served, and else
// the first that is. It reports false if none is.
func ReadIn(live map[string]any) (schema.GroupVersionKind, bool) {
	served := kube.KindsDefinedBy(live)
	if len(served) == 0 {
		return schema.GroupVersionKind{}, false
	}
	storage := StorageVersion(live)
	return served[max(0, slices.IndexFunc(served, func(kind schema.GroupVersionKind) bool { return kind.Version == storage }))], true
}

type version struct {
	name            string
	served, storage bool
	schema          map[string]any
}

func versionsOf(crd map[string]any) (versions []version) {
	listed, _ := at(crd, "spec", "versions").([]any)
	for _, v := range listed {
		openAPI, _ := at(v, "schema", "openAPIV3Schema").(map[string]any)
		versions = append(versions, version{value.String(v, "name"), at(v, "served") == true, at(v, "storage") == true, openAPI})
	}
	return versions
}

// A passage is a way that objects take from a version as it is to one as it will be.
type passage struct {
	from, to version
}

// passages leaves out a version that is only added, since nothing has to go through it.
func passages(live, next map[string]any) (found []passage) {
	before, after := versionsOf(live), versionsOf(next)
	everStored, _ := at(live, "status", "storedVersions").([]any)
	for _, from := range before {
		holds := from.storage || slices.Contains(everStored, any(from.name))
		stays := slices.ContainsFunc(after, func(to version) bool { return to.name == from.name && to.served })
		for _, to := range after {
			switch {
			case to.name == from.name:
				if holds || from.served && to.served {
					found = append(found, passage{from, to})
				}
			case hasWebhook(next) || !from.storage:
				// A webhook is trusted to carry each field from one version to another.
			case to.storage, to.served && (from.served && !stays || hasWebhook(live)):
				found = append(found, passage{from, to})
			}
		}
	}
	return found
}

func hasWebhook(crd map[string]any) bool {
	return value.String(crd, "spec", "conversion", "strategy") == "Webhook"
}

// prunes is false for a CRD from before structural schemas, which keeps every field.
func prunes(crd map[string]any) bool { return at(crd, "spec", "preserveUnknownFields") != true }

func at(v any, path ...string) any {
	found, _ := value.Field(v, path...)
	return found
}
