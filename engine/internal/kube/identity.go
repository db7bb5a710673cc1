package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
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

type gateKey struct{}

// WithGate has every write that is made under the context pass a gate first, at the last moment and on each retry.
func WithGate(ctx context.Context, gate func(method string) error) context.Context {
	return context.WithValue(ctx, gateKey{}, gate)
}

type gatedTransport struct{ next http.RoundTripper }

func (t gatedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	gate, _ := request.Context().Value(gateKey{}).(func(string) error)
	if gate != nil && request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
		if err := gate(request.Method); err != nil {
			return nil, err
		}
	}
	return t.next.RoundTrip(request)
}
