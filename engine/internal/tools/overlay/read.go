package overlay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/kinds/structural"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

func (r *request) discover() (any, error) {
	c := r.cluster
	kind, _ := kube.WantedKind(r.original.Context())
	c.mu.Lock()
	resource, found := c.defined(kind)
	if !c.live && kind.Kind != "" {
		resource, found = c.resourceOf(kind)
	}
	c.mu.Unlock()
	if !found && c.live {
		return r.forward(http.MethodGet, *r.original.URL, nil)
	}
	var list metav1.APIResourceList
	for suffix, served := range map[string]bool{"": true, "/status": resource.HasStatus, "/scale": resource.HasScale} {
		if found && served {
			entry := metav1.APIResource{Name: resource.Plural + suffix, Kind: kind.Kind, Namespaced: resource.Namespaced}
			if resource.Unwatchable {
				entry.Verbs = metav1.Verbs{"get", "list"}
			}
			list.APIResources = append(list.APIResources, entry)
		}
	}
	return list, nil
}

// served is an object as the request's version shows it. Versions are taken to differ in name only.
func (r *request) served(o map[string]any) map[string]any {
	if o == nil {
		return nil
	}
	o = maps.Clone(o)
	o["apiVersion"] = r.groupVersion.String()
	o, _ = structural.Conform(o, r.cluster.schemaOf(r.resource, r.groupVersion.Version))
	return o
}

func (r *request) get() (any, error) {
	c := r.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	e, err := r.entry()
	switch {
	case err != nil:
		return nil, err
	case e.after == nil:
		return nil, apierrors.NewNotFound(r.resource, r.at.name)
	case r.subresource == "scale":
		return r.scaleOf(e.after)
	}
	return r.served(e.after), nil
}

// entry returns the overlay's entry for the request's object. If there is none it makes one from the live object, and
// does not store it.
func (r *request) entry() (*entry, error) {
	if e := r.cluster.entries[r.resource][r.at]; e != nil {
		return e.unpacked(), nil
	}
	if !r.cluster.live {
		return &entry{}, nil
	}
	to := *r.original.URL
	if to.RawQuery = ""; r.subresource != "" {
		to.Path = strings.TrimSuffix(to.Path, "/"+r.subresource)
	} else if r.original.Method == http.MethodPost {
		to.Path += "/" + r.at.name
	}
	live, err := r.forward(http.MethodGet, to, nil)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return &entry{before: live, after: live}, nil
}

func (r *request) list() (any, error) {
	query := r.original.URL.Query()
	byLabels, labelsErr := labels.Parse(query.Get("labelSelector"))
	byFields, fieldsErr := fields.ParseSelector(query.Get("fieldSelector"))
	if err := cmp.Or(labelsErr, fieldsErr); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	c := r.cluster
	live, version, err := r.listLive()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil && (!apierrors.IsNotFound(err) || c.crdEntry(r.resource).after == nil) {
		return nil, err
	}
	all := map[name]*entry{}
	for _, o := range live {
		all[nameOf(o)] = &entry{after: o}
	}
	for at, e := range c.entries[r.resource] {
		if delete(all, at); (r.at.namespace == "" || r.at.namespace == at.namespace) &&
			byFields.Matches(fields.Set{"metadata.name": at.name, "metadata.namespace": at.namespace}) {
			all[at] = e
		}
	}
	items, next := r.page(all, byLabels, query.Get("continue"), query.Has("limit") && !c.live)
	metadata := map[string]any{"resourceVersion": cmp.Or(version, givenVersion), "continue": next}
	list := map[string]any{"apiVersion": "v1", "kind": "List", "metadata": metadata, "items": items}
	if strings.Contains(r.original.Header.Get("Accept"), "as=PartialObjectMetadataList") {
		list["apiVersion"], list["kind"] = "meta.k8s.io/v1", "PartialObjectMetadataList"
	}
	return list, nil
}

// pageBytes is about the most that one page of a list holds. A reply is copied several times on its way to the cache.
const pageBytes = 2 << 20

// page encodes the objects in order, from the one that a continue token names. If cut, it may give a token for the rest.
func (r *request) page(all map[name]*entry, selector labels.Selector, token string, cut bool) (items []json.RawMessage, next string) {
	namespace, first, _ := strings.Cut(token, "/")
	order := func(a, b name) int { return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name)) }
	maps.DeleteFunc(all, func(at name, _ *entry) bool { return order(at, name{namespace, first}) < 0 })
	items, size := []json.RawMessage{}, 0
	for _, at := range slices.SortedFunc(maps.Keys(all), order) {
		if cut && size > pageBytes {
			return items, at.namespace + "/" + at.name
		}
		if o := all[at].unpacked().after; o != nil && (selector.Empty() || selector.Matches(kube.NewObject(o).Labels())) {
			text, _ := json.Marshal(r.served(o)) // Plain values always marshal.
			items, size = append(items, text), size+len(text)
		}
	}
	return items, ""
}

// listLive reads all the pages.
func (r *request) listLive() (objects []map[string]any, version string, err error) {
	to, query := *r.original.URL, r.original.URL.Query()
	for more := r.cluster.live; more; more = query.Get("continue") != "" {
		to.RawQuery = query.Encode()
		page, err := r.forward(http.MethodGet, to, nil)
		if err != nil {
			return nil, "", err
		}
		for _, item := range value.List(page, "items") {
			if o, ok := item.(map[string]any); ok {
				// The items of a built-in kind's list do not say what they are.
				o["kind"] = cmp.Or(value.String(o, "kind"), strings.TrimSuffix(value.String(page, "kind"), "List"))
				objects = append(objects, o)
			}
		}
		version = value.String(page, "metadata", "resourceVersion")
		query.Set("continue", value.String(page, "metadata", "continue"))
	}
	return objects, version, nil
}

func nameOf(o map[string]any) name {
	return name{value.String(o, "metadata", "namespace"), value.String(o, "metadata", "name")}
}

// replicasPath is where the kind keeps what its scale subresource shows. A custom kind's CRD says.
func (r *request) replicasPath() []string {
	crd := r.cluster.crdEntry(r.resource).after
	if crd == nil && r.cluster.live {
		to := *r.original.URL
		root, _, _ := strings.Cut(to.Path, "/api")
		to.Path, to.RawQuery = root+"/apis/"+kube.CRDs.GroupVersion().String()+"/"+kube.CRDs.Plural+"/"+r.resource.String(), ""
		crd, _ = r.forward(http.MethodGet, to, nil) // Without one, the usual place is the best guess.
	}
	return kinds.ReadCRD(crd).Version(r.groupVersion.Version).ReplicasPath()
}

// scaleOf fails as a server does for a custom resource with no count.
func (r *request) scaleOf(o map[string]any) (any, error) {
	path := r.replicasPath()
	spec := map[string]any{"replicas": value.At(o, path...)}
	if spec["replicas"] == nil {
		return nil, apierrors.NewInternalError(fmt.Errorf("the spec replicas field %q does not exist", "."+strings.Join(path, ".")))
	}
	return map[string]any{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": o["metadata"], "spec": spec}, nil
}
