package kube

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"flowd.dev/flowd/engine/internal/value"
)

// ManagerPrefix starts the name of every field manager of flowd's.
const ManagerPrefix = "flowd.dev/"

// A Key names an object, whatever version it is read in.
type Key struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// KeyOf names the object with this content.
func KeyOf(content map[string]any) Key {
	gvk := KindOf(content)
	return Key{gvk.Group, gvk.Kind, value.String(content, "metadata", "namespace"), value.String(content, "metadata", "name")}
}

// KindOf reads apiVersion and kind.
func KindOf(content map[string]any) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(value.String(content, "apiVersion"), value.String(content, "kind"))
}

// GroupKind is the key without the object.
func (k Key) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

// String is as in "ConfigMap shop/settings".
func (k Key) String() string {
	if k.Namespace == "" {
		return k.Kind + " " + k.Name
	}
	return k.Kind + " " + k.Namespace + "/" + k.Name
}

// Compare orders keys by namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// An Object is one version of an object as the server gave it. It is shared, and never changes.
type Object struct {
	Key     Key
	UID     string
	Version string
	// Content has no managedFields.
	Content map[string]any
	applied []appliedFields
}

type appliedFields struct {
	manager string
	fields  []byte
}

// NewObject takes over content. Of its managedFields it keeps, in compact form, only what flowd applied.
func NewObject(content map[string]any) *Object {
	o := &Object{
		Key:     KeyOf(content),
		UID:     value.String(content, "metadata", "uid"),
		Version: value.String(content, "metadata", "resourceVersion"),
		Content: content,
	}
	metadata, _ := content["metadata"].(map[string]any)
	entries, _ := metadata["managedFields"].([]any)
	delete(metadata, "managedFields")
	for _, entry := range entries {
		manager := value.String(entry, "manager")
		if !strings.HasPrefix(manager, ManagerPrefix) || value.String(entry, "operation") != "Apply" {
			continue
		}
		fields, _ := value.Field(entry, "fieldsV1")
		if compact, err := json.Marshal(fields); err == nil {
			o.applied = append(o.applied, appliedFields{manager, compact})
		}
	}
	return o
}

// AppliedBy returns the fields that a manager of flowd's still holds from its last apply, in FieldsV1 form.
func (o *Object) AppliedBy(manager string) []byte {
	for _, entry := range o.applied {
		if entry.manager == manager {
			return entry.fields
		}
	}
	return nil
}

// Labels suits a label selector.
func (o *Object) Labels() Labels {
	found, _ := value.Field(o.Content, "metadata", "labels")
	labels, _ := found.(map[string]any)
	return labels
}

// Annotation is empty if there is none of that name.
func (o *Object) Annotation(name string) string {
	return value.String(o.Content, "metadata", "annotations", name)
}

// Terminating reports whether the object's deletion has been accepted.
func (o *Object) Terminating() bool {
	return value.String(o.Content, "metadata", "deletionTimestamp") != ""
}

// Finalizers returns a list that the caller may change.
func (o *Object) Finalizers() []string {
	var names []string
	for _, name := range o.metadataList("finalizers") {
		names = append(names, value.String(name))
	}
	return names
}

// OwnerReferences is shared with the object.
func (o *Object) OwnerReferences() []any { return o.metadataList("ownerReferences") }

// OwnedBy reports whether one of the owner references has this UID.
func (o *Object) OwnedBy(uid string) bool {
	return slices.ContainsFunc(o.OwnerReferences(), func(ref any) bool { return value.String(ref, "uid") == uid })
}

func (o *Object) metadataList(name string) []any {
	found, _ := value.Field(o.Content, "metadata", name)
	list, _ := found.([]any)
	return list
}

// Labels implements labels.Labels without a copy.
type Labels map[string]any

// Lookup returns a label's value and whether it is there.
func (l Labels) Lookup(name string) (string, bool) {
	text, ok := l[name].(string)
	return text, ok
}

// Has reports whether a label is there.
func (l Labels) Has(name string) bool {
	_, ok := l[name]
	return ok
}

// Get returns a label's value.
func (l Labels) Get(name string) string {
	text, _ := l.Lookup(name)
	return text
}

// Newer reports whether resource version a comes after b. Where a server's versions have no order,
// any other version counts as newer, so that the latest arrival wins.
func Newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	if err != nil {
		return a != b
	}
	return order > 0
}
