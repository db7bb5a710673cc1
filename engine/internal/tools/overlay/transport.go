package overlay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

type transport struct {
	cluster *Cluster
	next    http.RoundTripper
}

// Wrap is for rest.Config.Wrap. An overlay over files never uses next.
func (c *Cluster) Wrap(next http.RoundTripper) http.RoundTripper { return transport{c, next} }

// A request is one of the engine's, taken apart.
type request struct {
	transport
	original     *http.Request
	groupVersion schema.GroupVersion
	// resource has no Resource in a discovery request.
	resource    schema.GroupResource
	at          name
	subresource string
	body        map[string]any
}

func (t transport) RoundTrip(original *http.Request) (*http.Response, error) {
	r := &request{transport: t, original: original}
	err := r.parse()
	if err == nil && original.URL.Query().Get("watch") == "true" {
		return silentWatch(original), nil
	}
	var reply any
	if err == nil {
		reply, err = r.serve()
	}
	code := http.StatusOK
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		reply, code = status, int(status.Code)
	} else if err != nil {
		return nil, err
	}
	text, err := json.Marshal(reply)
	if err != nil {
		return nil, err
	}
	return response(original, code, io.NopCloser(bytes.NewReader(text))), nil
}

func response(to *http.Request, code int, body io.ReadCloser) *http.Response {
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: code, Header: header, Body: body, ContentLength: -1, Request: to}
}

// silentWatch reports nothing. The cache learns of the engine's own writes from their replies, and nobody else writes.
func silentWatch(r *http.Request) *http.Response {
	body, never := io.Pipe()
	context.AfterFunc(r.Context(), func() { never.CloseWithError(r.Context().Err()) })
	return response(r, http.StatusOK, body)
}

func (r *request) parse() error {
	parts := strings.Split(r.original.URL.Path, "/")
	take := func() (part string) {
		if len(parts) > 0 {
			part, parts = parts[0], parts[1:]
		}
		return part
	}
	// A proxy's address may have a path of its own.
	root := take()
	for root != "api" && root != "apis" && len(parts) > 0 {
		root = take()
	}
	if root == "apis" {
		r.groupVersion.Group = take()
	}
	r.groupVersion.Version = take()
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" {
		r.at.namespace, parts = parts[1], parts[2:]
	}
	r.resource = schema.GroupResource{Group: r.groupVersion.Group, Resource: take()}
	r.at.name, r.subresource = take(), take()
	if r.original.Body == nil {
		return nil
	}
	defer r.original.Body.Close()
	text, err := io.ReadAll(r.original.Body)
	if err == nil && len(text) > 0 {
		r.body, err = decode(text)
	}
	return err
}

func decode(text []byte) (map[string]any, error) {
	parsed, err := value.FromJSON(string(text))
	return value.Map(parsed), err
}

func (r *request) serve() (any, error) {
	switch method := r.original.Method; {
	case method == http.MethodGet && r.groupVersion.Empty() && !r.cluster.live:
		return r.describeServer(), nil
	case method == http.MethodGet && r.resource.Resource == "":
		return r.discover()
	case method == http.MethodGet && r.at.name == "":
		return r.list()
	case method == http.MethodGet:
		return r.get()
	case kube.IsTokenRequest(r.original):
		// It stores nothing, and a server gives a token for a dry run too.
		return r.forward(method, *r.original.URL, r.body)
	case method == http.MethodPost:
		return r.write(r.create, true)
	case method == http.MethodDelete:
		return r.write(r.delete, false)
	case method == http.MethodPatch && r.subresource == "scale":
		return r.write(r.scale, false)
	case method == http.MethodPatch && r.original.Header.Get("Content-Type") == string(types.ApplyYAMLPatchType):
		return r.write(r.apply, true)
	case method == http.MethodPatch && r.original.Header.Get("Content-Type") == string(types.MergePatchType):
		return r.write(r.patch, false)
	}
	return nil, apierrors.NewMethodNotSupported(r.resource, r.original.Method)
}

// forward is the only way to the live cluster. Whatever is not a read goes as a dry run.
func (r *request) forward(method string, to url.URL, body map[string]any) (map[string]any, error) {
	var text []byte
	if method != http.MethodGet {
		query := to.Query()
		query.Set("dryRun", metav1.DryRunAll)
		to.RawQuery = query.Encode()
		if method == http.MethodDelete {
			// A server that finds options in the body ignores those in the URL.
			body = map[string]any{"apiVersion": "v1", "kind": "DeleteOptions", "dryRun": []string{metav1.DryRunAll}}
		}
		text, _ = json.Marshal(body) // Plain values always marshal.
	}
	sent, err := http.NewRequestWithContext(r.original.Context(), method, to.String(), bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	sent.Header = r.original.Header.Clone()
	if sent.Header.Get("Accept") != kube.WholeDiscovery {
		sent.Header.Set("Accept", "application/json")
	}
	reply, err := r.next.RoundTrip(sent)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if text, err = io.ReadAll(reply.Body); err != nil {
		return nil, err
	}
	if reply.StatusCode < http.StatusMultipleChoices {
		return decode(text)
	}
	var status metav1.Status
	if json.Unmarshal(text, &status) == nil && status.Kind == "Status" {
		return nil, &apierrors.StatusError{ErrStatus: status}
	}
	return nil, apierrors.NewGenericServerResponse(reply.StatusCode, method, schema.GroupResource{}, "", string(text), 0, true)
}
