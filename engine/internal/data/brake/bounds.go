package brake

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Bounds are a workflow's spec.brake.
type Bounds struct {
	Off bool
	// Objects is how many objects one cause may delete without an approval. A change to what runs read may delete more,
	// as long as that stays within Percent of each kind.
	Objects, Percent int
	// Kinds are further kinds that hold data. Each is a Kind of any group, or Kind.group.
	Kinds []string
}

// Default is the bounds of a workflow that sets none.
var Default = Bounds{Objects: 10, Percent: 30}

var dataKinds = []schema.GroupKind{
	{Kind: "PersistentVolumeClaim"},
	{Kind: "PersistentVolume"},
	{Kind: "Namespace"},
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"},
	{Group: "apps", Kind: "StatefulSet"},
	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"},
}

// HoldsData reports whether deleting an object of this kind may lose something that no run can make again.
func (b Bounds) HoldsData(kind schema.GroupKind) bool {
	return slices.Contains(dataKinds, kind) || slices.ContainsFunc(b.Kinds, func(name string) bool {
		return strings.EqualFold(name, kind.Kind) || strings.EqualFold(name, kind.String())
	})
}
