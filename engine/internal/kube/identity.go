package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

const accountPrefix = "system:serviceaccount:"

// AccountUser is the name by which the server knows a ServiceAccount.
func AccountUser(namespace, name string) string {
	return accountPrefix + namespace + ":" + name
}

func IsAccount(user string) bool { return strings.HasPrefix(user, accountPrefix) }

// As returns a client that impersonates a user.
func (c *Client) As(user string) (*Client, error) {
	config := c.Config()
	config.Impersonate = rest.ImpersonationConfig{UserName: user}
	return NewClient(config)
}

// User asks the server whom it takes this client for.
func (c *Client) User(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := c.rest.Post().AbsPath("/apis/authentication.k8s.io/v1/selfsubjectreviews").
		Body([]byte(`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`)).DoRaw(ctx)
	var review struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	if err == nil {
		err = json.Unmarshal(body, &review)
	}
	if err != nil {
		return "", fmt.Errorf("ask who flowd is: %w", err)
	}
	return review.Status.UserInfo.Username, nil
}

// Everything stands for all resources in May.
var Everything = Resource{GroupVersionKind: schema.GroupVersionKind{Group: "*"}, Plural: "*"}

// May asks the server whether the client has a right. It is for optional requests, whose refusals would otherwise fill
// an audit log. An empty namespace means all.
func (c *Client) May(ctx context.Context, verb string, resource Resource, namespace string) (bool, error) {
	return c.may(ctx, verb, resource, namespace, "")
}

type watchReviewKey struct{}

// MayWatch asks whether a watch could still be opened. An empty namespace or name means all.
func (c *Client) MayWatch(ctx context.Context, resource Resource, namespace, name string) (bool, error) {
	return c.may(context.WithValue(ctx, watchReviewKey{}, true), "watch", resource, resource.Key(namespace, "").Namespace, name)
}

// IsWatchReview reports whether a request's context came from MayWatch.
func IsWatchReview(ctx context.Context) bool { return ctx.Value(watchReviewKey{}) != nil }

func (c *Client) may(ctx context.Context, verb string, resource Resource, namespace, name string) (bool, error) {
	review, _ := json.Marshal(map[string]any{ // Plain values always marshal.
		"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
		"spec": map[string]any{"resourceAttributes": map[string]any{
			"verb": verb, "group": resource.Group, "resource": resource.Plural, "namespace": namespace, "name": name,
		}},
	})
	// A review stores nothing. Marking it as a dry run keeps gates and metrics from taking it for a write.
	reply, err := send(ctx, c.rest.Post().AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").Param("dryRun", "All").Body(review))
	return gjson.GetBytes(reply, "status.allowed").Bool(), err
}
