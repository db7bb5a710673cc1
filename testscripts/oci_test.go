package testscripts

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"flowd.dev/flowd/internal/scripthook"
)

// An ociCloud stands in for OCI's API, an instance's metadata service and the servers that give instances and workloads tokens.
// It checks signatures with no help from the SDK that makes them.
type ociCloud struct {
	hooks scripthook.Hooks

	mu      sync.Mutex
	subnets map[string]json.RawMessage
	// fault is how it treats requests whose path matches faulty: a status, hang or down.
	fault  string
	faulty *regexp.Regexp
	// changed is closed and replaced whenever fault is set.
	changed  chan struct{}
	sessions map[string]ociSession
	requests []string
}

// An ociSession is who was given a token, and the key that it stands for.
type ociSession struct {
	signer string
	key    *rsa.PublicKey
}

func orPanic[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newRSAKey() *rsa.PrivateKey { return orPanic(rsa.GenerateKey(rand.Reader, 2048)) }

var (
	ociUserKey, ociInstanceKey = sync.OnceValue(newRSAKey), sync.OnceValue(newRSAKey)

	ociCertificate = sync.OnceValue(func() []byte {
		subject := pkix.Name{CommonName: "instance", OrganizationalUnit: []string{"opc-tenant:ocid1.tenancy.oc1..host"}}
		template := &x509.Certificate{Subject: subject, NotAfter: time.Now().Add(24 * time.Hour)}
		return orPanic(x509.CreateCertificate(rand.Reader, template, template, ociInstanceKey().Public(), ociInstanceKey()))
	})
)

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (c *ociCloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A body that is cut short fails its hash.
	c.mu.Lock()
	defer c.mu.Unlock()
	signer, err := c.verify(r, body)
	if err != nil {
		signer = "nobody"
	}
	c.requests = append(c.requests, fmt.Sprintf("%s %s as %s", r.Method, r.RequestURI, signer))
	if c.misbehave(w, r) {
		return
	}
	_, subnet, isSubnet := strings.Cut(r.URL.Path, "/20160918/subnets/")
	switch {
	case strings.HasPrefix(r.URL.Path, "/opc/v2/"):
		serveMetadata(w, r)
	case r.URL.Path == "/resourcePrincipalSessionTokens":
		c.admitWorkload(w, r, body)
	case err != nil:
		ociRefuse(w, r, http.StatusUnauthorized, err.Error())
	case r.URL.Path == "/v1/x509":
		c.federate(w, r, body)
	case r.URL.Path == "/moved":
		http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusTemporaryRedirect)
	case !isSubnet:
		_, _ = w.Write(body)
	case c.subnets[subnet] == nil:
		ociRefuse(w, r, http.StatusNotFound, "no such subnet")
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(c.subnets[subnet])
	}
}

// ociRefuse quotes the request's credentials, which flowd must then keep out of what it reports.
func ociRefuse(w http.ResponseWriter, r *http.Request, status int, why string) {
	http.Error(w, why+" for "+r.Header.Get("Authorization"), status)
}

func serveMetadata(w http.ResponseWriter, r *http.Request) {
	text, known := map[string]string{
		"instance/region":           "iad",
		"identity/cert.pem":         asPEM("CERTIFICATE", ociCertificate()),
		"identity/intermediate.pem": asPEM("CERTIFICATE", ociCertificate()),
		"identity/key.pem":          asPEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(ociInstanceKey())),
	}[strings.TrimPrefix(r.URL.Path, "/opc/v2/")]
	if !known || r.Header.Get("Authorization") != "Bearer Oracle" {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	_, _ = io.WriteString(w, text)
}

// federate gives an instance a token that stands for the public key in the request.
func (c *ociCloud) federate(w http.ResponseWriter, r *http.Request, body []byte) {
	var details struct{ Certificate, PublicKey []byte }
	if err := json.Unmarshal(body, &details); err != nil || !slices.Equal(details.Certificate, ociCertificate()) {
		ociRefuse(w, r, http.StatusBadRequest, "not the instance's certificate")
		return
	}
	fmt.Fprintf(w, `{"token":%q}`, c.newSession("instance", details.PublicKey))
}

