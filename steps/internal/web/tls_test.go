package web

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"
)

// A device is a server with a certificate that signs itself. It answers with the name that it was asked for.
type device struct {
	url, ca, fingerprint string
	certificate          []byte
}

func startDevice(t *testing.T, template x509.Certificate, chain ...[]byte) device {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	if template.Subject = (pkix.Name{CommonName: "localhost.localdomain"}); template.NotAfter.IsZero() {
		template.NotAfter = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, &template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, "asked for <"+r.TLS.ServerName+">")
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: append([][]byte{der}, chain...), PrivateKey: private}}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	sum := sha256.Sum256(der)
	return device{server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), hex.EncodeToString(sum[:]), der}
}

func (d device) asOpenSSLPrints() string {
	return strings.ToUpper(strings.Join(regexp.MustCompile("..").FindAllString(d.fingerprint, -1), ":"))
}

func TestIdentity(t *testing.T) {
	factory := startDevice(t, x509.Certificate{})
	expired := startDevice(t, x509.Certificate{NotAfter: time.Unix(0, 0)})
	named := startDevice(t, x509.Certificate{DNSNames: []string{"device.example"}})
	namesake := startDevice(t, x509.Certificate{DNSNames: []string{"device.example"}})
	addressed := startDevice(t, x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})
	borrower := startDevice(t, x509.Certificate{}, factory.certificate)
	pin := func(fingerprints ...string) Identity { return Identity{Fingerprints: fingerprints} }
	name := Identity{ServerName: "device.example"}
	for _, c := range []struct {
		name, url, ca string
		identity      Identity
		want          string
	}{
		{"no name", factory.url, factory.ca, Identity{}, "can be trusted only by its fingerprint"},
		{"a common name", factory.url, factory.ca, Identity{ServerName: "localhost.localdomain"}, "can be trusted only by its fingerprint"},
		{"a fingerprint", factory.url, "", pin(factory.fingerprint), "asked for <>"},
		{"one of several", factory.url, "", pin(named.fingerprint, factory.asOpenSSLPrints()), "asked for <>"},
		{"openssl's line", factory.url, "", pin("sha256 Fingerprint=" + factory.asOpenSSLPrints() + "\n"), "asked for <>"},
		{"expired", expired.url, "", pin(expired.fingerprint), "asked for <>"},
		{"another's fingerprint", factory.url, "", pin(named.fingerprint), "fingerprint " + factory.asOpenSSLPrints() + ", which is not in"},
		{"further down the chain", borrower.url, "", pin(factory.fingerprint), "fingerprint " + borrower.asOpenSSLPrints()},
		{"no fingerprints", factory.url, "", Identity{Fingerprints: []string{}}, "failed to verify"},
		{"an empty fingerprint", factory.url, "", pin(""), "is no SHA-256 fingerprint"},
		{"a name", named.url, named.ca, name, "asked for <device.example>"},
		{"a name and no signer", named.url, "", name, "failed to verify"},
		{"a wrong name", named.url, named.ca, Identity{ServerName: "other.example"}, "valid for device.example, not other.example"},
		{"both", factory.url, "", Identity{"device.example", []string{factory.fingerprint}}, "asked for <device.example>"},

		{"the name stays with its server", named.url + "?to=/x", named.ca, name, "asked for <device.example>"},
		{"another is not asked for the name", named.url + "?to=" + addressed.url, named.ca + addressed.ca, name, "asked for <>"},
		{"another is not known by the name", named.url + "?to=" + namesake.url, named.ca + namesake.ca, name, "failed to verify"},
		{"there and back", named.url + "?to=" + addressed.url + "?to=" + named.url, named.ca + addressed.ca, name, "asked for <device.example>"},
		{"the fingerprint stays with its server", factory.url + "?to=/x", "", pin(factory.fingerprint), "asked for <>"},
		{"another is not held to the fingerprint", factory.url + "?to=" + addressed.url, addressed.ca, pin(factory.fingerprint), "asked for <>"},
		{"another is still checked", factory.url + "?to=" + named.url, "", pin(factory.fingerprint, named.fingerprint), "failed to verify"},
	} {
		request := get(c.url)
		request.TLS, request.Identity = TLS{CA: c.ca}, c.identity
		reply, err := request.Send(t.Context(), dial)
		if err != nil {
			reply.Body = err.Error()
		}
		if !strings.Contains(reply.Body, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, reply.Body, c.want)
		}
	}
}
