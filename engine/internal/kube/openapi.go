package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// SchemaPath starts the path of each request for schemas. Every user who has signed in may read it.
	SchemaPath = "/openapi/v3"
	// schemaLimit is far more than any group's document, the core group's being 2 MB.
	schemaLimit = 256 << 20
)

// Schemas are what a server publishes of some kinds in one group and version. They lag a moment behind an edit of a CRD.
type Schemas struct {
	// Tag changes with the document. It is empty if the server has none for this user, or does not tag it.
	Tag string
	// Unchanged means that the tag is the one that was given, and nothing was read.
	Unchanged bool
	// ByKind has no descriptions, and its references are resolved. Inside a type that contains itself, a schema is empty.
	ByKind map[string]map[string]any
}

// Schemas reads the schemas of some kinds, unless the server's document still has this tag. It streams the document,
// which can be large. An error means an outage, and not that the server has no schemas.
func (c *Client) Schemas(ctx context.Context, version schema.GroupVersion, kinds []string, tag string) (Schemas, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.rest.Get().AbsPath(SchemaPath+versionPath(version)).URL().String(), nil)
	if err != nil {
		return Schemas{}, err
	}
	request.Header.Set("Accept", "application/json")
	if tag != "" {
		request.Header.Set("If-None-Match", tag)
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return Schemas{}, fmt.Errorf("read the schemas of %s: %w", version, err)
	}
	defer reply.Body.Close()
	switch reply.StatusCode {
	case http.StatusOK:
	case http.StatusNotModified:
		return Schemas{Tag: tag, Unchanged: true}, nil
	case http.StatusNotFound, http.StatusForbidden:
		return Schemas{}, nil
	default:
		return Schemas{}, fmt.Errorf("read the schemas of %s: the server answers %s", version, reply.Status)
	}
	byKind, err := parseSchemas(io.LimitReader(reply.Body, schemaLimit), version, kinds)
	if err != nil {
		return Schemas{}, fmt.Errorf("read the schemas of %s: %w", version, err)
	}
	return Schemas{Tag: reply.Header.Get("Etag"), ByKind: byKind}, nil
}

func parseSchemas(document io.Reader, version schema.GroupVersion, kinds []string) (map[string]map[string]any, error) {
	r := resolver{texts: map[string]string{}, resolved: map[string]map[string]any{}}
	names := map[string]string{}
	err := eachMember(json.NewDecoder(document), []string{"components", "schemas"}, func(name string, text json.RawMessage) {
		// A schema that is not a kind is kept, as a wanted kind may refer to it. A reference to another kind stays
		// unknown.
		served := gjson.GetBytes(text, "x-kubernetes-group-version-kind").Array()
		for _, gvk := range served {
			if kind := gvk.Get("kind").Str; gvk.Get("group").Str == version.Group && gvk.Get("version").Str == version.Version && slices.Contains(kinds, kind) {
				names[kind], served = name, nil
			}
		}
		if len(served) == 0 {
			r.texts[name] = string(text)
		}
	})
	return lo.MapValues(names, func(name, _ string) map[string]any { return r.named(name) }), err
}

// eachMember visits the members of the object at a path. It passes over other values a member or an item at a time.
func eachMember(decoder *json.Decoder, path []string, visit func(name string, text json.RawMessage)) error {
	first, err := decoder.Token()
	if _, nests := first.(json.Delim); err != nil || !nests {
		return err
	}
	var text json.RawMessage
	for decoder.More() {
		var key json.Token
		if first == json.Delim('{') {
			key, err = decoder.Token()
		}
		switch name, isMember := key.(string); {
		case err != nil:
		case !isMember:
			err = decoder.Decode(&text)
		case len(path) == 0:
			if err = decoder.Decode(&text); err == nil {
				visit(name, text)
			}
		case name == path[0]:
			err = eachMember(decoder, path[1:], visit)
		default:
			err = eachMember(decoder, nil, func(string, json.RawMessage) {})
		}
		if err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

type resolver struct {
	texts    map[string]string
	resolved map[string]map[string]any
}

func (r resolver) named(name string) map[string]any {
	if _, begun := r.resolved[name]; !begun {
		r.resolved[name] = map[string]any{}
		r.resolved[name] = r.shape(gjson.Parse(r.texts[name]))
	}
	return r.resolved[name]
}

// shape keeps the keywords that say which fields exist, and how lists merge. It copies each string, so that the document can be freed.
func (r resolver) shape(written gjson.Result) map[string]any {
	shape := map[string]any{}
	for key, part := range written.ForEach {
		switch keyword := strings.Clone(key.Str); keyword {
		case "$ref":
			return r.named(strings.TrimPrefix(part.Str, "#/components/schemas/"))
		case "allOf":
			// This is how a reference gets a description of its own.
			if only := part.Array(); len(only) == 1 && only[0].Get("$ref").Exists() {
				return r.shape(only[0])
			}
		case "properties":
			properties := map[string]any{}
			for name, property := range part.ForEach {
				properties[strings.Clone(name.Str)] = r.shape(property)
			}
			shape[keyword] = properties
		case "items", "additionalProperties":
			if shape[keyword] = part.Bool(); part.IsObject() {
				shape[keyword] = r.shape(part)
			}
		case "type", "x-kubernetes-list-type":
			shape[keyword] = strings.Clone(part.Str)
		case "x-kubernetes-list-map-keys":
			shape[keyword] = lo.Map(part.Array(), func(name gjson.Result, _ int) any { return strings.Clone(name.Str) })
		case "x-kubernetes-preserve-unknown-fields", "x-kubernetes-embedded-resource", "x-kubernetes-int-or-string":
			shape[keyword] = part.Bool()
		}
	}
	return shape
}