// admitWorkload does the same for the ServiceAccount whose token is account.sealed. OKE's answer is JSON, in base64, in
// a JSON string, and its token has the prefix of a key ID already.
func (c *ociCloud) admitWorkload(w http.ResponseWriter, r *http.Request, body []byte) {
	var details struct{ PodKey string }
	_ = json.Unmarshal(body, &details) // The key is then missing.
	switch key, _ := pem.Decode([]byte(details.PodKey)); {
	case r.TLS == nil || r.Header.Get("Authorization") != "Bearer account.sealed":
		ociRefuse(w, r, http.StatusUnauthorized, "no such account")
	case r.Method != http.MethodPost || key == nil || key.Type != "PUBLIC KEY":
		ociRefuse(w, r, http.StatusBadRequest, "no podKey")
	default:
		answer := fmt.Appendf(nil, `{"token":%q}`, "ST$"+c.newSession("workload", key.Bytes))
		fmt.Fprintf(w, "%q", base64.StdEncoding.EncodeToString(answer))
	}
}

// newSession returns a token, which ends in .sealed.
func (c *ociCloud) newSession(signer string, publicKey []byte) string {
	claims := fmt.Appendf(nil, `{"exp":%d,"jti":%d}`, time.Now().Add(time.Hour).Unix(), len(c.sessions))
	token := "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".sealed"
	c.sessions["ST$"+token] = ociSession{signer, orPanic(x509.ParsePKIXPublicKey(publicKey)).(*rsa.PublicKey)}
	return token
}

var ociAuthorization = regexp.MustCompile(`^Signature version="1",headers="([^"]*)",keyId="([^"]*)",algorithm="rsa-sha256",signature="([^"]*)"$`)

// verify gives the signer: certificate, instance, workload, or a user's key ID.
func (c *ociCloud) verify(r *http.Request, body []byte) (signer string, err error) {
	parts := ociAuthorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return "", errors.New("no signature")
	}
	covered, signer, key := "date (request-target) host", parts[2], &ociUserKey().PublicKey
	if strings.HasPrefix(signer, "ocid1.tenancy.oc1..host/fed-x509") {
		covered, signer, key = "date (request-target)", "certificate", &ociInstanceKey().PublicKey
	} else if session, known := c.sessions[signer]; known {
		signer, key = session.signer, session.key
	}
	if r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch {
		covered += " content-length content-type x-content-sha256"
		if sum := sha256.Sum256(body); r.Header.Get("X-Content-Sha256") != base64.StdEncoding.EncodeToString(sum[:]) {
			return "", errors.New("wrong hash of the body")
		}
	}
	if date, err := http.ParseTime(r.Header.Get("Date")); err != nil || time.Since(date).Abs() > 5*time.Minute {
		return "", errors.New("wrong date")
	}
	values := r.Header.Clone()
	values.Set("host", r.Host)
	values.Set("(request-target)", strings.ToLower(r.Method)+" "+r.RequestURI)
	var lines []string
	for name := range strings.FieldsSeq(covered) {
		if values.Get(name) == "" {
			return "", errors.New("no " + name)
		}
		lines = append(lines, name+": "+values.Get(name))
	}
	digest := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	signature, _ := base64.StdEncoding.DecodeString(parts[3])
	if parts[1] != covered || rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature) != nil {
		return "", errors.New("wrong signature")
	}
	return signer, nil
}

// misbehave reports whether the fault has dealt with the request. It lets go of the lock while it hangs.
func (c *ociCloud) misbehave(w http.ResponseWriter, r *http.Request) bool {
	for c.fault != "" && c.faulty.MatchString(r.URL.Path) {
		if status, err := strconv.Atoi(c.fault); err == nil {
			ociRefuse(w, r, status, "told to refuse")
			return true
		}
		if c.fault == "down" || r.Context().Err() != nil {
			panic(http.ErrAbortHandler)
		}
		changed := c.changed
		c.hooks.Hang(r, changed)
		c.mu.Unlock()
		select {
		case <-changed:
		case <-r.Context().Done():
		}
		c.mu.Lock()
	}
	return false
}

func (c *ociCloud) setFault(fault string, faulty *regexp.Regexp) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.fault, c.faulty, c.changed = fault, faulty, make(chan struct{})
}
