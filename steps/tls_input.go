package steps

import (
	"cmp"
	"errors"
	"net/url"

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
