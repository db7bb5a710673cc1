package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

func TestVerify(t *testing.T) {
	// The signatures were made with openssl dgst -sha256 -hmac.
	const secret, body = "whsec_a2V5", `{"n":1}`
	const standard, github = "v1,Fmm0RDqTa2fKTNINq84vNI7z4uB65WTLzZF5qcQ3a+Q=", "sha256=6951edc9ea92846cb544e6d5d9fe25c1e7ae4f91f321927f7a9e576411735907"
	now := time.Unix(1900000000, 0)
	signed := func(signature, timestamp string) []string {
		return []string{"webhook-id=a", "webhook-timestamp=" + timestamp, "webhook-signature=" + signature}
	}
	// GitHub would sign this text with the secret as it is written.
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("a.1900000000." + body))

	for name, c := range map[string]struct {
		headers []string
		late    time.Duration
		way     string
		err     error
	}{
		"standard":                     {headers: signed(standard, "1900000000"), way: Standard},
		"standard, among others":       {headers: signed("v1,AAAA "+standard, "1900000000"), way: Standard},
		"standard, late":               {headers: signed(standard, "1900000000"), late: tolerance + time.Second, err: errTimestamp},
		"standard, early":              {headers: signed(standard, "1900000000"), late: -tolerance - time.Second, err: errTimestamp},
		"standard, with another time":  {headers: signed(standard, "1900000001"), err: errSignature},
		"standard, with GitHub's key":  {headers: signed("v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), "1900000000"), err: errSignature},
		"GitHub":                       {headers: []string{"X-Hub-Signature-256=" + github}, way: GitHub},
		"GitHub, behind a proxy":       {headers: []string{"X-Hub-Signature-256=" + github, "Authorization=Bearer proxy"}, way: GitHub},
		"GitHub, cut short":            {headers: []string{"X-Hub-Signature-256=" + github[:20]}, err: errSignature},
		"GitHub's SHA-1 is not enough": {headers: []string{"X-Hub-Signature=sha1=00"}, err: errUnsigned},
		"bearer":                       {headers: []string{"Authorization=bearer  " + secret}, way: Bearer},
		"bearer, cut short":            {headers: []string{"Authorization=Bearer " + secret[:9]}, err: errToken},
		"another scheme":               {headers: []string{"Authorization=Basic " + secret}, err: errToken},
	} {
		sent := request{http.Header{}, []byte(body), now.Add(c.late)}
		for _, header := range c.headers {
			lo.Must0(AddHeader(sent.header, header))
		}
		if way, err := sent.verify([]byte(secret)); way != c.way || !errors.Is(err, c.err) {
			t.Errorf("%s: got %q and %v, want %q and %v", name, way, err, c.way, c.err)
		}
	}
}

func TestATenantsWorkflowsShareItsRate(t *testing.T) {
	r, now := &Receiver{tenants: map[string]*tenant{}, options: Options{LogFor: func(mark.Workflow) *slog.Logger { return nil }}}, time.Now()
	taken := func(namespace, name string) int {
		route := r.newRoute(foundInbox{address: statesecret.Address{Workflow: mark.Workflow{Namespace: namespace, Name: name}, Resource: "uid"}})
		return lo.Count(lo.Times(1000, func(int) bool { return route.withinRate(now) }), true)
	}
	if got := [...]int{taken("red", "a"), taken("red", "b"), taken("red", "c"), taken("blue", "a")}; got != [...]int{100, 100, 0, 100} {
		t.Errorf("got %v", got)
	}
}
