package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/client-go/rest"
)

const accountPrefix = "system:serviceaccount:"

// AccountUser is the name by which the server knows a ServiceAccount.
func AccountUser(namespace, name string) string {
	return accountPrefix + namespace + ":" + name
}

// IsAccount reports whether a user is a ServiceAccount.
func IsAccount(user string) bool { return strings.HasPrefix(user, accountPrefix) }

// As returns a client that impersonates a user.
func (c *Client) As(user string) (*Client, error) {
	config := rest.CopyConfig(c.config)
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
