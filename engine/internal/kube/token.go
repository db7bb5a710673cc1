package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"flowd.dev/flowd/internal/lazyregexp"
)

// tokenSeconds is the shortest life that a server gives a token. It is also how long one outlasts the right to make it.
const tokenSeconds = 600

// Token makes a token of a ServiceAccount that only an audience accepts.
func (c *Client) Token(ctx context.Context, account Key, audience string) (token string, lifetime time.Duration, err error) {
	request, _ := json.Marshal(map[string]any{ // Plain values always marshal.
		"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest",
		"spec": map[string]any{"audiences": []string{audience}, "expirationSeconds": tokenSeconds},
	})
	reply, err := send(ctx, at(c.rest.Post(), ServiceAccounts, account.Namespace).Name(account.Name).SubResource("token").Body(request))
	var made struct {
		Spec   struct{ ExpirationSeconds int64 }
		Status struct{ Token string }
	}
	if err == nil {
		err = json.Unmarshal(reply, &made)
	}
	if err != nil {
		return "", 0, fmt.Errorf("get a token of %s: %w", account, err)
	}
	return made.Status.Token, time.Duration(made.Spec.ExpirationSeconds) * time.Second, nil
}

var tokenPath = lazyregexp.New(`/api/v1/namespaces/[^/]+/serviceaccounts/[^/]+/token$`)

// IsTokenRequest reports whether a request is one of [Client.Token], which stores nothing.
func IsTokenRequest(request *http.Request) bool {
	// Every write asks this, and the suffix spares it the pattern.
	return strings.HasSuffix(request.URL.Path, "/token") && tokenPath.MatchString(request.URL.Path)
}

// IsWrite reports whether a request may change what a server stores.
func IsWrite(request *http.Request) bool {
	return request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") && !IsTokenRequest(request)
}
