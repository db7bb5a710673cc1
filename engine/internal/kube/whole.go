package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// GetWhole reads the live object with everyone's managedFields. Unlike for Get, one that is gone is an error.
func (c *Client) GetWhole(ctx context.Context, resource Resource, key Key) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	whole, err := c.in(resource, key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	return whole, c.checkServed(err, resource)
}
