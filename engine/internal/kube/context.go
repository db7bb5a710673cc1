package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	if gate != nil && IsWrite(request) {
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

// refusalLimit is far more than the status in a 429.
const refusalLimit = 64 << 10

type throttledKey struct{}

// OnThrottled returns a context whose requests report each 429, with the pause that it asks for. client-go waits those
// out silently, but a server also answers 429 for as long as it cannot load a kind, as when a conversion webhook is
// down.
func OnThrottled(ctx context.Context, report func(cause string, pause time.Duration)) context.Context {
	return context.WithValue(ctx, throttledKey{}, report)
}

type throttledTransport struct{ next http.RoundTripper }

func (t throttledTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := t.next.RoundTrip(request)
	report, _ := request.Context().Value(throttledKey{}).(func(string, time.Duration))
	if err != nil || report == nil || reply.StatusCode != http.StatusTooManyRequests {
		return reply, err
	}
	body, _ := io.ReadAll(io.LimitReader(reply.Body, refusalLimit)) // It is a 429 however much of it came.
	reply.Body.Close()
	reply.Body = io.NopCloser(bytes.NewReader(body))
	var status metav1.Status
	_ = json.Unmarshal(body, &status) // Flow control answers in plain text.
	seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After"))
	report(cmp.Or(status.Message, "the server has too many requests"), time.Duration(seconds)*time.Second)
	return reply, nil
}
