package lease

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/kube"
)

// A process that wakes from a freeze may reach its next write before the term's timer has fired.
func TestNoWriteLeavesOnceTheTermIsTooOld(t *testing.T) {
	sent := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { sent <- r.Method }))
	defer server.Close()
	client, err := kube.NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	term := newTerm(newLife(nil, time.Now(), func() {}), func() {})
	defer term.end()
	write := func() error {
		ctx := kube.WithGate(term.Context(), func(string) error { return term.Check() })
		return client.DeleteByName(ctx, kube.Secrets, kube.Secrets.Key("shop", "a"), "Background")
	}
	if err := write(); err != nil || len(sent) != 1 {
		t.Fatalf("a fresh term sent %d writes: %v", len(sent), err)
	}
	term.life.renewed.Store(new(time.Now().Add(-validity)))
	if err := write(); !errors.Is(err, ErrLost) || len(sent) != 1 {
		t.Errorf("an old term sent %d more writes: %v", len(sent)-1, err)
	}
}
