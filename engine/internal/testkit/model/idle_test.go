package model

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/kube"
)

// The question whether the schemas have changed takes the place of the one how the kind is served.
func TestRenewalOfAWatchTakesOneMoreRequest(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var sent []string
	w, _ := calmScenario(t, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		mu.Lock()
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/widgets") && r.URL.Query().Has("watch"):
			sent = append(sent, "watch")
		case strings.HasPrefix(path, kube.SchemaPath):
			sent = append(sent, "schemas")
		case strings.HasSuffix(path, "/example.com/v1"):
			sent = append(sent, "discovery")
		}
		mu.Unlock()
		return next.RoundTrip(r)
	})
	w.await("renewals with one request each", func() bool {
		mu.Lock()
		defer mu.Unlock()
		last := lo.CountValues(sent[max(0, len(sent)-12):])
		return last["watch"] == 6 && last["schemas"] == 6
	})
}
