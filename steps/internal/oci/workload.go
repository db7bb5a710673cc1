package oci

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/web"
)

const sessionKeyBits = 2048

// Workload is the input for OKE's workload identity. The SDK's own provider is not used: it would read the token of
// flowd's Pod, whichever workflow asks, and connect past the dialer.
type Workload struct {
	URL   string `json:"url" required:"true" syntax:"url" doc:"The cluster's token service: https://, the address of its Service kubernetes, and port 12250."`
	Token string `json:"token" required:"true" doc:"The token of the ServiceAccount to sign as."`
	CA    string `json:"ca" doc:"The cluster's CA, as PEM text. The default is the system's roots."`
}

func (w Workload) validate() error {
	switch token := strings.TrimSpace(w.Token); {
	case checkURL("", w.URL) != nil || !strings.HasPrefix(w.URL, "https://"):
		return errors.New("auth.oci.workload.url must be a valid URL that begins with https:// and a host, with no login")
	case token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("auth.oci.workload.token is empty, or holds a character that no token has")
	case web.TLS{CA: w.CA}.Validate() != nil:
		return errors.New("auth.oci.workload.ca holds no PEM certificate; give the text itself, not a path or base64")
	}
	return nil
}

// key trades the ServiceAccount's token for one of OCI's, which stands for a new key. like gives the time limit.
func (w Workload) key(ctx context.Context, like web.Request, dial step.Dialer) (signingKey, error) {
	private, err := rsa.GenerateKey(rand.Reader, sessionKeyBits)
	if err != nil {
		return signingKey{}, err
	}
	// An RSA key and a map of strings always marshal.
	public, _ := x509.MarshalPKIXPublicKey(private.Public())
	body, _ := json.Marshal(map[string]string{"podKey": string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))})
	text, err := fetch(ctx, dial, web.Request{
		Method: http.MethodPost, URL: strings.TrimRight(w.URL, "/") + "/resourcePrincipalSessionTokens", Body: string(body),
		TLS: web.TLS{CA: w.CA}, Limit: like.Limit,
		Header: http.Header{
			"Authorization": {"Bearer " + strings.TrimSpace(w.Token)}, "Content-Type": {"application/json"}, "User-Agent": {web.UserAgent},
		},
	})
	if err != nil {
		return signingKey{}, err
	}
	// The answer is JSON, in base64, in a JSON string.
	var inner []byte
	var answer struct{ Token string }
	if json.Unmarshal([]byte(text), &inner) != nil || json.Unmarshal(inner, &answer) != nil || !strings.HasPrefix(answer.Token, tokenPrefix) {
		return signingKey{}, fmt.Errorf("the answer of %s holds no token", w.URL)
	}
	return signingKey{answer.Token, private}, nil
}
