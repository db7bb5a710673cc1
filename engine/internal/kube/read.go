package kube

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
)

func (c *Client) in(resource Resource, namespace string) dynamic.ResourceInterface {
	return c.dynamic.Resource(resource.GroupVersion().WithResource(resource.Plural)).Namespace(resource.Key(namespace, "").Namespace)
}

// at points a raw request at a collection. Raw requests are used where the dynamic client would drop the reply,
// or be slow to decode it.
func at(request *rest.Request, resource Resource, namespace string) *rest.Request {
	return request.AbsPath(versionPath(resource.GroupVersion())).NamespaceIfScoped(namespace, resource.Namespaced && namespace != "").Resource(resource.Plural)
}

// send returns the body of the reply.
func send(ctx context.Context, request *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.Do(ctx)
	body, _ := result.Raw()
	return body, result.Error()
}

// Get reads the live object. It returns nil only if the server says that this very object does not exist.
func (c *Client) Get(ctx context.Context, resource Resource, key Key) (*Object, error) {
	reply, err := send(ctx, at(c.rest.Get(), resource, key.Namespace).Name(key.Name))
	switch {
	case IsGone(err, resource, key):
		return nil, nil
	case err != nil:
		return nil, c.checkServed(err, resource)
	}
	return parseObject(reply)
}

// A Page is all or part of a list.
type Page struct {
	metav1.ListMeta
	Objects []*Object
}

// List reads one page. An empty namespace means all.
func (c *Client) List(ctx context.Context, resource Resource, namespace string, options metav1.ListOptions) (Page, error) {
	request := at(c.rest.Get(), resource, namespace).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	reply, err := send(ctx, request)
	if err != nil {
		return Page{}, c.checkServed(err, resource)
	}
	list, err := parse(reply)
	if err != nil {
		return Page{}, err
	}
	// A reply that is no list must not pass for an empty one, which would say that everything is gone.
	if !strings.HasSuffix(list.Get("kind").Str, "List") && !list.Get("items").IsArray() {
		return Page{}, fmt.Errorf("the server's reply is not a list of %s", resource.Plural)
	}
	metadata := list.Get("metadata")
	var page Page
	page.ResourceVersion, page.Continue = strings.Clone(metadata.Get("resourceVersion").Str), strings.Clone(metadata.Get("continue").Str)
	for _, item := range list.Get("items").ForEach {
		if item.IsObject() {
			page.Objects = append(page.Objects, objectFrom(item, resource.GroupVersion().String(), resource.Kind))
		}
	}
	return page, nil
}

// Named lists only the object of this name.
func Named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
}

// Exists reports whether an object exists. It lists, so it needs no right to get.
func (c *Client) Exists(ctx context.Context, resource Resource, key Key) (bool, error) {
	list, err := c.List(ctx, resource, key.Namespace, Named(key.Name))
	return err == nil && len(list.Objects) > 0, err
}

// Watch opens a watch whose objects are Items. An empty namespace means all.
func (c *Client) Watch(ctx context.Context, resource Resource, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	stream, err := c.in(resource, namespace).Watch(ctx, options)
	return stream, c.checkServed(err, resource)
}

// EachFinalized visits the objects that have finalizers, in the search for former subjects.
func (c *Client) EachFinalized(ctx context.Context, resource Resource, namespace string, visit func(key Key, finalizers []string)) error {
	if resource.Unwatchable {
		return nil // It has never had a subject.
	}
	return c.EachMetadata(ctx, resource, namespace, func(key Key, metadata *metav1.ObjectMeta) {
		if len(metadata.Finalizers) > 0 {
			visit(key, metadata.Finalizers)
		}
	})
}

// GetWhole reads the live object with everyone's managedFields. Unlike for Get, one that is gone is an error.
func (c *Client) GetWhole(ctx context.Context, resource Resource, key Key) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	whole, err := c.in(resource, key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	return whole, c.checkServed(err, resource)
}

// ManagersOf asks the server who has set the field at a path of map keys. It lists, so it needs no right to get.
func (c *Client) ManagersOf(ctx context.Context, resource Resource, key Key, path []string) (managers []string, err error) {
	managed, err := c.ManagedFields(ctx, resource, key)
	for _, entry := range managed {
		if fields, has := value.Field(entry, "fieldsV1"); has && holds(fields, path) {
			managers = append(managers, value.String(entry, "manager"))
		}
	}
	return managers, err
}

// ManagedFields asks the server for everyone's. It lists too, and gives nil for an object that is gone.
func (c *Client) ManagedFields(ctx context.Context, resource Resource, key Key) (fieldset.Managed, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := c.in(resource, key.Namespace).List(ctx, Named(key.Name))
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return fieldset.Of(list.Items[0].Object), nil
}

// AddedFinalizer reports whether the managedFields of an object from GetWhole give a finalizer to this manager.
func AddedFinalizer(whole *unstructured.Unstructured, manager, finalizer string) bool {
	return slices.ContainsFunc(fieldset.Of(whole.Object), func(entry any) bool {
		_, added := value.Field(entry, "fieldsV1", "f:metadata", "f:finalizers", "v:"+strconv.Quote(finalizer))
		return added && value.String(entry, "manager") == manager
	})
}

// holds reports whether a set of fields has a path, or an atomic map that the path leads into.
func holds(fields any, path []string) bool {
	for i, name := range path {
		inner, ok := value.Field(fields, "f:"+name)
		if !ok {
			return i > 0 && len(value.Map(fields)) == 0
		}
		fields = inner
	}
	return true
}
