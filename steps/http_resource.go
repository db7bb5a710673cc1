package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/rest"
)

var httpResourceStep = step.Definition{
	Name:   "http-resource",
	Doc:    "Makes a resource of a REST API exist as given, [owned by the subject](outside.md).",
	Output: "`id`, if the API assigns one, and `resource`, as the API shows it. It is nil while after keeps it from being made.",
	New: func() step.Step {
		return &httpResource{Kind: "HTTPResource", Create: http.MethodPut, Update: http.MethodPut}
	},
	NewThing: func() step.Thing { return &restThing{} },
}

type httpResource struct {
	Connection     step.Connection[connection] `json:"connection" required:"true" doc:"The API's [connection](connections.md)."`
	Path           string                      `json:"path" required:"true" nonempty:"true" syntax:"url" doc:"What to add to the connection's URL: the resource's path, or with create: POST its collection's."`
	Desired        map[string]any              `json:"desired" required:"true" doc:"The fields to send, as JSON."`
	Create         string                      `json:"create" enum:"PUT,POST" doc:"With POST the API assigns an id, and the resource is then at path/ID."`
	Update         string                      `json:"update" enum:"PUT,PATCH" doc:"How a change is sent. Either sends all of desired."`
	Match          map[string]any              `json:"match" doc:"With POST, fields that tell it from all others in the collection. They are sent with desired, and it is looked up by them."`
	Search         string                      `json:"search" nonempty:"true" syntax:"url" doc:"With match, the path and query that list the candidates. The default is path, with match as its query."`
	IdempotencyKey string                      `json:"idempotencyKey" nonempty:"true" doc:"With POST, the header by which the API knows a repeat, such as Idempotency-Key. Give it only if the API does."`
	Name           string                      `json:"name" doc:"With POST and no match, what tells it from the subject's others in the collection. It is not sent."`
	IDField        string                      `json:"idField" nonempty:"true" doc:"With POST, the field that holds the id. The default is id."`
	Envelope       string                      `json:"envelope" nonempty:"true" doc:"The field in which replies wrap a resource or a list, such as data."`
	WriteOnly      []string                    `json:"writeOnly" doc:"Paths of fields that are never compared, for those that the API shows differently at each read."`
	Derived        []string                    `json:"derived" doc:"Paths of fields that the API computes from desired, such as a password's hash. A change to one is drift."`
	Gone           statuses                    `json:"gone" doc:"The status, or a list of those, that always means that there is no such resource. The default is 410, or a 404 that [comes from the API](outside.md#errors)."`
	Every          time.Duration               `json:"every" doc:"Time between the reads that look for drift. The default is 5m."`
	Keep           bool                        `json:"keep" doc:"Never delete it, and give it up when the subject goes."`
	Adopt          step.Lazy[bool]             `json:"adopt" vars:"resource" doc:"Take over one that exists and is no subject's: true, or a condition on the live one."`
	Kind           string                      `json:"kind" nonempty:"true" doc:"What messages call it, and the [brake](deletes.md#the-brake) counts it as."`
}

