package kube

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

func TestAnOutageIsNotTakenForAKindThatHasGone(t *testing.T) {
	const group, v2 = "/apis/example.org", "/apis/example.org/v2"
	replies := map[string]string{
		group: `{"versions": [{"version": "v3"}, {"version": "v2"}]}`,
		v2:    `{"resources": [{"name": "gizmos", "kind": "Gizmo"}]}`,
	}
	for _, test := range []struct {
		kind, down string
		want       string
	}{
		{"Gizmo", "", "v2"},
		{"Gizmo", group + "/v3", "v2"},
		{"Gizmo", group, "an outage"},
		{"Gizmo", v2, "an outage"},
		{"Other", "", "not served"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == test.down:
				w.WriteHeader(http.StatusServiceUnavailable)
			case replies[r.URL.Path] == "":
				w.WriteHeader(http.StatusNotFound)
			default:
				_, _ = io.WriteString(w, replies[r.URL.Path])
			}
		}))
		defer server.Close()
		client, err := NewClient(&rest.Config{Host: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		resource, err := client.ResolveInAnyVersion(t.Context(), schema.FromAPIVersionAndKind("example.org/v1", test.kind))
		got := resource.Version
		if IsNotServed(err) {
			got = "not served"
		} else if err != nil {
			got = "an outage"
		}
		if got != test.want {
			t.Errorf("%s with %q down: got %s (%v), want %s", test.kind, test.down, got, err, test.want)
		}
	}
}
