package ownership

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/ownership/manifest"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// serverMetadata is dropped from what is applied, so that an object which was read can be applied as a copy.
var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
	"deletionGracePeriodSeconds", "managedFields", "selfLink",
}

// desired is an object to apply, in the form that is sent. Its content and metadata maps are its own to change.
type desired struct {
	key      kube.Key
	resource kube.Resource
	content  map[string]any
	metadata map[string]any
	// manifest is what the step gave, of which content may be a form that is fitted to the live object.
	manifest manifest.Manifest
	// pinned means that content has values of the live object, and so may be sent only over that version.
	pinned bool
}

// LastApplied reports whether content is what was last applied to an object. If so it returns content as it was sent,
// but without the signs of ownership.
func LastApplied(
	content plugin.Object, initial []string, live *kube.Object, resource kube.Resource,
) (plugin.Object, mark.Mark, bool) {
	m, marked := mark.Of(live)
	d, err := newDesired(content, resource, live.Key, initial...)
	if err != nil || !marked || m.Hash != d.hash() {
		return nil, m, false
	}
	return d.fresh().content, m, true
}

// checkIdentity refuses an object that cannot be named.
func checkIdentity(content plugin.Object) error {
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}} {
		if found := value.At(content, path...); value.String(found) == "" {
			const message = "an object to apply needs %s as a string that is not empty, and it is %s"
			return outcome.Terminalf(message, path[len(path)-1], value.TypeName(found))
		}
	}
	if namespace := value.At(content, "metadata", "namespace"); !value.IsNil(namespace) && namespace != value.String(namespace) {
		return outcome.Terminalf("%s: metadata.namespace is %s, and must be a string", kube.KeyOf(content), value.TypeName(namespace))
	}
	return nil
}

func newDesired(content plugin.Object, resource kube.Resource, key kube.Key, initial ...string) (*desired, error) {
	d := &desired{key: key, resource: resource, content: maps.Clone(content)}
	d.metadata = maps.Clone(content["metadata"].(map[string]any))
	d.content["metadata"] = d.metadata
	for _, field := range serverMetadata {
		delete(d.metadata, field)
	}
	delete(d.metadata, "namespace")
	if resource.Namespaced {
		d.metadata["namespace"] = key.Namespace
	}
	if resource.HasStatus {
		delete(d.content, "status")
	}
	// A mark that came with copied labels is not this object's, and changes whenever its source does.
	for field, own := range map[string]string{"labels": mark.Label, "annotations": mark.Annotation} {
		entries, isMap := d.metadata[field].(map[string]any)
		if !isMap && !value.IsNil(d.metadata[field]) {
			return nil, outcome.Terminalf("%s: metadata.%s is %s, and must be a map", key, field, value.TypeName(d.metadata[field]))
		}
		entries = maps.Clone(entries)
		delete(entries, own)
		delete(entries, mark.BasisAnnotation)
		delete(entries, object.CreateOnlyAnnotation)
		d.metadata[field] = entries
	}
	// On a custom resource, an empty map or list in the metadata makes every apply a write.
	maps.DeleteFunc(d.metadata, func(_ string, v any) bool {
		entries, isMap := v.(map[string]any)
		items, isList := v.([]any)
		return value.IsNil(v) || isMap && len(entries) == 0 || isList && len(items) == 0
	})
	if resource.GroupVersionKind == kube.Secrets.GroupVersionKind {
		if err := foldStringData(d.content, key); err != nil {
			return nil, err
		}
	}
	paths, err := initialPaths(initial, resource)
	if err == nil {
		d.manifest, err = manifest.New(d.content, paths)
	}
	if err != nil {
		return nil, outcome.Terminalf("%s: %w", key, err)
	}
	return d.with(d.manifest.Content), checkText(key, d.content)
}