var kindName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`) })

func (s httpResource) Validate() error {
	if err := cmp.Or(checkPath("path", s.Path), s.validateCreate()); err != nil {
		return err
	}
	for _, path := range slices.Concat(s.WriteOnly, s.Derived) {
		if err := step.CheckPath(path); err != nil {
			return fmt.Errorf("writeOnly or derived: %w", err)
		}
	}
	segments, _, _ := strings.Cut(strings.TrimSpace(s.Path), "?")
	switch {
	case strings.Contains(segments, "//") || segments == "/" && s.Create == http.MethodPut:
		return errors.New("path has an empty part, so it may name a whole collection")
	case !kindName().MatchString(s.Kind):
		return fmt.Errorf("kind is %q, and must be a CamelCase word, such as Database", s.Kind)
	case s.Every < 0 || s.Every > 0 && s.Every < time.Second:
		return errors.New("every must be at least 1s")
	case slices.ContainsFunc(s.Gone, func(status int) bool { return status/100 != 4 || rest.SaysNothing(status) }):
		return errors.New("gone takes only 4xx statuses, and not 401, 407, 408 or 429, since an error must not pass for an absent resource")
	case step.CheckText(s.content()) != nil:
		return errors.New("desired or match holds bytes that are no UTF-8 text; send them as base64")
	}
	return nil
}

func (s httpResource) validateCreate() error {
	switch {
	case s.Create != http.MethodPost && (s.Match != nil || s.Search+s.IdempotencyKey+s.Name+s.IDField != ""):
		return errors.New("match, search, idempotencyKey, name and idField go with create: POST")
	case s.Match != nil && len(s.Match) == 0:
		return errors.New("match has no field, so it would fit every resource")
	case s.Match != nil && s.Name != "":
		return errors.New("give match or name, not both")
	case s.Match == nil && s.Search != "":
		return errors.New("search goes with match")
	case s.IdempotencyKey != "" && !httpguts.ValidHeaderFieldName(s.IdempotencyKey):
		return fmt.Errorf("idempotencyKey is %q, and must be the name of a header, such as Idempotency-Key", s.IdempotencyKey)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Match)) {
		if _, twice := s.Desired[name]; twice {
			return fmt.Errorf("%s is in both match and desired; match is sent too, so leave it out of desired", name)
		}
		if rest.Text(s.Match[name]) == "" {
			return fmt.Errorf("match.%s must be a number, a boolean or a string that is not empty", name)
		}
	}
	if s.Search != "" {
		return checkPath("search", s.Search)
	}
	return nil
}

func (s httpResource) Needs(n *step.Needs) {
	s.Connection.Settings.Needs(n)
	n.Own(step.OwnOptions{Keep: s.Keep})
}

func (httpResource) Shape() step.Shape {
	return step.Shape{Owns: []string{"connection", "path", "create", "match", "name"}, Keys: []string{"id", "resource"}}
}

func (s httpResource) content() map[string]any {
	content := map[string]any{}
	maps.Copy(content, s.Desired)
	maps.Copy(content, s.Match)
	return content
}

func (s httpResource) Run(ctx context.Context, call *step.Call) (any, error) {
	server := s.Connection.Settings
	thing := restThing{Connection: s.Connection, Kind: s.Kind, Name: s.Name, Resource: rest.Resource{
		URL: server.at(s.Path), Assigned: s.Create == http.MethodPost, UpdateMethod: s.Update, Match: map[string]string{},
		KeyHeader: s.IdempotencyKey, IDField: cmp.Or(s.IDField, "id"), Envelope: s.Envelope, Gone: s.Gone,
	}}
	for name, v := range s.Match {
		thing.Match[name] = rest.Text(v)
	}
	if s.Search != "" {
		thing.SearchURL = server.at(s.Search)
	}
	found, err := call.Own(ctx, thing, step.OwnOptions{
		Desired: s.content(), WriteOnly: s.WriteOnly, Derived: s.Derived, Keep: s.Keep, Every: s.Every,
		Adopt: func(live any) (bool, error) { return s.Adopt.Eval(map[string]any{"resource": live}) },
	})
	if found == nil || err != nil {
		return nil, err
	}
	if !thing.Fits(found.Value) {
		return nil, step.Retry("", fmt.Errorf("%s: the API shows the fields of match otherwise, so a look-up would miss it; "+
			"write them as the API does", thing.Identity().Name))
	}
	return map[string]any{"id": thing.IDOf(found), "resource": found.Value}, nil
}

// A restThing is what is stored of a resource.
type restThing struct {
	rest.Resource
	Connection step.Connection[connection] `json:"connection"`
	Kind       string                      `json:"kind"`
	Name       string                      `json:"name,omitempty"`
}

func (t restThing) Identity() step.Identity {
	origin, path := t.Split()
	var which string
	if t.Name != "" {
		which += " for " + t.Name
	}
	for _, field := range slices.Sorted(maps.Keys(t.Match)) {
		which += " with " + field + "=" + t.Match[field]
	}
	return step.Identity{
		Kind: t.Kind, Service: origin, Name: path + which, Stem: t.LastPart() + which,
		Assigned: t.Assigned, Searchable: len(t.Match) > 0, Keyed: t.KeyHeader != "",
	}
}

// Connect prefers the connection as it is now, whose credentials may have moved. One that has become another server's
// must not have its credentials sent to this one.
func (t restThing) Connect(ctx context.Context, call *step.Call) (step.Service, error) {
	server := t.Connection.Settings
	// An entry that cannot be computed, as when the subject is gone, is no reason not to try the stored one.
	if current, found, err := step.CurrentConnection[connection](call, t.Connection.Name); found && err == nil &&
		current.Settings.at("/") == server.at("/") {
		server = current.Settings
	}
	opened, err := server.open(ctx, call)
	return rest.Service{Resource: t.Resource, Client: restClient{opened}, Base: server.at("")}, err
}
