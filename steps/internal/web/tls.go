package web

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"flowd.dev/flowd/engine/step"
)

// TLS is the input that says which servers to trust. It holds for every server that a call reaches.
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

func (t TLS) config() *tls.Config {
	config := &tls.Config{InsecureSkipVerify: t.Insecure}
	if t.CA != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(t.CA))
	}
	return config
}

func systemCAsAnd(ca string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err == nil {
		roots.AppendCertsFromPEM([]byte(ca))
	}
	return roots, err
}

// Identity is the input that says how to know one server, where the host in its URL will not do.
type Identity struct {
	ServerName   string   `json:"serverName" doc:"The name to ask for, and to check the certificate against, in place of the URL's host."`
	Fingerprints []string `json:"fingerprints" doc:"SHA-256 fingerprints in hex, with or without colons. The server's own certificate must have one, and its signer, names and dates are then not checked."`
}

// Validate refuses a name or a fingerprint that is none.
func (i Identity) Validate() error { return i.configure(&tls.Config{}) }

var hostName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.-]*$`) })

func (i Identity) configure(config *tls.Config) error {
	config.ServerName = strings.TrimSpace(i.ServerName)
	if !hostName().MatchString(config.ServerName) && net.ParseIP(config.ServerName) == nil {
		return errors.New("tls.serverName must be a host name or an IP address, with no scheme, port or wildcard")
	}
	if len(i.Fingerprints) == 0 {
		return nil
	}
	trusted := make([]fingerprint, len(i.Fingerprints))
	for n, text := range i.Fingerprints {
		var ok bool
		if trusted[n], ok = parseFingerprint(text); !ok {
			return fmt.Errorf("tls.fingerprints[%d] is no SHA-256 fingerprint: give the 64 hex digits that openssl x509 -fingerprint -sha256 prints", n)
		}
	}
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		// The handshake proves that the server has the key of the first certificate. Anyone could send the others.
		if seen := fingerprint(sha256.Sum256(state.PeerCertificates[0].Raw)); !slices.Contains(trusted, seen) {
			return fmt.Errorf("the server's certificate has the SHA-256 fingerprint %s, which is not in tls.fingerprints", seen)
		}
		return nil
	}
	return nil
}

type fingerprint [sha256.Size]byte

// parseFingerprint also takes the whole line that openssl prints.
func parseFingerprint(text string) (_ fingerprint, ok bool) {
	digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "sha256 fingerprint=")
	sum, err := hex.DecodeString(strings.ReplaceAll(digits, ":", ""))
	if err != nil || len(sum) != sha256.Size {
		return fingerprint{}, false
	}
	return fingerprint(sum), true
}

func (f fingerprint) String() string { return strings.ReplaceAll(fmt.Sprintf("% X", f[:]), " ", ":") }

// A Certificate is a client's, as PEM text. The zero value is none.
type Certificate struct{ Chain, Key string }

// Validate refuses one that is incomplete, or whose key is another's.
func (c Certificate) Validate() error { return c.configure(&tls.Config{}) }

func (c Certificate) configure(config *tls.Config) error {
	if c == (Certificate{}) {
		return nil
	}
	// A byte order mark would hide the first block from the parser.
	pair, err := tls.X509KeyPair([]byte(strings.TrimPrefix(c.Chain, "\ufeff")), []byte(strings.TrimPrefix(c.Key, "\ufeff")))
	if err != nil {
		return fmt.Errorf("the client certificate and its key must both be PEM text, not a path or base64, and belong together (%w)", err)
	}
	// With Certificates, Go would send none to a server that names other CAs, and the refusal would not say why.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return nil
}

// A Transport serves one call, so no connection is shared between two sets of TLS inputs.
type Transport struct {
	server      *url.URL
	own, others *http.Transport
	proxied     bool
}

// NewTransport knows server by its identity, and any other by its host. It connects only through dial, and takes
// no proxy from the environment. The caller closes its idle connections.
func NewTransport(dial step.Dialer, trust TLS, server *url.URL, identity Identity) (*Transport, error) {
	others := &http.Transport{DialContext: dial, TLSClientConfig: trust.config(), MaxResponseHeaderBytes: headerLimit}
	own := others.Clone()
	if err := identity.configure(own.TLSClientConfig); err != nil {
		return nil, err
	}
	return &Transport{server: server, own: own, others: others}, nil
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.proxied {
		request = request.WithContext(step.Proxied(request.Context(), askedOfProxy(request)))
	}
	if SameOrigin(request.URL, t.server) {
		return t.own.RoundTrip(request)
	}
	return t.others.RoundTrip(request)
}

// CloseIdleConnections closes those to every server.
func (t *Transport) CloseIdleConnections() {
	t.own.CloseIdleConnections()
	t.others.CloseIdleConnections()
}
