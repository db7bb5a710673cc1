package kube

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

func TestSchemas(t *testing.T) {
	const document = `{"openapi": "3.0.0", "tags": [{}], "paths": {"/a": {"get": {}}}, "components": {"schemas": {
		"Shop": {"description": "x", "x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Shop"}],
			"properties": {"description": {"allOf": [{"$ref": "#/components/schemas/Tree"}], "default": {}}}},
		"Till": {"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Till"}]},
		"Tree": {"type": "object", "additionalProperties": true, "properties": {"more": {"type": "array", "items": {"$ref": "#/components/schemas/Tree"}}}}}}}`
	for _, c := range []struct {
		name      string
		status    int
		body, tag string
		want      string
	}{
		{"a document", 200, document, "", `"1" false {"Shop":{"properties":{"description":{"additionalProperties":true,"properties":{"more":{"items":{},"type":"array"}},"type":"object"}}}} false`},
		{"unchanged", 200, document, `"1"`, `"1" true null false`},
		{"no such group", 404, "", "", " false null false"},
		{"no right", 403, "", "", " false null false"},
		{"an outage", 503, "", "", " false null true"},
		{"cut short", 200, document[:len(document)-1], "", " false null true"},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Etag", `"1"`)
				if r.Header.Get("If-None-Match") == `"1"` {
					c.status = http.StatusNotModified
				}
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			}))
			defer server.Close()
			client, err := NewClient(&rest.Config{Host: server.URL})
			if err != nil {
				t.Fatal(err)
			}
			schemas, err := client.Schemas(t.Context(), schema.GroupVersion{Group: "example.com", Version: "v1"}, []string{"Shop"}, c.tag)
			text, _ := json.Marshal(schemas.ByKind)
			if got := fmt.Sprintf("%s %v %s %v", schemas.Tag, schemas.Unchanged, text, err != nil); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}
