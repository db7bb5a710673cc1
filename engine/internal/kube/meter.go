package kube

import (
	"context"
	"io"
	"net/http"

	"flowd.dev/flowd/engine/internal/data/capacity"
)

type receivedKey struct{}

// onReceived returns a context whose requests report each part of a reply's body as it arrives. An error ends the request.
func onReceived(ctx context.Context, report func(bytes int) error) context.Context {
	return context.WithValue(ctx, receivedKey{}, report)
}

// A meteredTransport serves onReceived, and frees the core of a run that is about to wait for the server.
type meteredTransport struct{ next http.RoundTripper }

func (t meteredTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	capacity.Of(request.Context()).Pause()
	reply, err := t.next.RoundTrip(request)
	if report, _ := request.Context().Value(receivedKey{}).(func(int) error); report != nil && err == nil {
		reply.Body = meteredBody{reply.Body, report}
	}
	return reply, err
}

type meteredBody struct {
	io.ReadCloser
	report func(bytes int) error
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if refusal := b.report(n); refusal != nil {
		return n, refusal
	}
	return n, err
}
