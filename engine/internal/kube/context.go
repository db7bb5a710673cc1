package kube

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

type bookkeepingKey struct{}

// Bookkeeping marks the writes by which flowd guards against a loss, and that no step has asked for.
// A golden test that lists a workflow's writes leaves them out.
func Bookkeeping(ctx context.Context) context.Context {
	return context.WithValue(ctx, bookkeepingKey{}, true)
}

// IsBookkeeping reports whether a request's context came from Bookkeeping.
func IsBookkeeping(ctx context.Context) bool { return ctx.Value(bookkeepingKey{}) != nil }

type gateKey struct{}

// WithGate returns a context whose writes are sent only if gate returns nil. It is asked just before each attempt.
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

type wantedKind struct{}

// WantedKind returns the kind that a discovery request with this context looks for. The request names only
// the group and version, which is too little for a transport that stands in for a server.
func WantedKind(ctx context.Context) (schema.GroupVersionKind, bool) {
	kind, ok := ctx.Value(wantedKind{}).(schema.GroupVersionKind)
	return kind, ok
}
