package kube

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
)

// ManagerPrefix starts the name of every field manager of flowd's.
const ManagerPrefix = "flowd.dev/"

// An Object is one version of an object as the server gave it. It is shared, and never changes.
// It is held as JSON, which takes a fraction of the memory of maps and gives the collector nothing to scan.
type Object struct {
	Key        Key
	APIVersion string
	UID        string
	Version    string

	// text is the object's JSON without managedFields. metadata and labels share its memory.
	text, metadata string
	labels         Labels
	applied        []appliedFields
	firsthand      bool
	abridged       bool
	// sentBytes is the length of the JSON that the server sent.
	sentBytes int32

	decoding sync.Mutex
	// decoded lasts until the next collection, so that an object which many runs read is not decoded for each.
	decoded      weak.Pointer[map[string]any]
	contentBytes int64
}

type appliedFields struct{ manager, fields string }

// Content returns the decoded object, without managedFields. The maps are shared, so the caller must not change them.
func (o *Object) Content() map[string]any {
	o.decoding.Lock()
	defer o.decoding.Unlock()
	if held := o.decoded.Value(); held != nil {
		return *held
	}
	content, _ := decode(gjson.Parse(o.text)).(map[string]any)
	o.decoded = weak.Make(&content)
	return content
}

// What Go takes for an Object, a map, and an entry or item, beside their text.
const objectBytes, mapBytes, entryBytes = 350, 350, 40

// Bytes is about how much memory the object takes.
func (o *Object) Bytes() int64 {
	bytes := objectBytes + len(o.text) + entryBytes*len(o.labels)
	for _, entry := range o.applied {
		bytes += len(entry.fields)
	}
	return int64(bytes)
}

// ContentBytes is about how much more its Content takes. It is zero for nil.
func (o *Object) ContentBytes() int64 {
	if o == nil {
		return 0
	}
	o.decoding.Lock()
	defer o.decoding.Unlock()
	if o.contentBytes == 0 {
		o.contentBytes = decodedBytes(o.text)
	}
	return o.contentBytes
}

// decodedBytes counts without decoding. A string shares the memory of the text, unless it has an escape.
func decodedBytes(text string) int64 {
	bytes := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '{':
			bytes += mapBytes
		case '[', ',':
			bytes += entryBytes
		case '"':
			start, escaped := i, false
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i, escaped = i+1, true
				}
			}
			if escaped {
				bytes += i - start
			}
		}
	}
	return int64(bytes)
}

// Kind returns the group, version and kind that the object was read as.
func (o *Object) Kind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Key.Kind)
}

// AppliedBy returns the fields that a manager of flowd's still holds from its last apply, in FieldsV1 form.
func (o *Object) AppliedBy(manager string) []byte {
	for _, entry := range o.applied {
		if entry.manager == manager {
			return []byte(entry.fields)
		}
	}
	return nil
}

// Appliers are those of flowd's managers that have applied to the object.
func (o *Object) Appliers() (managers []string) {
	for _, entry := range o.applied {
		managers = append(managers, entry.manager)
	}
	return managers
}

// Firsthand reports whether flowd has written to this very object, and not only to one that it is a restored copy of.
// A copy has none of flowd's field managers, or has them with times from before its creation.
func (o *Object) Firsthand() bool { return o.firsthand }

// Generation is zero for a kind that has none.
func (o *Object) Generation() int64 { return gjson.Get(o.metadata, "generation").Int() }

// Revision changes whenever the object does. That is its version, or its whole text if its server gives none.
func (o *Object) Revision() string { return cmp.Or(o.Version, o.text) }

// SpecShape is a digest of the names of the fields in spec, and of none of their values.
func (o *Object) SpecShape() uint32 { return shapeOf(gjson.Get(o.text, "spec")) }

func shapeOf(node gjson.Result) (sum uint32) {
	if node.Type != gjson.JSON {
		return 0
	}
	for key, inner := range node.ForEach {
		sum += crc32.ChecksumIEEE([]byte(key.Str)) + 31*shapeOf(inner)
	}
	return sum
}

// Edition is a digest of what people edit: the labels, the annotations and, where no generation counts its edits, the spec.
func (o *Object) Edition() uint32 {
	sum := sumOf(gjson.Get(o.metadata, "labels")) + 31*sumOf(gjson.Get(o.metadata, "annotations"))
	if o.Generation() == 0 {
		sum += 37 * sumOf(gjson.Get(o.text, "spec"))
	}
	return sum
}

// sumOf does not depend on the order of a map's keys.
func sumOf(node gjson.Result) (sum uint32) {
	if node.Type != gjson.JSON {
		return crc32.ChecksumIEEE([]byte(node.String()))
	}
	for key, inner := range node.ForEach {
		sum += crc32.Update(sumOf(inner), crc32.IEEETable, []byte(key.String()))
	}
	return sum
}

// Mentions reports whether some text occurs anywhere in the object's metadata. It is a quick first test.
func (o *Object) Mentions(text string) bool { return strings.Contains(o.metadata, text) }

// Labels returns the labels in the form that a selector takes.
func (o *Object) Labels() *Labels { return &o.labels }

// Annotation is empty if there is none of that name.
func (o *Object) Annotation(name string) (text string) {
	for key, entry := range gjson.Get(o.metadata, "annotations").ForEach {
		if key.Str == name {
			return entry.Str
		}
	}
	return ""
}

// Terminating reports whether the object's deletion has been accepted.
func (o *Object) Terminating() bool { return gjson.Get(o.metadata, "deletionTimestamp").Str != "" }

// Finalizers returns a list that the caller may change.
func (o *Object) Finalizers() []string {
	var names []string
	for _, name := range o.metadataList("finalizers") {
		names = append(names, value.String(name))
	}
	return names
}

// OwnerReferences returns a list that the caller may change.
func (o *Object) OwnerReferences() []any { return o.metadataList("ownerReferences") }

// OwnedBy reports whether one of the owner references has this UID.
func (o *Object) OwnedBy(uid string) bool {
	return slices.ContainsFunc(o.OwnerReferences(), func(ref any) bool { return value.String(ref, "uid") == uid })
}

func (o *Object) metadataList(name string) []any {
	return value.List(decode(gjson.Get(o.metadata, name)))
}

// Labels implements labels.Labels. It is a slice because an object has too few labels for a map to be faster.
type Labels []label

type label struct{ name, text string }

func (l *Labels) Lookup(name string) (string, bool) {
	for _, entry := range *l {
		if entry.name == name {
			return entry.text, true
		}
	}
	return "", false
}

func (l *Labels) Has(name string) bool {
	_, ok := l.Lookup(name)
	return ok
}

func (l *Labels) Get(name string) string {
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

// Every request names a Resource and a Key. They are defined in the data layer, since code with no cluster needs them.
type (
	Key      = object.Key
	Resource = kinds.Resource
)

func KeyOf(content map[string]any) Key { return object.KeyOf(content) }

func KindOf(content map[string]any) schema.GroupVersionKind { return object.KindOf(content) }
