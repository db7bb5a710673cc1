package model

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// An interceptor sees each request on its way. One that is nil lets all pass.
type interceptor func(*http.Request, http.RoundTripper) (*http.Response, error)

func (i interceptor) wrap(next http.RoundTripper) http.RoundTripper {
	if i == nil {
		return next
	}
	return roundTripper(func(r *http.Request) (*http.Response, error) { return i(r, next) })
}

func bodyOf(r *http.Request) (body []byte) {
	if r.GetBody != nil {
		copied, _ := r.GetBody() // It is in memory.
		body, _ = io.ReadAll(copied)
	}
	return body
}

// A heldBody passes nothing on while it is held, and its request lasts.
type heldBody struct {
	io.ReadCloser
	of   *http.Request
	held *atomic.Bool
}

func (b heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	eventually(func() bool { return !b.held.Load() || b.of.Context().Err() != nil })
	if b.of.Context().Err() != nil {
		return 0, b.of.Context().Err()
	}
	return n, err
}

// A deletion is a DELETE that flowd sent to the server, whatever the answer.
type deletion struct{ namespace, plural, name, uid string }

// deletes leave out Leases.
type deletes struct {
	mu   sync.Mutex
	sent []deletion
}

func (d *deletes) observe(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	if r.Method == http.MethodDelete && !strings.Contains(r.URL.Path, "/leases/") {
		path := strings.Split(r.URL.Path, "/")
		path = path[len(path)-3:]
		d.mu.Lock()
		d.sent = append(d.sent, deletion{path[0], path[1], path[2], gjson.GetBytes(bodyOf(r), "preconditions.uid").Str})
		d.mu.Unlock()
	}
	return next.RoundTrip(r)
}

func (d *deletes) all() []deletion {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.sent)
}

func (d *deletes) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sent = nil
}
