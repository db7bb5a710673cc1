package web

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
)

func clientCertificate(name string) Certificate {
	public, private := lo.Must2(ed25519.GenerateKey(rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return Certificate{
		Chain: encode("CERTIFICATE", lo.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))),
		Key:   encode("PRIVATE KEY", lo.Must(x509.MarshalPKCS8PrivateKey(private))),
	}
}

func clientOf(r *http.Request) string {
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return "nobody"
	}
	return r.TLS.PeerCertificates[0].Subject.CommonName
}

// startAsking starts a server that asks for a client certificate, and returns it with its CA.
func startAsking(t *testing.T, handler http.HandlerFunc) (server *httptest.Server, ca string) {
	server = httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func greet(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusFound)
		return
	}
	_, _ = io.WriteString(w, "hello "+clientOf(r))
}

func TestClientCertificateStaysWithItsServer(t *testing.T) {
	own, ca := startAsking(t, greet)
	other, _ := startAsking(t, greet)
	pair := clientCertificate("flowd")
	saved := Certificate{"\ufeff" + strings.ReplaceAll(pair.Chain, "\n", "\r\n"), "\ufeff" + pair.Key}
	for _, certificate := range []Certificate{pair, saved} {
		for to, want := range map[string]string{"": "hello flowd", own.URL: "hello flowd", other.URL: "hello nobody"} {
			request := Request{URL: own.URL + "?to=" + to, Header: http.Header{}, TLS: TLS{CA: ca}, Certificate: certificate, Limit: time.Minute}
			if reply, err := request.Send(t.Context(), (&net.Dialer{}).DialContext); err != nil || reply.Body != want {
				t.Errorf("redirected to %q: got %q, %v; want %q", to, reply.Body, err, want)
			}
		}
	}
	for _, bad := range []Certificate{{Chain: pair.Chain}, {Key: pair.Key}, {pair.Chain, clientCertificate("other").Key}, {"/tls/tls.crt", "/tls/tls.key"}} {
		if bad.Validate() == nil {
			t.Errorf("%.40q passes for a certificate and its key", bad)
		}
	}
}

func TestTunnelThroughAProxy(t *testing.T) {
	server, ca := startAsking(t, greet)
	asked := make(chan string, 1)
	tunnel := func(w http.ResponseWriter, r *http.Request) {
		asked <- strings.Join([]string{r.Method, r.Host, r.Header.Get("Proxy-Authorization"), r.Header.Get("Authorization"), clientOf(r)}, ",")
		far := lo.Must(net.Dial("tcp", server.Listener.Addr().String()))
		defer far.Close()
		near, _ := lo.Must2(http.NewResponseController(w).Hijack())
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}
	plain := httptest.NewServer(http.HandlerFunc(tunnel))
	defer plain.Close()
	secure, _ := startAsking(t, tunnel)
	for _, proxy := range []string{plain.URL, secure.URL} {
		request := Request{
			URL: "https://behind.invalid/", Header: http.Header{"Authorization": {"Bearer for-the-server"}}, Limit: time.Minute,
			TLS: TLS{CA: ca}, Identity: Identity{ServerName: "example.com"}, Certificate: clientCertificate("flowd"),
			Proxy: strings.Replace(proxy, "//", "//ann:pw@", 1),
		}
		reply, err := request.Send(t.Context(), (&net.Dialer{}).DialContext)
		if err != nil || reply.Body != "hello flowd" {
			t.Fatalf("through %s: got %q, %v", proxy, reply.Body, err)
		}
		if got, want := <-asked, "CONNECT,behind.invalid:443,Basic YW5uOnB3,,nobody"; got != want {
			t.Errorf("%s saw %s, want %s", proxy, got, want)
		}
	}
}
