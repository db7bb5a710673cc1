package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"
)

func (c *Client) in(resource Resource, namespace string) dynamic.ResourceInterface {
	return c.dynamic.Resource(resource.GroupVersion().WithResource(resource.Plural)).Namespace(resource.Key(namespace, "").Namespace)
}

// Get reads the live object. It returns nil only if the server says that this very object does not exist.
func (c *Client) Get(ctx context.Context, resource Resource, key Key) (*Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	found, err := c.in(resource, key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	switch {
	case IsGone(err, resource, key):
		return nil, nil
	case err != nil:
		return nil, c.checkServed(err, resource)
	}
	return NewObject(found.Object), nil
}

// List reads one page. An empty namespace means all.
func (c *Client) List(ctx context.Context, resource Resource, namespace string, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := c.in(resource, namespace).List(ctx, options)
	return list, c.checkServed(err, resource)
}

// Named lists only the object of this name.
func Named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
}

// Exists needs only the right that a watch does.
func (c *Client) Exists(ctx context.Context, resource Resource, key Key) (bool, error) {
	list, err := c.List(ctx, resource, key.Namespace, Named(key.Name))
	return err == nil && len(list.Items) > 0, err
}

// Watch opens a watch. An empty namespace means all.
func (c *Client) Watch(ctx context.Context, resource Resource, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	stream, err := c.in(resource, namespace).Watch(ctx, options)
	return stream, c.checkServed(err, resource)
}

// EachFinalized visits the objects that have finalizers. It reads metadata only, a page at a time, and keeps none.
func (c *Client) EachFinalized(ctx context.Context, resource Resource, namespace string, visit func(key Key, finalizers []string)) error {
	client := c.metadata.Resource(resource.GroupVersion().WithResource(resource.Plural)).Namespace(resource.Key(namespace, "").Namespace)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if o, ok := item.(*metav1.PartialObjectMetadata); ok && len(o.Finalizers) > 0 {
			visit(resource.Key(o.Namespace, o.Name), o.Finalizers)
		}
		return nil
	})
	return c.checkServed(err, resource)
}
