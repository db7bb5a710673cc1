package rest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/web"
)

// An api has a reply for each "METHOD PATH", and gives a proxy's 404 for any other.
type api map[string]web.Reply

func (api) Now() time.Time { return time.Time{} }

func (api) Request(method, target string) web.Request {
	return web.Request{Method: method, URL: target, Header: http.Header{}}
}

func (a api) Send(_ context.Context, request web.Request) (web.Reply, error) {
	reply, known := a[request.Method+" "+strings.TrimPrefix(request.URL, "http://api")]
	if !known {
		return web.Reply{Status: http.StatusNotFound, Body: "404 page not found"}, nil
	}
	reply.Status = cmp.Or(reply.Status, http.StatusOK)
	return reply, nil
}

func check(t *testing.T, name, got string, err error, want string) {
	t.Helper()
	if err != nil {
		got = "error: " + err.Error()
	}
	if pattern, isError := strings.CutPrefix(want, "error: "); got != want && (!isError || err == nil || !strings.Contains(got, pattern)) {
		t.Errorf("%s: got %q, want %q", name, got, want)
	}
}

func describe(found *step.Found) string {
	if found == nil {
		return "absent"
	}
	return "found" + found.ID
}

var (
	inJSON    = web.Reply{Header: http.Header{"Content-Type": {"application/json"}}, Body: "{}"}
	loginPage = web.Reply{Header: http.Header{"Content-Type": {"text/html"}}, Body: "<!DOCTYPE html><title>Log in</title>"}
)

func TestOnlyTheAPISaysThatAResourceIsGone(t *testing.T) {
	const one, all = "GET /users/a", "GET /users"
	for name, test := range map[string]struct {
		api  api
		gone []int
		want string
	}{
		"beside a list":   {api: api{all: {Body: "[]"}}, want: "absent"},
		"beside a 405":    {api: api{"HEAD /users": {Status: 405}}, want: "absent"},
		"with its parent": {api: api{"HEAD /": inJSON}, want: "absent"},
		"under a site":    {api: api{"HEAD /": loginPage, "GET /": loginPage}, want: "error: may come from a proxy"},
		"under a 403":     {api: api{"HEAD /": {Status: 403}}, want: "error: may come from a proxy"},
		"beside a page":   {api: api{"HEAD /users": loginPage}, want: "error: may come from a proxy"},
		"beside a 302":    {api: api{"HEAD /users": {Status: 302}}, want: "error: may come from a proxy"},
		"beside a slash":  {api: api{"HEAD /users": {Status: 308}, "HEAD /users/": inJSON}, want: "absent"},
		"410":             {api: api{one: {Status: 410}}, want: "absent"},
		"404 everywhere":  {api: api{one: {Status: 404, Body: `{"message": "no route"}`}}, want: "error: may come from a proxy"},
		"beside a 502":    {api: api{all: {Status: 502}}, want: "error: 502"},
		"by gone":         {gone: []int{404}, want: "absent"},
		"not in gone":     {api: api{one: {Status: 404, Body: "{}"}}, gone: []int{403}, want: "error: 404"},
		"forbidden":       {api: api{one: {Status: 403}}, want: "error: 403"},
		"redirect":        {api: api{one: {Status: 302}}, want: "error: redirects are not followed"},
		"empty":           {api: api{one: {}}, want: "error: not JSON"},
		"a list":          {api: api{one: {Body: "[]"}}, want: "error: not one resource"},
	} {
		found, err := Service{Resource{URL: "http://api/users/a", Gone: test.gone}, test.api, "http://api"}.Find(t.Context(), "")
		check(t, name, describe(found), err, test.want)
	}
}

// A flapping API is missed by its gateway for one request.
type flapping struct {
	api
	missed bool
}

func (f *flapping) Send(ctx context.Context, request web.Request) (web.Reply, error) {
	if !f.missed {
		f.missed = true
		return api{}.Send(ctx, request)
	}
	return f.api.Send(ctx, request)
}

func TestA404FromAGatewayThatIsBackAtOnce(t *testing.T) {
	replies := api{"GET /users/a": inJSON, "HEAD /users": inJSON}
	found, err := Service{Resource{URL: "http://api/users/a"}, &flapping{api: replies}, "http://api"}.Find(t.Context(), "")
	check(t, "read", describe(found), err, "found")
}

