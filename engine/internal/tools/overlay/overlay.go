// Package overlay is an HTTP transport that stands in for an API server, so that the engine can run as it always does
// and change nothing. It keeps each write in memory and shows it to later reads. Underneath lies either a live cluster,
// which gets only reads and dry runs, or objects from files.
package overlay

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// firstVersion is above every resource version of a real server, so that the cache takes each write for the latest.
const firstVersion = 1 << 62

// A Cluster is safe for concurrent use. The objects in it never change: a write replaces them.
type Cluster struct {
	now  time.Time
	live bool
	// salt keeps made-up UIDs apart from those of another cluster.
	salt string

	mu      sync.Mutex
	entries map[schema.GroupResource]map[name]*entry
	version int64
	// guessed are the kinds that neither a CRD nor Kubernetes defines. Only files have any.
	guessed map[schema.GroupKind]kube.Resource
}

type name struct{ namespace, name string }

// An entry is an object that came from a file, or that the engine has tried to write.
type entry struct {
	// before and after are nil where there is no object.
	before, after map[string]any
	// packed is the JSON of an object from a file, which stands for both of those until the object is written.
	packed string
	// applies has the last apply of each manager. creator is the one that made the object, if an apply did.
	applies map[string]apply
	creator string
	// applied is the result of the last apply of a whole object.
	applied map[string]any
	// key is zero until the entry is written.
	key kube.Key
	// replaced means that before has been deleted, whatever has its name now.
	replaced bool
	// document is the position, among the objects from files, of the one that packed was made from.
	document int32
}

// An apply is the body that a manager sent, and what the server or the overlay made of it.
type apply struct{ sent, result map[string]any }

// Live lays an overlay over the cluster whose transport Wrap is given.
func Live(now time.Time) *Cluster {
	return &Cluster{
		now: now, live: true, version: firstVersion,
		entries: map[schema.GroupResource]map[name]*entry{}, guessed: map[schema.GroupKind]kube.Resource{},
	}
}

func (c *Cluster) put(resource schema.GroupResource, at name, e *entry) {
	if c.entries[resource] == nil {
		c.entries[resource] = map[name]*entry{}
	}
	c.entries[resource][at] = e
}

func (c *Cluster) nextVersion() string {
	c.version++
	return strconv.FormatInt(c.version, 10)
}

// A Change is all that has been written to one object.
type Change struct {
	Key kube.Key
	// Before is nil for an object that is created, and After for one that is deleted, even if finalizers would hold it.
	Before, After map[string]any
	// Applied is the object as the last apply left it, or nil if there was none.
	Applied map[string]any
	// Recreated means that Before is deleted, and After made in its place.
	Recreated bool
}

// Changes are by kind, namespace and name.
func (c *Cluster) Changes() []Change {
	c.mu.Lock()
	defer c.mu.Unlock()
	var changes []Change
	for _, entries := range c.entries {
		for _, e := range entries {
			change := Change{Key: e.key, Before: withoutBookkeeping(e.before), After: withoutBookkeeping(e.after)}
			change.Applied = withoutBookkeeping(e.applied)
			if terminating(e.after) && !terminating(e.before) {
				change.After = nil
			}
			change.Recreated = e.replaced && change.Before != nil && change.After != nil
			differs := len(change.Before)+len(change.After) > 0 && !value.Equal(change.Before, change.After)
			if e.key != (kube.Key{}) && (change.Recreated || differs) {
				changes = append(changes, change)
			}
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return a.Key.CompareByKind(b.Key) })
	return changes
}

func terminating(o map[string]any) bool {
	return value.String(o, "metadata", "deletionTimestamp") != ""
}

// withoutBookkeeping leaves out what a server fills in by itself.
func withoutBookkeeping(o map[string]any) map[string]any {
	return withoutMetadata(o, "managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink")
}

func withoutMetadata(o map[string]any, fields ...string) map[string]any {
	metadata, ok := o["metadata"].(map[string]any)
	if !ok {
		return o
	}
	o, metadata = maps.Clone(o), maps.Clone(metadata)
	for _, field := range fields {
		delete(metadata, field)
	}
	o["metadata"] = metadata
	return o
}

func withMetadata(o map[string]any, field string, v any) map[string]any {
	o = withoutMetadata(o) // A copy.
	o["metadata"].(map[string]any)[field] = v
	return o
}

func groupResource(r kube.Resource) schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.Plural}
}

// crdEntry finds a CRD by its name, which the server demands to be PLURAL.GROUP. It is empty unless the overlay itself
// holds the CRD.
func (c *Cluster) crdEntry(resource schema.GroupResource) *entry {
	return cmp.Or(c.entries[groupResource(kube.CRDs)][name{name: resource.String()}], &entry{})
}

// redefined reports whether the live server has another definition of a resource than the overlay, or none.
func (c *Cluster) redefined(resource schema.GroupResource) bool {
	e := c.crdEntry(resource)
	return !value.Equal(e.before["spec"], e.after["spec"])
}

func (c *Cluster) schemaOf(resource schema.GroupResource, version string) map[string]any {
	return kinds.ReadCRD(c.crdEntry(resource).after).Version(version).Schema
}

// defined looks for a kind among the overlay's CRDs. If the CRD is there and does not serve the version, the resource
// is set and served is false.
func (c *Cluster) defined(kind schema.GroupVersionKind) (resource kube.Resource, served bool) {
	for _, e := range c.entries[groupResource(kube.CRDs)] {
		if crd := kinds.ReadCRD(e.after); e.after != nil && crd.GroupKind == kind.GroupKind() {
			return crd.Resource(kind.Version), crd.Version(kind.Version).Served
		}
	}
	return kube.Resource{}, false
}

// guess says how a kind is served, like resourceOf, but does not add it to the guessed kinds.
func (c *Cluster) guess(kind schema.GroupVersionKind) kube.Resource {
	resource, _ := c.defined(kind)
	if resource.Plural != "" {
		return resource
	}
	resource, guessed := c.guessed[kind.GroupKind()]
	if !guessed {
		resource, _ = kinds.Guess(kind.GroupKind())
	}
	resource.GroupVersionKind = kind
	return resource
}

// resourceOf says how a kind is served where there is no server to ask.
func (c *Cluster) resourceOf(kind schema.GroupVersionKind) (resource kube.Resource, served bool) {
	if resource, served = c.defined(kind); resource.Plural != "" {
		return resource, served
	}
	resource = c.guess(kind)
	if _, known := kinds.Guess(kind.GroupKind()); !known {
		c.guessed[kind.GroupKind()] = resource
	}
	return resource, true
}
