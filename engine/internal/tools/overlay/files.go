package overlay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/kinds/structural"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
)

// givenVersion is the resource version of each object from a file.
const givenVersion = "2"

// Files say what a cluster holds where there is no server.
type Files struct {
	// Cluster tells it from the others, and may be empty.
	Cluster string
	// CRDs define kinds, like those among the Objects. Of two with one name the later counts.
	CRDs, Objects []objectfile.Document
	// Namespace is for the objects that name none.
	Namespace string
	// ImplyNamespaces makes each namespace exist that has an object in it.
	ImplyNamespaces bool
}

// Offline lays an overlay over files. It also says which of their fields a server would drop.
func Offline(files Files, now time.Time) (c *Cluster, dropped []string, err error) {
	c = Live(now)
	c.live, c.salt = false, files.Cluster
	var objects []objectfile.Document
	for _, d := range slices.Concat(files.Objects, files.CRDs) {
		if !d.IsCRD() {
			objects = append(objects, d)
			continue
		}
		content, err := d.Object()
		if err != nil {
			return nil, nil, err
		}
		crd := kinds.ReadCRD(content)
		if kube.KindOf(content) != kube.CRDs.GroupVersionKind || nameOf(content).name != crd.Plural+"."+crd.Group {
			return nil, nil, fmt.Errorf("%s: a CustomResourceDefinition needs apiVersion %s, and PLURAL.GROUP as its name",
				d.Place, kube.CRDs.GroupVersion())
		}
		c.give(kube.CRDs, content, "")
	}
	namespaces := map[string]bool{}
	for i, d := range objects {
		content, err := d.Object()
		if err != nil {
			return nil, nil, err
		}
		resource, served := c.resourceOfGiven(content)
		if !served {
			return nil, nil, fmt.Errorf("%s: the CRD of %s does not serve %s", d.Place, resource.Kind, resource.GroupVersion())
		}
		content, found := structural.Conform(content, c.schemaOf(groupResource(resource), resource.Version))
		if len(found.Mistyped) > 0 {
			return nil, nil, fmt.Errorf("%s: %s", d.Place, strings.Join(found.Mistyped, "; "))
		}
		key := resource.Key(cmp.Or(nameOf(content).namespace, files.Namespace), nameOf(content).name)
		earlier := c.entries[groupResource(resource)][name{key.Namespace, key.Name}]
		given := c.give(resource, content, key.Namespace)
		if given.document = int32(i); earlier != nil && earlier.packed != given.packed {
			return nil, nil, fmt.Errorf("%s: %s differs from the one in %s", d.Place, key, objects[earlier.document].Place)
		}
		if namespaces[key.Namespace] = true; len(found.Unknown) > 0 {
			dropped = append(dropped, fmt.Sprintf("%s: left out of %s, as its CRD says: %s",
				d.Place, key, strings.Join(unknownFields(found), ", ")))
		}
	}
	for namespace := range namespaces {
		if files.ImplyNamespaces && namespace != "" && c.entries[groupResource(kube.Namespaces)][name{name: namespace}] == nil {
			metadata := map[string]any{"name": namespace}
			c.give(kube.Namespaces, map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}, "")
		}
	}
	return c, dropped, nil
}

// IsCRD reports whether an object is a CustomResourceDefinition, of any version.
func IsCRD(o map[string]any) bool { return kube.KindOf(o).GroupKind() == kube.CRDs.GroupKind() }

// resourceOfGiven says how the kind of an object from a file is served. If that is a guess, and the object has a UID
// and no namespace, a server has stored it so and the kind must be cluster-scoped.
func (c *Cluster) resourceOfGiven(o map[string]any) (kube.Resource, bool) {
	resource, served := c.resourceOf(kube.KindOf(o))
	if _, guessed := c.guessed[resource.GroupKind()]; guessed && value.String(o, "metadata", "uid") != "" && nameOf(o).namespace == "" {
		resource.Namespaced = false
		c.guessed[resource.GroupKind()] = resource
	}
	return resource, served
}

func (c *Cluster) give(resource kube.Resource, o map[string]any, namespace string) *entry {
	o = withMetadata(withoutMetadata(o, "managedFields", "namespace"), "resourceVersion", givenVersion)
	if namespace != "" {
		o = withMetadata(o, "namespace", namespace)
	}
	o = c.withServerDefaults(o)
	e := &entry{before: o, after: o}
	// A CRD is looked at for each request.
	if !IsCRD(o) {
		e = &entry{}
		e.packed, _ = value.ToJSON(o) // Plain values always encode.
	}
	c.put(groupResource(resource), nameOf(o), e)
	return e
}

// unpacked gives an entry, which may be nil, in the form that has before and after.
func (e *entry) unpacked() *entry {
	if e == nil || e.packed == "" {
		return e
	}
	o, _ := value.FromJSON(e.packed) // It has been encoded here.
	return &entry{before: value.Map(o), after: value.Map(o)}
}

// Guessed are the kinds in use that no CRD defines, each as it was taken to be, in no order.
func (c *Cluster) Guessed() []kube.Resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.guessed))
}

// Find returns an object of an overlay over files as it is now, or nil. A cluster-scoped kind ignores the namespace.
func (c *Cluster) Find(kind schema.GroupVersionKind, namespace, objectName string) (*kube.Object, kube.Resource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	resource := c.guess(kind)
	key := resource.Key(namespace, objectName)
	if e := c.entries[groupResource(resource)][name{key.Namespace, key.Name}].unpacked(); e != nil && e.after != nil {
		return kube.NewObject(e.after), resource
	}
	return nil, resource
}
