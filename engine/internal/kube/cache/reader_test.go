package cache

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/kube"
)

// A CRD that is installed anew may be back before the watch of its kind has noticed that it went.
func TestAReaderThatFoundAKindMissingHearsThatItIsBack(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"resources": [{"name": "gizmos", "kind": "Gizmo"}]}`)
	}))
	defer server.Close()
	client, err := kube.NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	woken := make(chan struct{}, 2)
	reader := New(client, slog.New(slog.DiscardHandler)).NewReader(func() { woken <- struct{}{} })
	defer reader.Close()
	for _, served := range []bool{true, false} {
		if err := reader.FollowKind(schema.FromAPIVersionAndKind("example.org/v1", "Gizmo"), served); err != nil {
			t.Fatal(err)
		}
		select {
		case <-woken:
		case <-time.After(time.Minute):
			t.Fatalf("the reader was not woken, having found served to be %v", served)
		}
	}
}
