package script

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"flowd.dev/flowd/engine/internal/data/value"
)

// A route answers the requests that fit When, with each of its replies in turn and then the last for ever.
type route struct {
	When    json.RawMessage `json:"when"`
	Replies []reply         `json:"replies"`
	// Collection, in place of Replies, has the route keep state.
	Collection *collectionRule `json:"collection"`
	pattern    any
}

type reply struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	JSON    json.RawMessage   `json:"json"`
	// Hang holds the request until the script next serves or takes down the server.
	Hang bool `json:"hang"`
	// Pass hands the request on to the next route that matches. A status replaces that route's answer, and Hang delays it.
	Pass bool `json:"pass"`
	// held is the answer that a request which was passed on gets when it stops hanging.
	held *reply
}

func parseRoutes(text string) ([]*route, error) {
	var routes []*route
	if err := yaml.UnmarshalStrict([]byte(text), &routes); err != nil {
		return nil, fmt.Errorf("want a file or a YAML list of routes, each with replies or a collection, and perhaps when: %w", err)
	}
	if len(routes) == 0 {
		return nil, errors.New("there is no route")
	}
	for i, r := range routes {
		if err := r.prepare(); err != nil {
			return nil, fmt.Errorf("route %d: %w", i+1, err)
		}
	}
	return routes, nil
}

func (r *route) prepare() (err error) {
	switch {
	case r == nil || len(r.Replies) == 0 && r.Collection == nil:
		return errors.New("it has no replies")
	case r.Collection != nil && len(r.Replies) > 0:
		return errors.New("a route takes replies or a collection, not both")
	case r.Collection != nil:
		if err := r.Collection.prepare(); err != nil {
			return err
		}
	}
	for _, each := range r.Replies {
		if each.Status != 0 && (each.Status < 200 || each.Status > 599) {
			return fmt.Errorf("the status %d is not from 200 to 599", each.Status)
		}
		if each.JSON != nil && each.Body != "" {
			return errors.New("a reply takes json or body, not both")
		}
	}
	if r.pattern, err = value.FromJSON(cmp.Or(string(r.When), "{}")); err != nil {
		return err
	}
	return checkRequestPattern(r.pattern)
}

func (r *route) matches(request map[string]any) bool {
	if r.Collection != nil {
		if _, inside := r.Collection.member(value.String(request, "path")); !inside {
			return false
		}
	}
	return mismatch(r.pattern, request) == ""
}

func (r *route) next() reply {
	first := r.Replies[0]
	if len(r.Replies) > 1 {
		r.Replies = r.Replies[1:]
	}
	return first
}

func (r reply) write(w http.ResponseWriter) {
	if r.JSON != nil {
		w.Header().Set("Content-Type", "application/json")
	}
	for name, text := range r.Headers {
		w.Header().Set(name, text)
	}
	w.WriteHeader(cmp.Or(r.Status, http.StatusOK))
	_, _ = io.WriteString(w, r.Body+string(r.JSON)) // The client may have gone.
}

var requestFields = []string{"method", "uri", "path", "query", "headers", "body", "json"}

// plainRequest is a request as patterns see it.
func plainRequest(r *http.Request, body string) map[string]any {
	query, headers := map[string]any{}, map[string]any{"host": r.Host}
	for name, values := range r.URL.Query() {
		query[name] = strings.Join(values, ",")
	}
	for name, values := range r.Header {
		headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	request := map[string]any{"method": r.Method, "uri": r.RequestURI, "path": r.URL.Path, "query": query, "headers": headers, "body": body}
	if parsed, err := value.FromJSON(body); err == nil {
		request["json"] = parsed
	}
	return request
}

// checkRequestPattern refuses what no request could fit, which with a count of 0 would pass unnoticed.
func checkRequestPattern(pattern any) error {
	fields, isMap := pattern.(map[string]any)
	if !isMap {
		return fmt.Errorf("a request's pattern is a YAML map or a file that holds one, not %s", value.TypeName(pattern))
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(requestFields, name) {
			return fmt.Errorf("a request has no %q, only %s", name, strings.Join(requestFields, ", "))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(value.Map(pattern, "headers"))) {
		if name != strings.ToLower(name) {
			return fmt.Errorf("write the header %s in lower case", name)
		}
	}
	return checkPattern(pattern)
}
