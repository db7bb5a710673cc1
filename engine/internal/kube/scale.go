package kube

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Scale reads an object's scale subresource.
func (c *Client) Scale(ctx context.Context, resource Resource, key Key) (map[string]any, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	scale, err := c.in(resource, key.Namespace).Get(ctx, key.Name, metav1.GetOptions{}, "scale")
	if err != nil {
		return nil, c.checkServed(err, resource)
	}
	return scale.Object, nil
}

// SetScale writes the scale subresource. It fails with a conflict if another object has taken the name.
func (c *Client) SetScale(ctx context.Context, resource Resource, target *Object, manager string, replicas int64) error {
	// Plain values always marshal.
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"uid": target.UID}, "spec": map[string]any{"replicas": replicas}})
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.in(resource, target.Key.Namespace).Patch(ctx, target.Key.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manager}, "scale")
	return c.checkServed(err, resource)
}
