package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/web"
)

// tlsInput is the input tls of each step that calls a server.
type tlsInput struct {
	web.TLS
	web.Identity
}

func (t tlsInput) validate(server *url.URL) error {
	pinned := len(t.Fingerprints) > 0
	switch {
	case pinned && t.Insecure:
		return errors.New("give tls.fingerprints or tls.insecure, not both: one checks the certificate, and the other says not to")
	case pinned && t.CA != "":
		return errors.New("give tls.fingerprints or tls.ca, not both: a fingerprint replaces the check of who signed the certificate")
	case pinned && server.Scheme != "https":
		return errors.New("tls.fingerprints needs an https URL")
	case t.ServerName != "" && server.Scheme != "https":
		return errors.New("tls.serverName needs an https URL")
	}
	return cmp.Or(t.TLS.Validate(), t.Identity.Validate())
}

// httpTLS adds a client certificate.
type httpTLS struct {
	tlsInput
	Secret      string `json:"secret,omitempty" nonempty:"true" written:"true" doc:"A Secret with a client certificate in tls.crt and tls.key, the CA in ca.crt, or both."`
	Namespace   string `json:"namespace,omitempty" written:"true" doc:"The Secret's namespace. The default is the workflow's."`
	Certificate string `json:"certificate,omitempty" doc:"A PEM client certificate, with any intermediates after it."`
	Key         string `json:"key,omitempty" doc:"Its PEM private key."`
}

func (t httpTLS) validate(server *url.URL) error {
	switch {
	case t.Secret != "" && t.Certificate+t.Key != "":
		return errors.New("give tls.secret, or tls.certificate and tls.key, not both")
	case t.Certificate+t.Key != "" && server.Scheme != "https":
		return errors.New("a client certificate needs an https URL")
	case t.Secret != "" && server.Scheme != "https":
		return errors.New("tls.secret needs an https URL")
	}
	return cmp.Or(t.tlsInput.validate(server), t.client().Validate())
}

func (t httpTLS) client() web.Certificate { return web.Certificate{Chain: t.Certificate, Key: t.Key} }

// open returns the input with what its Secret holds. A CA or fingerprints that are given take precedence.
func (t httpTLS) open(ctx context.Context, call *step.Call, server *url.URL) (httpTLS, error) {
	var ca string
	err := readKeys(ctx, call, t.Namespace, t.Secret,
		secretKey{"tls.crt", &t.Certificate, false}, secretKey{"tls.key", &t.Key, false}, secretKey{"ca.crt", &ca, false})
	if call.Hide(t.Key); err != nil || t.Secret == "" {
		return t, err
	}
	if t.CA == "" && len(t.Fingerprints) == 0 {
		t.CA = ca
	}
	name := t.Secret
	if t.Secret = ""; t.Certificate+t.Key+ca == "" {
		err = errors.New("it has none of the keys tls.crt, tls.key and ca.crt")
	}
	if err = cmp.Or(err, t.validate(server)); err != nil {
		return t, step.Terminal("", fmt.Errorf("with Secret %s: %w", name, err))
	}
	return t, nil
}
