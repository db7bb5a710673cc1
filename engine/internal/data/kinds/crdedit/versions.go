package crdedit

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
)

// ReadIn is the version in which to list a CRD's objects for [Losses]: that of storage if it is served, and else
// the first that is. It reports false if none is.
func ReadIn(live map[string]any) (schema.GroupVersionKind, bool) {
	crd := kinds.ReadCRD(live)
	served := crd.Served()
	if len(served) == 0 {
		return schema.GroupVersionKind{}, false
	}
	isStorage := func(kind schema.GroupVersionKind) bool { return crd.Version(kind.Version).Storage }
	return served[max(0, slices.IndexFunc(served, isStorage))], true
}

// A conversion is one that stored objects will undergo, from a version before the edit to a version after it.
type conversion struct{ from, to kinds.Version }

// conversions leaves out a version that is only added, since no object has to be converted to it.
func conversions(live, next kinds.CRD) (found []conversion) {
	for _, from := range live.Versions {
		stays := next.Version(from.Name).Served
		for _, to := range next.Versions {
			switch {
			case to.Name == from.Name:
				if from.Storage || from.WasStorage || from.Served && to.Served {
					found = append(found, conversion{from, to})
				}
			case next.HasWebhook || !from.Storage:
				// A webhook is trusted to carry each field from one version to another.
			case to.Storage, to.Served && (from.Served && !stays || live.HasWebhook):
				found = append(found, conversion{from, to})
			}
		}
	}
	return found
}
