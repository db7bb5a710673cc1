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
		})
		switch {
		case allowed == len(hosts) && err != nil:
			t.Errorf("with every host allowed: %v", err)
		case allowed < len(hosts) && (err == nil || !strings.HasSuffix(err.Error(), hosts[allowed]+" is not allowed")):
			t.Errorf("without %s: %v", hosts[allowed], err)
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
		"auth.oci needs tenancy":         {},
		"auth.oci.fingerprint holds":     {Tenancy: "t", User: "u", Fingerprint: "a\nb"},
		"auth.oci.key holds no PEM key":  {Tenancy: "t", User: "u", Fingerprint: "f", Key: "LS0tLS1CRUdJTg=="},
		"auth.oci.metadataURL must be":   {InstancePrincipal: true, MetadataURL: "metadata.invalid"},
		"auth.oci.federationURL must be": {InstancePrincipal: true, FederationURL: "https://me:password@federation.invalid"},
	} {
		if err := auth.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
