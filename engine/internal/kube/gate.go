package kube

import (
	"context"
	"net/http"
)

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
