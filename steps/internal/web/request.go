// Package web sends HTTP requests for steps. It knows nothing of runs or retries.
package web

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"flowd.dev/flowd/engine/step"
)

const (
	// BodyLimit is the most bytes that a reply may have, once it is decompressed.
	BodyLimit     = 8 << 20
	headerLimit   = 1 << 20
	redirectLimit = 10
	// MostKept is the most memory that a reply is counted as.
	MostKept = BodyLimit + headerLimit
)

// A Request is all that a call depends on.
type Request struct {
	Method, URL string
	Header      http.Header
	Body        string
	TLS         TLS
	// Identity and Certificate hold for the server in URL, and for none that it redirects to.
	Identity    Identity    `json:",omitzero"`
	Certificate Certificate `json:",omitzero"`
	// systemCAs are trusted beside those of TLS.
	systemCAs bool
	// Proxy is a URL that has passed CheckProxy, or empty.
	Proxy string `json:",omitempty"`
	// Expect lists statuses that are the answer even if they are redirects.
	Expect []int
	// Limit covers redirects and reading the body.
	Limit time.Duration
	// Sign, if set, has the last word on the request, and on each redirect that stays with its server.
	Sign func(*http.Request) error `json:"-"`
}

// ForTokenServer is for a token server that is not the service itself. It is often a public one and it gets the
// credentials, so what the service's certificate needs must neither shut it out nor leave it unchecked.
func (r Request) ForTokenServer() Request {
	r.Identity, r.TLS.Insecure, r.systemCAs = Identity{}, false, true
	return r
}

// A Reply is a server's answer, whatever its status.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	// TooLarge means that the body was over BodyLimit, and is left out.
	TooLarge bool
}

// Send makes the request, and leaves no connection open.
func (r Request) Send(ctx context.Context, dial step.Dialer) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Limit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, strings.NewReader(r.Body))
	if err != nil {
		return Reply{}, Cause(err, r.Limit)
	}
	request.Header, request.Host = r.Header.Clone(), r.Header.Get("Host")
	if err := r.sign(request); err != nil {
		return Reply{}, err
	}
	transport, err := r.Transport(dial, request.URL)
	if err != nil {
		return Reply{}, err
	}
	defer transport.CloseIdleConnections() // Also ends a dial or handshake that outlasts the request.
	response, err := (&http.Client{Transport: transport, CheckRedirect: r.redirect}).Do(request)
	if err != nil {
		return Reply{}, Cause(err, r.Limit)
	}
	defer func() { _ = response.Body.Close() }()
	var body []byte
	if err = step.Keep(ctx, headerBytes(response.Header)); err == nil {
		body, err = io.ReadAll(keptReader{ctx, io.LimitReader(response.Body, BodyLimit+1)})
	}
	if err != nil {
		return Reply{}, fmt.Errorf("read the reply: %w", Cause(err, r.Limit))
	}
	reply := Reply{Status: response.StatusCode, Header: response.Header, TooLarge: len(body) > BodyLimit}
	if !reply.TooLarge {
		reply.Body = string(body)
	}
	return reply, nil
}

// Transport connects as the request would, for a caller that sends requests of its own.
func (r Request) Transport(dial step.Dialer, server *url.URL) (*Transport, error) {
	transport, err := NewTransport(dial, r.TLS, server, r.Identity)
	if err != nil {
		return nil, err
	}
	if r.systemCAs {
		if transport.own.TLSClientConfig.RootCAs, err = systemCAsAnd(r.TLS.CA); err != nil {
			return nil, err
		}
	}
	transport.own.DisableKeepAlives, transport.others.DisableKeepAlives = true, true
	if err := r.Certificate.configure(transport.own.TLSClientConfig); err != nil || r.Proxy == "" {
		return transport, err
	}
	proxy, err := url.Parse(r.Proxy)
	if err != nil {
		return nil, CheckProxy(r.Proxy)
	}
	return transport, transport.via(proxy, r.TLS.CA)
}

func headerBytes(header http.Header) (bytes int) {
	const lineBytes = 16
	for name, values := range header {
		for _, text := range values {
			bytes += lineBytes + len(name) + len(text)
		}
	}
	return bytes
}

// A keptReader counts what it reads.
type keptReader struct {
	ctx context.Context
	io.Reader
}

func (r keptReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if refusal := step.Keep(r.ctx, n); refusal != nil {
		return n, refusal
	}
	return n, err
}

// redirect is stricter than net/http, which keeps credentials for another port or a subdomain, and any other header for anyone.
func (r Request) redirect(next *http.Request, via []*http.Request) error {
	status := next.Response.StatusCode
	elsewhere := slices.ContainsFunc(via, func(earlier *http.Request) bool { return origin(earlier.URL) != origin(next.URL) })
	switch {
	case slices.Contains(r.Expect, status),
		// A POST that became a GET would seem to have worked.
		next.Method != via[len(via)-1].Method && status != http.StatusSeeOther,
		// Anyone on the way could forge the reply.
		via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https",
		// A body may hold credentials too.
		elsewhere && next.ContentLength > 0:
		return http.ErrUseLastResponse
	case len(via) > redirectLimit:
		return fmt.Errorf("more than %d redirects", redirectLimit)
	case elsewhere:
		next.Header = http.Header{"User-Agent": {UserAgent}}
		return nil
	case r.Header.Get("Referer") == "":
		next.Header.Del("Referer")
	}
	return r.sign(next)
}

func (r Request) sign(request *http.Request) error {
	if r.Sign == nil {
		return nil
	}
	return r.Sign(request)
}

// UserAgent is sent unless a workflow gives its own.
const UserAgent = "flowd"

// SameOrigin reports whether two URLs have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool { return origin(a) == origin(b) }

func origin(u *url.URL) [3]string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	return [3]string{u.Scheme, strings.ToLower(u.Hostname()), port}
}

// Cause strips a client's error of the URL, which may hold credentials, and of the local port,
// which would make each retry look like a new failure.
func Cause(err error, limit time.Duration) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no complete answer within %s", limit)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if name, ok := errors.AsType[x509.HostnameError](err); ok && len(name.Certificate.DNSNames)+len(name.Certificate.IPAddresses) == 0 {
		return fmt.Errorf("%w; a certificate with no subject alternative name can be trusted only by its fingerprint", err)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Source != nil {
		return &net.OpError{Op: operation.Op, Net: operation.Net, Addr: operation.Addr, Err: operation.Err}
	}
	return err
}
