package oci

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"flowd.dev/flowd/steps/internal/web"
)

// The names in .invalid lead nowhere, so only a request that goes through the dialer can arrive.
func TestEveryServerIsReachedThroughTheDialer(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "region"):
			_, _ = io.WriteString(w, "iad")
		case strings.HasSuffix(path, "key.pem"):
			_ = pem.Encode(w, &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
		case strings.HasSuffix(path, ".pem"):
			_ = pem.Encode(w, &pem.Block{Type: "CERTIFICATE", Bytes: certificate})
		default:
			_, _ = io.WriteString(w, `{"token": "e30.eyJleHAiOjk5OTk5OTk5OTl9.x"}`)
		}
	}))
	defer server.Close()

	auth := Auth{InstancePrincipal: true, MetadataURL: "http://metadata.invalid/v2", FederationURL: "http://federation.invalid"}
	request := web.Request{Method: http.MethodGet, URL: "http://api.invalid", Header: http.Header{}, Limit: time.Minute}
	hosts := []string{"metadata.invalid:80", "federation.invalid:80", "api.invalid:80"}
	for allowed := range len(hosts) + 1 {
		_, _, err := auth.Send(t.Context(), request, func(ctx context.Context, network, address string) (net.Conn, error) {
			if !slices.Contains(hosts[:allowed], address) {
				return nil, errors.New(address + " is not allowed")
			}
			return (&net.Dialer{}).DialContext(ctx, network, server.Listener.Addr().String())
		}, neverKept{})
		switch {
		case allowed == len(hosts) && err != nil:
			t.Errorf("with every host allowed: %v", err)
		case allowed < len(hosts) && (err == nil || !strings.HasSuffix(err.Error(), hosts[allowed]+" is not allowed")):
			t.Errorf("without %s: %v", hosts[allowed], err)
		}
	}
}

func TestAWorkloadsTokenGoesOnlyToAServerThatIsAllowedAndTrusted(t *testing.T) {
	var asked atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		_, _ = io.WriteString(w, `"e30="`)
	}))
	defer server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for _, test := range []struct {
		allowed  bool
		ca, want string
		asked    int32
	}{{false, ca, "not allowed", 0}, {true, "", "unknown authority", 0}, {true, ca, "holds no token", 1}} {
		// The request's own trust is for OCI, and not for the token service.
		request := web.Request{Method: http.MethodGet, URL: server.URL, Header: http.Header{}, TLS: web.TLS{Insecure: true}, Limit: time.Minute}
		auth := Auth{Workload: &Workload{URL: server.URL, Token: "account\n", CA: test.ca}}
		_, credentials, err := auth.Send(t.Context(), request, func(ctx context.Context, network, address string) (net.Conn, error) {
			if !test.allowed {
				return nil, errors.New("not allowed")
			}
			return (&net.Dialer{}).DialContext(ctx, network, address)
		}, neverKept{})
		if err == nil || !strings.Contains(err.Error(), test.want) || asked.Load() != test.asked || !slices.Contains(credentials, "account") {
			t.Errorf("want %s after %d requests, got %v after %d, hiding %q", test.want, test.asked, err, asked.Load(), credentials)
		}
	}
}

func TestKeyAsPeopleSaveIt(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	clean := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte order mark":  "\ufeff" + clean,
		"leading space":    " " + clean,
		"no last newline":  strings.TrimSpace(clean),
		"a label after it": clean + "OCI_API_KEY",
	} {
		if got, err := (Auth{Key: text}).userKey(); err != nil || !key.Equal(got.private) {
			t.Errorf("%s: not the key: %v", name, err)
		}
	}
}

func TestValidate(t *testing.T) {
	for want, auth := range map[string]Auth{
		"auth.oci needs tenancy":              {},
		"auth.oci takes instancePrincipal or": {InstancePrincipal: true, Workload: &Workload{}},
		"auth.oci.workload.url must be":       {Workload: &Workload{URL: "http://tokens.invalid", Token: "t"}},
		"auth.oci.workload.token is empty":    {Workload: &Workload{URL: "https://tokens.invalid", Token: "\n"}},
		"auth.oci.workload.ca holds no PEM":   {Workload: &Workload{URL: "https://tokens.invalid", Token: "t", CA: "ca.crt"}},
		"auth.oci.fingerprint holds":          {Tenancy: "t", User: "u", Fingerprint: "a\nb"},
		"auth.oci.key holds no PEM key":       {Tenancy: "t", User: "u", Fingerprint: "f", Key: "LS0tLS1CRUdJTg=="},
		"auth.oci.metadataURL must be":        {InstancePrincipal: true, MetadataURL: "metadata.invalid"},
		"auth.oci.federationURL must be":      {InstancePrincipal: true, FederationURL: "https://me:password@federation.invalid"},
	} {
		if err := auth.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// neverKept has each request get a token of its own.
type neverKept struct{}

func (neverKept) Fetch(ctx context.Context, _ any, fetch func(context.Context) (string, time.Duration, error)) (string, error) {
	text, _, err := fetch(ctx)
	return text, err
}

func (neverKept) Forget(any, string) {}
