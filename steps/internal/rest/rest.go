// Package rest reads and writes one resource of a REST API, as a step.Service. It knows nothing of runs or ownership.
package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"flowd.dev/flowd/engine/step"
)

// A Resource says where a resource is, and how its API works. It is stored, so later releases must go on reading it.
type Resource struct {
	// URL is the resource's own or, if it is Assigned an id, its collection's.
	URL          string `json:"url"`
	Assigned     bool   `json:"assigned,omitempty"`
	UpdateMethod string `json:"updateMethod"`
	// Match has the Text of the fields by which it is looked up, at SearchURL if that is given.
	Match     map[string]string `json:"match,omitempty"`
	SearchURL string            `json:"searchURL,omitempty"`
	KeyHeader string            `json:"keyHeader,omitempty"`
	IDField   string            `json:"idField"`
	Envelope  string            `json:"envelope,omitempty"`
	Gone      []int             `json:"gone,omitempty"`
}

var urlParts = lazily(`(?s)^([^/]*//[^/]*)([^?]*)(.*)`)

// parts cuts a URL as it was written: escaping it anew would keep a secret in it from being masked.
func parts(target string) (origin, segments, query string) {
	found := urlParts().FindStringSubmatch(target)
	return found[1], found[2], found[3]
}

// Split returns the URL's scheme and host, in their usual spelling, and the rest of it.
func (r Resource) Split() (origin, rest string) {
	origin, segments, query := parts(r.URL)
	origin, usualPort := strings.ToLower(origin), ":80"
	if strings.HasPrefix(origin, "https:") {
		usualPort = ":443"
	}
	return strings.TrimSuffix(origin, usualPort), segments + query
}

// LastPart returns the last part of the URL's path.
func (r Resource) LastPart() string {
	_, segments, _ := parts(r.URL)
	return lastPart(segments)
}

func lastPart(escapedPath string) string {
	text, _ := url.PathUnescape(path.Base(escapedPath)) // Each path has been checked, or escaped here.
	return text
}

// at returns the URL of the resource. The engine's id for one is its whole path, which no other collection shares.
func (r Resource) at(id string) string {
	if id == "" {
		return r.URL
	}
	origin, _, query := parts(r.URL)
	return origin + id + query
}

// pathOf returns the path of the member with an id, or "" if that cannot be one.
func (r Resource) pathOf(id string) string {
	if strings.Trim(id, "./") == "" {
		return ""
	}
	_, collection, _ := parts(r.URL)
	if strings.HasSuffix(collection, "/") {
		return collection + url.PathEscape(id) + "/"
	}
	return collection + "/" + url.PathEscape(id)
}

// IDOf returns the id as the API gives it, or nil if it assigns none.
func (r Resource) IDOf(found *step.Found) any {
	if found.ID == "" {
		return nil
	}
	text := lastPart(found.ID)
	if id := field(found.Value, r.IDField); Text(id) == text {
		return id
	}
	return text
}

// field follows a path of keys with dots between them. An empty one leads to v itself.
func field(v any, keys string) any {
	if keys != "" {
		v, _ = step.Field(v, strings.Split(keys, ".")...)
	}
	return v
}

// Text spells a scalar as a URL would have it. It is empty for anything else.
func Text(v any) string {
	switch v := v.(type) {
	case string, bool, int64:
		return fmt.Sprint(v)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return ""
}

// A Service implements step.Service.
type Service struct {
	Resource
	Client Client
	// Base is the URL of the connection.
	Base string
}

// Find implements step.Service.
func (s Service) Find(ctx context.Context, id string) (_ *step.Found, err error) {
	if s.Assigned && id == "" {
		if id, err = s.search(ctx); id == "" {
			return nil, err
		}
	} else if s.Assigned {
		// The id may be one that it had at another address.
		id = s.pathOf(lastPart(id))
	}
	a, err := s.read(ctx, s.at(id))
	if a == nil {
		return nil, err
	}
	body, err := a.json(ctx)
	if err != nil {
		return nil, err
	}
	live, isMap := field(body, s.Envelope).(map[string]any)
	if !isMap {
		return nil, a.errorf("the reply has no JSON object%s, so this is not one resource", s.where())
	}
	return &step.Found{ID: id, Value: live}, nil
}

func (r Resource) where() string {
	if r.Envelope == "" {
		return ""
	}
	return " in its field " + r.Envelope
}

// Create implements step.Service.
func (s Service) Create(ctx context.Context, desired any, key string) (step.Receipt, error) {
	method := http.MethodPut
	if s.Assigned {
		method = http.MethodPost
	}
	a, err := s.send(ctx, method, s.URL, desired, key)
	switch {
	case err != nil:
		return step.Receipt{}, err
	case a.Status == http.StatusBadRequest || a.Status == http.StatusUnprocessableEntity:
		return step.Receipt{}, step.Terminal("", a.failure())
	case !a.succeeded():
		return step.Receipt{}, a.failure()
	}
	receipt := a.receipt()
	// The id in a 202 may be that of the job, so a look-up is surer.
	if !s.Assigned || receipt.Later && len(s.Match) > 0 {
		return receipt, nil
	}
	body, _ := a.json(ctx) // The id may be in Location instead.
	receipt.ID = s.pathOf(Text(field(field(body, s.Envelope), s.IDField)))
	if location, err := url.Parse(a.Header.Get("Location")); err == nil && a.Status == http.StatusCreated {
		receipt.ID = cmp.Or(receipt.ID, s.pathOf(lastPart(location.EscapedPath())))
	}
	if receipt.ID == "" && len(s.Match) == 0 {
		return receipt, a.errorf("the reply has no %s%s; set idField or envelope, or give match", s.IDField, s.where())
	}
	return receipt, nil
}

// Update implements step.Service.
func (s Service) Update(ctx context.Context, id string, desired any) (step.Receipt, error) {
	a, err := s.sendToMember(ctx, s.UpdateMethod, id, desired)
	if err == nil && !a.succeeded() {
		err = a.failure()
	}
	return a.receipt(), err
}

// Delete implements step.Service.
func (s Service) Delete(ctx context.Context, id string) (step.Receipt, error) {
	a, err := s.sendToMember(ctx, http.MethodDelete, id, nil)
	switch {
	case err != nil || a.succeeded():
		return a.receipt(), err
	case !s.maySayGone(a):
		return step.Receipt{}, a.failure()
	case a.Status != http.StatusNotFound:
		return step.Receipt{}, nil
	}
	// Some servers give 404 for a method that they have no route for.
	left, err := s.read(ctx, a.url)
	if left != nil {
		err = a.errorf("%s, but a read still shows the resource", a.Describe())
	}
	return step.Receipt{}, err
}

func (s Service) sendToMember(ctx context.Context, method, id string, body any) (answer, error) {
	if s.Assigned && id == "" {
		return answer{}, errors.New("its id is not known, and the request would go to the whole collection")
	}
	return s.send(ctx, method, s.at(id), body, "")
}
