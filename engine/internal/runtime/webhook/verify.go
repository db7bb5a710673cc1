package webhook

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/net/http/httpguts"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/internal/lazyregexp"
)

// The ways in which a delivery is verified, as request.verifiedBy names them.
const (
	Standard = "standard"
	GitHub   = "github"
	Bearer   = "bearer"
)

// The headers of those ways, beside Standard Webhooks' own.
const (
	GitHubSignatureHeader = "X-Hub-Signature-256"
	GitHubIDHeader        = "X-GitHub-Delivery"
	BearerIDHeader        = "Idempotency-Key"
)

const (
	// tolerance is how far a signed timestamp may be from the engine's clock.
	tolerance = 5 * time.Minute
	// previousSuffix makes the key of a Secret that holds the old secret during a rotation.
	previousSuffix = ".previous"
	longestID      = 256
)

// SecretsIn returns the secrets under a key of a Secret, which may be nil. Its error goes after the Secret's name.
func SecretsIn(secret *kube.Object, key string) (secrets [][]byte, err error) {
	if secret == nil {
		return nil, errors.New("does not exist")
	}
	for _, name := range []string{key, key + previousSuffix} {
		text, _ := base64.StdEncoding.DecodeString(value.String(secret.Content(), "data", name)) // The server checked it.
		if text = bytes.TrimSpace(text); len(text) > 0 {
			secrets = append(secrets, text)
		} else if name == key {
			return nil, fmt.Errorf("has nothing under the key %q", key)
		}
	}
	return secrets, nil
}

// A request is what a sender has sent, and when.
type request struct {
	header http.Header
	body   []byte
	time   time.Time
}

var (
	errUnsigned  = errors.New("it has neither a signature nor a bearer token")
	errSignature = errors.New("its signature does not match")
	errToken     = errors.New("its bearer token does not match")
	errTimestamp = fmt.Errorf("its timestamp is more than %s from flowd's clock", tolerance)
	errNotBase64 = errors.New("it has a Standard Webhooks signature, and the secret is not in base64")
)

// verify returns the way in which a request shows that its sender has a secret. A proxy may add a token of its own, so
// one way is enough.
func (r request) verify(secret []byte) (way string, err error) {
	var failures []error
	for _, check := range []struct {
		way, header string
		passes      func([]byte) error
	}{
		{Standard, standardwebhooks.HeaderWebhookSignature, r.verifyStandard},
		{GitHub, GitHubSignatureHeader, r.verifyGitHub},
		{Bearer, "Authorization", r.verifyBearer},
	} {
		if r.header.Get(check.header) == "" {
			continue
		}
		if err = check.passes(secret); err == nil {
			return check.way, nil
		}
		failures = append(failures, err)
	}
	return "", cmp.Or(append(failures, errUnsigned)...)
}

// verifyStandard never takes the secret's own text for the key. That is GitHub's key, and with one key for both a
// signature made in one way could be passed off in the other.
func (r request) verifyStandard(secret []byte) error {
	verifier, err := standardwebhooks.NewWebhook(string(secret))
	if err != nil {
		return errNotBase64
	}
	// The library would go by the real time, and not by the engine's clock.
	if verifier.VerifyIgnoringTimestamp(r.body, r.header) != nil {
		return errSignature
	}
	seconds, _ := strconv.ParseInt(r.header.Get(standardwebhooks.HeaderWebhookTimestamp), 10, 64) // The library has parsed it.
	if seconds < r.time.Add(-tolerance).Unix() || seconds > r.time.Add(tolerance).Unix() {
		return errTimestamp
	}
	return nil
}

// GitHubSignature is the value of GitHubSignatureHeader for a body.
func GitHubSignature(secret, body []byte) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write(body)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}

func (r request) verifyGitHub(secret []byte) error {
	if !hmac.Equal([]byte(r.header.Get(GitHubSignatureHeader)), []byte(GitHubSignature(secret, r.body))) {
		return errSignature
	}
	return nil
}

func (r request) verifyBearer(secret []byte) error {
	scheme, token, _ := strings.Cut(r.header.Get("Authorization"), " ")
	// Comparing digests keeps the secret's length from showing in the time.
	given, wanted := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256(secret)
	if !strings.EqualFold(scheme, "Bearer") || !hmac.Equal(given[:], wanted[:]) {
		return errToken
	}
	return nil
}

// identify returns a verified request's id, and what a repeat of it has in common with it.
func (r request) identify(way string) (id, sameness string) {
	switch way {
	case Standard:
		id = r.header.Get(standardwebhooks.HeaderWebhookID)
	case GitHub:
		// Only the body is signed, so whoever has seen a delivery could send it again under another id.
		sum := sha256.Sum256(r.body)
		sameness = hex.EncodeToString(sum[:])
		return cmp.Or(r.header.Get(GitHubIDHeader), sameness), sameness
	default:
		id = cmp.Or(r.header.Get(BearerIDHeader), r.header.Get(standardwebhooks.HeaderWebhookID), strings.ToLower(rand.Text()))
	}
	return id, id
}

// credentialHeader matches the names under which senders and proxies put credentials.
var credentialHeader = lazyregexp.New(`authorization|cookie|signature|hmac|token|secret|password|credential|api-?key|jwt|oidc`)

// newDelivery leaves out the headers that are named like credentials, or that hold one of the secrets.
func newDelivery(id, way string, header http.Header, body []byte, now time.Time, secrets ...[]byte) progress.Delivery {
	delivery := progress.Delivery{
		ID: strings.ToValidUTF8(id[:min(len(id), longestID)], "\ufffd"), VerifiedBy: way, Time: now.UTC(),
		Headers: map[string]string{}, Body: progress.Encode(string(body), nil),
	}
	for name, values := range header {
		name, text := strings.ToLower(name), strings.ToValidUTF8(strings.Join(values, ", "), "\ufffd")
		holds := func(secret []byte) bool { return strings.Contains(text, string(secret)) }
		if !credentialHeader.MatchString(name) && !slices.ContainsFunc(secrets, holds) {
			delivery.Headers[name] = text
		}
	}
	return delivery
}

// Assume makes a delivery for a preview, as if it had been verified in the way that its id's header suggests.
func Assume(header http.Header, body []byte, now time.Time) progress.Delivery {
	if id := header.Get(standardwebhooks.HeaderWebhookID); id != "" {
		return newDelivery(id, Standard, header, body, now)
	}
	if id := header.Get(GitHubIDHeader); id != "" {
		return newDelivery(id, GitHub, header, body, now)
	}
	return newDelivery(cmp.Or(header.Get(BearerIDHeader), "preview"), Bearer, header, body, now)
}

// AddHeader reads a header that a user has written as NAME=VALUE.
func AddHeader(header http.Header, text string) error {
	name, content, found := strings.Cut(text, "=")
	if !found || !httpguts.ValidHeaderFieldName(name) {
		return errors.New("write it as NAME=VALUE")
	}
	header.Add(name, content)
	return nil
}
