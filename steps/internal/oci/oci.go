// Package oci signs requests for Oracle Cloud, with the OCI SDK.
package oci

import (
	"cmp"
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/web"
)

const pemStart = "-----BEGIN"

// tokenPrefix starts the ID of a key that a token stands for.
const tokenPrefix = "ST$"

// Auth is the input that says as whom to sign.
type Auth struct {
	Tenancy           string `json:"tenancy" doc:"The tenancy's OCID."`
	User              string `json:"user" doc:"The user's OCID."`
	Fingerprint       string `json:"fingerprint" doc:"The fingerprint of the user's API key."`
	Key               string `json:"key" doc:"That RSA private key, as PEM text in PKCS #1 or #8."`
	Passphrase        string `json:"passphrase" doc:"What opens the key, if it is encrypted."`
	InstancePrincipal bool   `json:"instancePrincipal" doc:"Sign as the OCI instance that flowd runs on. The user and key are then not needed, and are ignored."`
	MetadataURL       string `json:"metadataURL" syntax:"url" doc:"The instance's metadata service. The default is http://169.254.169.254/opc/v2."`
	FederationURL     string `json:"federationURL" syntax:"url" doc:"The server that gives an instance its token. The default is that of the instance's region."`

	Workload *Workload `json:"workload" doc:"Sign as a ServiceAccount of an OKE cluster. The user and key are then not needed, and are ignored."`
}

// Validate quotes no value: a key may have been put in the wrong field.
func (a Auth) Validate() error {
	switch {
	case a.InstancePrincipal && a.Workload != nil:
		return errors.New("auth.oci takes instancePrincipal or workload, not both")
	case a.InstancePrincipal:
		return cmp.Or(checkURL("metadataURL", a.MetadataURL), checkURL("federationURL", a.FederationURL))
	case a.Workload != nil:
		return a.Workload.validate()
	}
	for _, field := range [][2]string{{"tenancy", a.Tenancy}, {"user", a.User}, {"fingerprint", a.Fingerprint}} {
		switch name, text := field[0], strings.TrimSpace(field[1]); {
		case text == "":
			return fmt.Errorf("auth.oci needs %s, or else instancePrincipal or workload", name)
		case strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"\/,`, r) }):
			return fmt.Errorf("auth.oci.%s holds a space, a quote or another character that it cannot have", name)
		}
	}
	if !strings.Contains(a.Key, pemStart) {
		return errors.New("auth.oci.key holds no PEM key; give the text itself, not a path or base64")
	}
	return nil
}

func checkURL(name, text string) error {
	parsed, err := url.Parse(text)
	if text != "" && (err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil) {
		return fmt.Errorf("auth.oci.%s must be a valid URL that begins with http:// or https:// and a host, with no login", name)
	}
	return nil
}

// Send signs the request and makes it. Any token that it gets for that comes through dial, and within the request's limit.
// It also returns the credentials that it came by, for the caller to hide.
func (a Auth) Send(ctx context.Context, request web.Request, dial step.Dialer, tokens Tokens) (_ web.Reply, credentials []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, request.Limit)
	defer cancel()
	key, credentials, err := a.key(ctx, request, dial, tokens)
	if err != nil {
		return web.Reply{}, credentials, err
	}
	request.Sign = func(r *http.Request) error {
		err := key.sign(r)
		credentials = append(credentials, signatureOf(r))
		return err
	}
	reply, err := request.Send(ctx, dial)
	if reply.Status == http.StatusUnauthorized {
		tokens.Forget(a, key.encode())
	}
	return reply, credentials, err
}

// key returns the user's key, or the one that a token stands for. It also returns the credentials that it came by.
func (a Auth) key(ctx context.Context, request web.Request, dial step.Dialer, tokens Tokens) (key signingKey, credentials []string, err error) {
	if !a.InstancePrincipal && a.Workload == nil {
		key, err = a.userKey()
		return key, nil, err
	}
	kept, err := tokens.Fetch(ctx, a, func(ctx context.Context) (string, time.Duration, error) {
		if key, credentials, err = a.newKey(ctx, request, dial); err != nil {
			return "", 0, err
		}
		return key.encode(), key.lifetime(), nil
	})
	if err == nil {
		key, err = decodeKey(kept)
	}
	return key, append(credentials, strings.TrimPrefix(key.id, tokenPrefix)), err
}

func (a Auth) newKey(ctx context.Context, request web.Request, dial step.Dialer) (key signingKey, credentials []string, err error) {
	if a.Workload != nil {
		if key, err = a.Workload.key(ctx, request, dial); err != nil {
			err = fmt.Errorf("workload identity: %w", err)
		}
		return key, []string{strings.TrimSpace(a.Workload.Token)}, err
	}
	d := &dispatcher{ctx: ctx, dial: dial, like: request, auth: a, metadata: map[string]string{}}
	if key, err = d.instanceKey(); err != nil {
		err = fmt.Errorf("instance principal: %w", err)
	}
	return key, d.signatures, err
}

// fetch returns the body of a reply that is 200.
func fetch(ctx context.Context, dial step.Dialer, request web.Request) (body string, err error) {
	reply, err := request.Send(ctx, dial)
	if err == nil && reply.Status != http.StatusOK {
		err = errors.New(reply.Describe())
	}
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", request.Method, request.URL, err)
	}
	return reply.Body, nil
}

func signatureOf(r *http.Request) string {
	_, signature, _ := strings.Cut(r.Header.Get("Authorization"), `signature="`)
	return strings.TrimSuffix(signature, `"`)
}

func (a Auth) userKey() (signingKey, error) {
	// Space or a byte order mark before the key would hide it from the parser.
	_, rest, _ := strings.Cut(a.Key, pemStart)
	private, err := common.PrivateKeyFromBytes([]byte(pemStart+rest), &a.Passphrase)
	if err != nil {
		return signingKey{}, errors.New("auth.oci.key is not an RSA private key, or auth.oci.passphrase does not open it")
	}
	id := strings.TrimSpace(a.Tenancy) + "/" + strings.TrimSpace(a.User) + "/" + strings.TrimSpace(a.Fingerprint)
	return signingKey{id, private}, nil
}

// A signingKey is a key and the name by which OCI knows it.
type signingKey struct {
	id      string
	private *rsa.PrivateKey
}

var _ common.KeyProvider = signingKey{}

func (k signingKey) KeyID() (string, error)                  { return k.id, nil }
func (k signingKey) PrivateRSAKey() (*rsa.PrivateKey, error) { return k.private, nil }

func (k signingKey) sign(r *http.Request) error {
	r.Header.Set("Date", time.Now().UTC().Format(http.TimeFormat)) //nolint:forbidigo // OCI holds this against its own clock.
	// The signature of these covers a content type, even with no body.
	if r.Header.Get("Content-Type") == "" && (r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch) {
		r.Header.Set("Content-Type", "application/json")
	}
	return common.DefaultRequestSigner(k).Sign(r)
}
