package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Resource is how the server serves a kind.
type Resource struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
	// HasStatus is true if status is written through a subresource.
	HasStatus bool
}

// Resources that the engine uses itself, and that every server has.
var (
	Secrets    = Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, Plural: "secrets", Namespaced: true}
	Events     = Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Event"}, Plural: "events", Namespaced: true}
	Namespaces = Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}, Plural: "namespaces", HasStatus: true}
	CRDs       = Resource{
		GroupVersionKind: schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
		Plural:           "customresourcedefinitions", HasStatus: true,
	}
)

// Key names an object of this resource. A cluster-scoped kind drops the namespace.
func (r Resource) Key(namespace, name string) Key {
	if !r.Namespaced {
		namespace = ""
	}
	return Key{r.Group, r.Kind, namespace, name}
}

// NotServedError means that the server does not know a kind. It never proves that an object is gone.
type NotServedError struct{ Kind schema.GroupVersionKind }

func (e *NotServedError) Error() string {
	return fmt.Sprintf("the server has no kind %s in %s; is its CRD installed?", e.Kind.Kind, e.Kind.GroupVersion())
}

// IsNotServed reports whether an error is a NotServedError.
func IsNotServed(err error) bool {
	var notServed *NotServedError
	return errors.As(err, &notServed)
}

// Known returns a kind's resource if an earlier Resolve found it.
func (c *Client) Known(kind schema.GroupVersionKind) (Resource, bool) {
	found, _ := c.resources.Load(kind)
	resource, ok := found.(Resource)
	return resource, ok
}

// Resolve asks about the kind's own group only, so that a broken group elsewhere holds up nothing.
func (c *Client) Resolve(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	if resource, ok := c.Known(kind); ok {
		return resource, nil
	}
	served, err := c.discover(ctx, kind.GroupVersion())
	if err != nil && !apierrors.IsNotFound(err) {
		return Resource{}, fmt.Errorf("look up %s: %w", kind.GroupVersion(), err)
	}
	for _, entry := range served {
		if entry.Kind != kind.Kind || strings.Contains(entry.Name, "/") {
			continue
		}
		resource := Resource{
			GroupVersionKind: kind, Plural: entry.Name, Namespaced: entry.Namespaced,
			HasStatus: slices.ContainsFunc(served, func(r metav1.APIResource) bool { return r.Name == entry.Name+"/status" }),
		}
		c.resources.Store(kind, resource)
		return resource, nil
	}
	return Resource{}, &NotServedError{kind}
}

// Forget makes the next Resolve ask again, for a kind whose CRD may have changed.
func (c *Client) Forget(kind schema.GroupVersionKind) { c.resources.Delete(kind) }

func (c *Client) discover(ctx context.Context, version schema.GroupVersion) ([]metav1.APIResource, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := c.rest.Get().AbsPath(versionPath(version)).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	var list metav1.APIResourceList
	err := json.Unmarshal(body, &list)
	return list.APIResources, err
}

func versionPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api/" + version.Version
	}
	return "/apis/" + version.String()
}
