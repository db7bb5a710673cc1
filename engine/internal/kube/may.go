package kube

import (
	"context"
	"encoding/json"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Everything stands for all resources in May.
var Everything = Resource{GroupVersionKind: schema.GroupVersionKind{Group: "*"}, Plural: "*"}

// May asks whether the client has a right, for a request that flowd can do without and that should not fill an
// audit log with refusals. An empty namespace means all.
func (c *Client) May(ctx context.Context, verb string, resource Resource, namespace string) (bool, error) {
	review, _ := json.Marshal(map[string]any{ // Plain values always marshal.
		"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
		"spec": map[string]any{"resourceAttributes": map[string]any{"verb": verb, "group": resource.Group, "resource": resource.Plural, "namespace": namespace}},
	})
	// A review stores nothing, and the dry run says so to whoever counts or fences writes.
	reply, err := send(ctx, c.rest.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").Param("dryRun", "All").Body(review))
	return gjson.GetBytes(reply, "status.allowed").Bool(), err
}