func TestAWriteSucceedsOnlyByTheAPIsWord(t *testing.T) {
	service := func(replies api) Service {
		replies["HEAD /users"] = inJSON
		return Service{Resource{URL: "http://api/users/a", UpdateMethod: "PUT"}, replies, "http://api"}
	}
	for name, test := range map[string]struct {
		api  api
		want string
	}{
		"deleted":             {api{"DELETE /users/a": {Body: "OK"}}, ""},
		"gone already":        {api{}, ""},
		"no route for DELETE": {api{"GET /users/a": inJSON}, "error: a read still shows"},
		"a login page":        {api{"DELETE /users/a": loginPage}, "error: a web page"},
	} {
		_, err := service(test.api).Delete(t.Context(), "")
		check(t, name, "", err, test.want)
	}
	behindLogin := service(api{"PUT /users/a": loginPage})
	_, err := behindLogin.Update(t.Context(), "", map[string]any{})
	check(t, "update", "", err, "error: a web page")
	_, err = behindLogin.Create(t.Context(), map[string]any{}, "")
	check(t, "create", "", err, "error: a web page")
}

func TestALookUpIsSureOrFails(t *testing.T) {
	const other, ours = `{"id": 1, "name": "b"}`, `{"id": 7, "name": "a"}`
	for name, test := range map[string]struct {
		list web.Reply
		want string
	}{
		"query ignored":  {web.Reply{Body: "[" + other + "," + ours + "]"}, "found/users/7"},
		"wrapped":        {web.Reply{Body: `{"total": 1, "users": [` + ours + "]}"}, "found/users/7"},
		"none":           {web.Reply{Body: `{"next": null, "has_more": false, "count": 1, "users": [` + other + "]}"}, "absent"},
		"null":           {web.Reply{Body: "null"}, "absent"},
		"by Link":        {web.Reply{Body: "[]", Header: http.Header{"Link": {`</x>; rel="prev", </users?page=2>; rel="next"`}}}, "found/users/7"},
		"by next":        {web.Reply{Body: `{"next": "http://api/users?page=2", "results": []}`}, "found/users/7"},
		"endless":        {web.Reply{Body: `{"next": "/users?name=a", "results": []}`}, "error: the list goes on"},
		"by a cursor":    {web.Reply{Body: `{"meta": {"next_cursor": "x"}, "users": []}`}, "error: the list goes on"},
		"short of total": {web.Reply{Body: `{"totalCount": 2, "users": [` + other + "]}"}, "error: the list goes on"},
		"two":            {web.Reply{Body: "[" + ours + `, {"id": 8, "name": "a"}]`}, "error: 2 resources fit"},
		"two lists":      {web.Reply{Body: `{"a": [], "b": []}`}, "error: name its field in envelope"},
		"field unshown":  {web.Reply{Body: `{"errors": [{"code": 1}]}`}, "error: no item of the list has the field name"},
		"a climbing id":  {web.Reply{Body: `[{"id": "..", "name": "a"}]`}, "error: has no id"},
		"404":            {web.Reply{Status: 404, Body: "{}"}, "error: 404"},
	} {
		replies := api{"GET /users?name=a": test.list, "GET /users?page=2": {Body: "[" + ours + "]"}, "GET /users/7": {Body: ours}}
		resource := Resource{URL: "http://api/users", Assigned: true, IDField: "id", Match: map[string]string{"name": "a"}}
		found, err := Service{resource, replies, "http://api"}.Find(t.Context(), "")
		check(t, name, describe(found), err, test.want)
	}
}

func TestCreate(t *testing.T) {
	for name, test := range map[string]struct {
		reply    web.Reply
		want     string
		noEffect bool
	}{
		"in the body":     {reply: web.Reply{Body: `{"data": {"id": "a/b c"}}`}, want: "/users/a%2Fb%20c/"},
		"a large number":  {reply: web.Reply{Body: `{"data": {"id": 9007199254740993}}`}, want: "/users/9007199254740993/"},
		"in Location":     {reply: web.Reply{Status: 201, Header: http.Header{"Location": {"https://other/v1/users/7/"}}}, want: "/users/7/"},
		"a job's address": {reply: web.Reply{Status: 202, Header: http.Header{"Location": {"/jobs/7"}}}, want: "error: set idField"},
		"conflict":        {reply: web.Reply{Status: 409}, want: "error: 409", noEffect: true},
		"busy":            {reply: web.Reply{Status: 503, Header: http.Header{"Retry-After": {"5"}}}, want: "error: 503", noEffect: true},
		"unavailable":     {reply: web.Reply{Status: 503}, want: "error: 503"},
		"see other":       {reply: web.Reply{Status: 303}, want: "error: 303"},
	} {
		resource := Resource{URL: "http://api/users/", Assigned: true, IDField: "id", Envelope: "data"}
		receipt, err := Service{resource, api{"POST /users/": test.reply}, "http://api"}.Create(t.Context(), map[string]any{}, "")
		check(t, name, receipt.ID, err, test.want)
		if setback, ok := errors.AsType[*step.Setback](err); (ok && setback.NoEffect) != test.noEffect {
			t.Errorf("%s: NoEffect is not %t", name, test.noEffect)
		}
	}
}
