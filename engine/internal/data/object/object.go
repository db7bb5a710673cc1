// Package object states facts that hold for every Kubernetes object, whatever its kind: its key, its conditions and
// which selectors match it. Objects are held as map[string]any. It knows no cluster.
package object

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/value"
)

// KeepAnnotation, set to "true" by anyone, forbids flowd to delete the object.
const KeepAnnotation = "flowd.dev/keep"

// ResourcePolicyAnnotation, set to "keep", says the same. Charts and vendors' install files carry it.
const ResourcePolicyAnnotation = "helm.sh/resource-policy"

// CreateOnlyAnnotation, set to "true" in an object to apply, has that one object treated as with keep and
// update: never. It is not sent.
const CreateOnlyAnnotation = "flowd.dev/create-only"

// KeptBy reports whether an object's annotations forbid flowd to delete it.
func KeptBy(annotation func(name string) string) bool {
	return annotation(KeepAnnotation) == "true" || annotation(CreateOnlyAnnotation) == "true" ||
		strings.EqualFold(strings.TrimSpace(annotation(ResourcePolicyAnnotation)), "keep")
}

// Condition returns the entry of status.conditions that has this type, or nil.
func Condition(obj map[string]any, conditionType string) map[string]any {
	for _, item := range value.List(obj, "status", "conditions") {
		if condition, _ := item.(map[string]any); condition["type"] == conditionType {
			return condition
		}
	}
	return nil
}

// A Key names an object, whatever version it is read in.
type Key struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func KeyOf(content map[string]any) Key {
	gvk := KindOf(content)
	return Key{gvk.Group, gvk.Kind, value.String(content, "metadata", "namespace"), value.String(content, "metadata", "name")}
}

// KindOf reads apiVersion and kind.
func KindOf(content map[string]any) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(value.String(content, "apiVersion"), value.String(content, "kind"))
}

func (k Key) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

// String is as in "ConfigMap shop/settings".
func (k Key) String() string {
	if k.Namespace == "" {
		return k.Kind + " " + k.Name
	}
	return k.Kind + " " + k.Namespace + "/" + k.Name
}

// CompareByKind orders keys by kind, and then as Compare does.
func (k Key) CompareByKind(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Group, other.Group), k.Compare(other))
}

// Compare orders keys by namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}
