// Package web sends HTTP requests for steps. It knows nothing of runs or retries.
package web

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"flowd.dev/flowd/engine/step"
)

// TLS is the input that says which servers to trust.
type TLS struct {
	CA       string `json:"ca" doc:"PEM certificates to trust in place of the system's."`
	Insecure bool   `json:"insecure" doc:"Do not check the server's certificate."`
}

// Validate refuses a CA that is none.
func (t TLS) Validate() error {
	if t.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(t.CA)) {
		return errors.New("tls.ca holds no PEM certificate; give the text itself, not a path or base64")
	}
	return nil
}

// Transport connects only through dial. It has no proxy, which would hide the real host from dial.
// The caller closes its idle connections.
func (t TLS) Transport(dial step.Dialer) *http.Transport {
	config := &tls.Config{InsecureSkipVerify: t.Insecure}
	if t.CA != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(t.CA))
	}
	return &http.Transport{DialContext: dial, TLSClientConfig: config, MaxResponseHeaderBytes: headerLimit}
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
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Source != nil {
		return &net.OpError{Op: operation.Op, Net: operation.Net, Addr: operation.Addr, Err: operation.Err}
	}
	return err
}
