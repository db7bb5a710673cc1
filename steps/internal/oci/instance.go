package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/common/auth"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/web"
)

const defaultMetadataURL = "http://169.254.169.254/opc/v2"

var metadataPaths = []string{"/instance/region", "/identity/cert.pem", "/identity/key.pem", "/identity/intermediate.pem"}

// sdkGlobals guards the package variables that the SDK writes while it makes a provider.
var sdkGlobals sync.Mutex

// A dispatcher is the SDK's only way out, while one request is being signed. After a failure the SDK would sleep and retry
// for minutes, deaf to any context. So it gets metadata that was fetched beforehand, and sees any failure as a final one.
type dispatcher struct {
	ctx  context.Context
	dial step.Dialer
	auth Auth
	// like gives its trust and its time limit to the requests made for it, and its proxy to the federation server's.
	like web.Request

	metadata   map[string]string
	signatures []string
	failure    error
}

// instanceKey has the SDK trade the instance's certificate for a token.
func (d *dispatcher) instanceKey() (key signingKey, err error) {
	base := strings.TrimRight(cmp.Or(d.auth.MetadataURL, defaultMetadataURL), "/")
	header := http.Header{"Authorization": {"Bearer Oracle"}, "User-Agent": {web.UserAgent}}
	for _, path := range metadataPaths {
		if d.metadata[path], err = d.send(web.Request{Method: http.MethodGet, URL: base + path, Header: header}); err != nil {
			return signingKey{}, err
		}
	}
	provider, err := d.provider()
	if err == nil {
		key.id, err = provider.KeyID()
	}
	if err == nil {
		key.private, err = provider.PrivateRSAKey()
	}
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n") // The rest is general advice.
		return signingKey{}, cmp.Or(d.failure, errors.New(cause))
	}
	return key, nil
}

func (d *dispatcher) provider() (common.ConfigurationProvider, error) {
	sdkGlobals.Lock()
	defer sdkGlobals.Unlock()
	return auth.InstancePrincipalConfigurationProviderWithCustomClient(
		func(common.HTTPRequestDispatcher) (common.HTTPRequestDispatcher, error) { return d, nil })
}

func (d *dispatcher) Do(r *http.Request) (*http.Response, error) {
	body, err := d.answer(r)
	status := http.StatusOK
	if err != nil {
		d.failure, status = err, http.StatusBadRequest
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: r}, nil
}

func (d *dispatcher) answer(r *http.Request) (string, error) {
	for path, body := range d.metadata {
		if strings.HasSuffix(r.URL.Path, path) {
			return body, nil
		}
	}
	if r.Method != http.MethodPost {
		return "", fmt.Errorf("the OCI SDK asks for %s, which was not fetched", r.URL.Path)
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return "", err
	}
	d.signatures = append(d.signatures, signatureOf(r))
	// This request's signature leaves the host out, so it holds for another server.
	server := cmp.Or(strings.TrimRight(d.auth.FederationURL, "/"), r.URL.Scheme+"://"+r.URL.Host)
	return d.send(web.Request{Method: r.Method, URL: server + r.URL.RequestURI(), Header: r.Header, Body: string(body), Proxy: d.like.Proxy})
}

func (d *dispatcher) send(request web.Request) (body string, err error) {
	request.TLS, request.Limit = d.like.TLS, d.like.Limit
	return fetch(d.ctx, d.dial, request)
}
