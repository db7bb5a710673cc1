package script

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/compare"
)

// A collectionRule says how a route plays a REST collection.
type collectionRule struct {
	Path string `json:"path"`
	// ID is the field in which a POST puts the id that it assigns.
	ID string `json:"id"`
	// IdempotencyKey is the header by which a POST is known as a repeat.
	IdempotencyKey string `json:"idempotencyKey"`
	// WriteOnly fields are stored and never shown.
	WriteOnly []string `json:"writeOnly"`
	// Accept has a write answered with 202, and carried out only once the collection has been read so often.
	Accept int `json:"accept"`
	// PageSize, if set, cuts a list into pages that Link leads through.
	PageSize int `json:"pageSize"`
}

func (c *collectionRule) prepare() error {
	c.Path, c.ID = strings.TrimSuffix(c.Path, "/"), cmp.Or(c.ID, "id")
	switch {
	case !strings.HasPrefix(c.Path, "/"):
		return errors.New(`a collection needs a path, such as "/users"`)
	case c.Accept < 0 || c.PageSize < 0:
		return errors.New("accept and pageSize cannot be negative")
	}
	return nil
}

// member returns the name that a path has in the collection, which is empty for the collection itself.
func (c *collectionRule) member(path string) (name string, inside bool) {
	rest, inside := strings.CutPrefix(strings.TrimSuffix(path, "/")+"/", c.Path+"/")
	return strings.TrimSuffix(rest, "/"), inside
}

// A restStore is what a server's collections hold. It outlasts their routes, and is guarded by the server's lock.
type restStore struct {
	// resources are by their path.
	resources map[string]map[string]any
	// lastID is by the collection's path, and replies by that and the idempotency key.
	lastID  map[string]int
	replies map[string]reply
	// made has the path of each resource, each time that a request has made one.
	made     []string
	accepted []*acceptedWrite
}

type acceptedWrite struct {
	collection string
	reads      int
	do         func()
}

func newRESTStore() *restStore {
	return &restStore{resources: map[string]map[string]any{}, lastID: map[string]int{}, replies: map[string]reply{}}
}

func jsonReply(status int, body any) reply {
	text, _ := json.Marshal(body) // It came from JSON.
	return reply{Status: status, JSON: text}
}

func errorReply(status int) reply {
	return jsonReply(status, map[string]any{"error": http.StatusText(status)})
}

func (s *restStore) answer(c *collectionRule, request map[string]any) reply {
	method := value.String(request, "method")
	name, _ := c.member(value.String(request, "path"))
	path, body := c.Path+"/"+name, value.Map(request, "json")
	switch method {
	case http.MethodGet:
		defer s.noteRead(c)
	case http.MethodHead:
		method = http.MethodGet
	}
	old := s.resources[path]
	switch {
	case method != http.MethodGet && method != http.MethodDelete && body == nil:
		return errorReply(http.StatusBadRequest)
	case name == "" && method == http.MethodGet:
		return s.list(c, value.Map(request, "query"))
	case name == "" && method == http.MethodPost:
		return s.post(c, body, value.String(request, "headers", strings.ToLower(c.IdempotencyKey)))
	case name == "" || method == http.MethodPost:
		return errorReply(http.StatusMethodNotAllowed)
	case method == http.MethodPut && old == nil:
		return s.write(c, path, body, http.StatusCreated)
	case method == http.MethodPut && value.String(request, "headers", "if-none-match") == "*":
		return errorReply(http.StatusPreconditionFailed)
	case old == nil:
		return errorReply(http.StatusNotFound)
	case method == http.MethodGet:
		return jsonReply(http.StatusOK, c.shown(old))
	case method == http.MethodDelete:
		return s.write(c, path, nil, http.StatusNoContent)
	case method == http.MethodPatch:
		return s.write(c, path, compare.Patched(old, body), http.StatusOK)
	case method != http.MethodPut:
		return errorReply(http.StatusMethodNotAllowed)
	}
	if body = maps.Clone(body); old[c.ID] != nil {
		body[c.ID] = old[c.ID]
	}
	return s.write(c, path, body, http.StatusOK)
}

func (c *collectionRule) shown(resource map[string]any) map[string]any {
	resource = maps.Clone(resource)
	maps.DeleteFunc(resource, func(name string, _ any) bool { return slices.Contains(c.WriteOnly, name) })
	return resource
}

func (s *restStore) post(c *collectionRule, body map[string]any, key string) reply {
	if earlier, repeated := s.replies[c.Path+" "+key]; repeated && key != "" {
		return earlier
	}
	path := ""
	for path == "" || s.resources[path] != nil {
		s.lastID[c.Path]++
		path = c.Path + "/" + strconv.Itoa(s.lastID[c.Path])
	}
	body = maps.Clone(body)
	body[c.ID] = int64(s.lastID[c.Path])
	answer := s.write(c, path, body, http.StatusCreated)
	s.replies[c.Path+" "+key] = answer
	return answer
}

// write stores a resource, or with nil removes it.
func (s *restStore) write(c *collectionRule, path string, resource map[string]any, status int) reply {
	do := func() {
		if resource != nil && s.resources[path] == nil {
			s.made = append(s.made, path)
		}
		s.set(path, resource)
	}
	if c.Accept == 0 {
		do()
	} else {
		s.accepted, status = append(s.accepted, &acceptedWrite{c.Path, c.Accept, do}), http.StatusAccepted
	}
	if resource == nil {
		return reply{Status: status}
	}
	return jsonReply(status, c.shown(resource))
}

func (s *restStore) set(path string, resource map[string]any) {
	if s.resources[path] = resource; resource == nil {
		delete(s.resources, path)
	}
}

func (s *restStore) noteRead(c *collectionRule) {
	s.accepted = slices.DeleteFunc(s.accepted, func(w *acceptedWrite) bool {
		if w.collection != c.Path {
			return false
		}
		if w.reads--; w.reads == 0 {
			w.do()
		}
		return w.reads == 0
	})
}

// under returns the paths of the resources in a collection, in order.
func (s *restStore) under(collection string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.resources)), func(path string) bool {
		return !strings.HasPrefix(path, strings.TrimSuffix(collection, "/")+"/")
	})
}

// list gives the resources whose fields are as in the query.
func (s *restStore) list(c *collectionRule, query map[string]any) reply {
	items, next := []any{}, url.Values{}
	for _, path := range s.under(c.Path) {
		shown, fits := c.shown(s.resources[path]), true
		for name, text := range query {
			fits = fits && (name == "page" || fmt.Sprint(shown[name]) == text)
			next.Set(name, value.String(text))
		}
		if fits {
			items = append(items, shown)
		}
	}
	if c.PageSize == 0 {
		return jsonReply(http.StatusOK, items)
	}
	page, _ := strconv.Atoi(value.String(query, "page")) // Anything else is the first.
	page = min(max(page, 1), len(items)+1)
	items = items[min((page-1)*c.PageSize, len(items)):]
	answer := jsonReply(http.StatusOK, items[:min(c.PageSize, len(items))])
	if next.Set("page", strconv.Itoa(page+1)); len(items) > c.PageSize {
		answer.Headers = map[string]string{"Link": "<" + c.Path + "?" + next.Encode() + `>; rel="next"`}
	}
	return answer
}