func initialPaths(texts []string, resource kube.Resource) (paths []object.Path, err error) {
	for _, text := range texts {
		path, err := object.ParseInitial(text)
		if err != nil {
			return nil, err
		}
		if path[0].Key == "stringData" && resource.GroupVersionKind == kube.Secrets.GroupVersionKind {
			path[0].Key = "data"
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// checkText refuses what the server would store with U+FFFD in place of some bytes.
func checkText(key kube.Key, fields map[string]any) error {
	if err := value.CheckText(fields); err != nil {
		return outcome.Terminalf("%s: %w", key, err)
	}
	return nil
}

// foldStringData moves a Secret's stringData into data. The server records who owns data's keys,
// so one that is dropped from stringData would stay for ever.
func foldStringData(content map[string]any, key kube.Key) error {
	plain, ok := content["stringData"].(map[string]any)
	if !ok {
		return nil
	}
	data := map[string]any{}
	maps.Copy(data, value.Map(content, "data"))
	for _, name := range slices.Sorted(maps.Keys(plain)) {
		switch text := plain[name].(type) {
		case nil, value.Sentinel:
			data[name] = text
		case string:
			data[name] = base64.StdEncoding.EncodeToString([]byte(text))
		default:
			return outcome.Terminalf("%s: stringData.%s is %s, and must be a string", key, name, value.TypeName(text))
		}
	}
	delete(content, "stringData")
	content["data"] = data
	return nil
}

// hash is stored in marks: changing how it is made would rewrite every object on upgrade.
// It leaves out a Secret's values, or whoever sees the annotation could test guesses at them.
func (d *desired) hash() string {
	values := d.secretValues()
	if values == nil {
		return stableHash(d.manifest.Enforced())
	}
	content := maps.Clone(d.manifest.Enforced())
	content["data"] = slices.Sorted(maps.Keys(values))
	return stableHash(content)
}

// secretValues are those that are enforced. It is nil unless the object is a Secret with data.
func (d *desired) secretValues() map[string]any {
	if d.resource.GroupVersionKind != kube.Secrets.GroupVersionKind {
		return nil
	}
	return value.Map(d.manifest.Enforced(), "data")
}

// valuesHash covers the Secret values that hash leaves out, so it must never be stored.
func (d *desired) valuesHash() string {
	if values := d.secretValues(); values != nil {
		return stableHash(values)
	}
	return ""
}

func stableHash(v any) string {
	text, _ := json.Marshal(v) // Plain values always marshal.
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// with is the same object in another form.
func (d *desired) with(content map[string]any) *desired {
	copied := *d
	copied.content, copied.metadata = maps.Clone(content), maps.Clone(value.Map(content, "metadata"))
	copied.content["metadata"] = copied.metadata
	return &copied
}

// fresh is the form in which the object is made.
func (d *desired) fresh() *desired { return d.with(d.manifest.Fresh()) }

func (d *desired) setEntry(field, name, text string) {
	entries := maps.Clone(value.Map(d.metadata, field))
	put[string, any](&entries, name, text)
	d.metadata[field] = entries
}

// addOwnerReference claims to be the controller unless someone else already is.
func (d *desired) addOwnerReference(subject mark.Subject, live *kube.Object) {
	given, _ := d.metadata["ownerReferences"].([]any)
	if slices.ContainsFunc(given, func(ref any) bool { return value.String(ref, "uid") == subject.UID }) {
		return
	}
	controls := func(ref any) bool {
		return value.At(ref, "controller") == true && value.String(ref, "uid") != subject.UID
	}
	ref := referenceTo(subject)
	if !slices.ContainsFunc(given, controls) && (live == nil || !slices.ContainsFunc(live.OwnerReferences(), controls)) {
		ref["controller"] = true
	}
	d.metadata["ownerReferences"] = append(slices.Clip(given), ref)
}

// patch is the apply, guarded by a UID, a version or both.
func (d *desired) patch(manager, uid, version string) kube.Patch {
	guarded := desired{content: maps.Clone(d.content), metadata: maps.Clone(d.metadata)}
	guarded.content["metadata"] = guarded.metadata
	if uid != "" {
		guarded.metadata["uid"] = uid
	}
	if version != "" {
		guarded.metadata["resourceVersion"] = version
	}
	return kube.Patch{Resource: d.resource, Key: d.key, Manager: manager, Body: guarded.content, Apply: true}
}
