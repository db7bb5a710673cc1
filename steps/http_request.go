package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/web"
)

var httpRequestStep = step.Definition{
	Name:   "http-request",
	Doc:    "Sends an HTTP request, without holding a worker. The reply may hold at most 8 MiB. It obeys `Retry-After`, and in a tick or under `once` it sends an `Idempotency-Key`.",
	Output: "`status`, `headers` (by lower-case name), `body`, and `json`, which is nil unless the body is JSON.",
	New:    func() step.Step { return &httpRequest{} },
}

const defaultEvery = 30 * time.Second

type httpRequest struct {
	URL        string                      `json:"url" oneof:"server" nonempty:"true" syntax:"url" doc:"An http or https URL. Values in it are [escaped](language.md#values-in-a-syntax)."`
	Connection step.Connection[connection] `json:"connection" oneof:"server" doc:"A [connection](connections.md), in place of url, auth, tls and proxy."`
	Path       string                      `json:"path" nonempty:"true" syntax:"url" doc:"What to add to the connection's URL, such as /users."`
	Method     string                      `json:"method" enum:"GET,HEAD,POST,PUT,PATCH,DELETE,OPTIONS" doc:"The default is GET. Any but GET and HEAD needs a tick, once or idempotent."`
	Query      map[string]string           `json:"query" doc:"Parameters to escape and add to the URL."`
	Headers    map[string]string           `json:"headers" doc:"Headers. Like auth, they do not follow a redirect to another host, port or scheme."`
	JSON       any                         `json:"json" doc:"A value to send as JSON."`
	Body       string                      `json:"body" syntax:"body" doc:"Text to send. Values in it are escaped if it is written as JSON, as XML or as a form."`
	Auth       *httpAuth                   `json:"auth" doc:"Credentials, which are masked wherever flowd reports something."`
	TLS        httpTLS                     `json:"tls" doc:"Which servers to trust, and a client certificate."`
	Proxy      secretText                  `json:"proxy" doc:"The http, https or socks5 URL of a proxy, with its login if it has one."`
	Expect     statuses                    `json:"expect" doc:"The status, or a list of those, that count as success. The default is any 2xx."`
	TimeLimit  time.Duration               `json:"timeLimit" doc:"Longest that one request may take, to the end of its reply. The default is the connection's, or 30s."`
	Idempotent bool                        `json:"idempotent" doc:"Sending it again does no harm, so a reconcile may."`
	Until      step.Lazy[bool]             `json:"until" vars:"response" doc:"Ask again until this holds. The response has the fields of the output."`
	Every      time.Duration               `json:"every" doc:"Time between the requests of until. The default is 30s."`
}

type statuses []int

func (s *statuses) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = []byte("[" + string(data) + "]")
	}
	err := json.Unmarshal(data, (*[]int)(s))
	if err != nil || len(*s) == 0 || slices.Min(*s) < 100 || slices.Max(*s) > 599 {
		return errors.New("must be a status, such as 200, or a list of them")
	}
	return nil
}

func (s statuses) admit(status int) bool {
	return slices.Contains(s, status) || len(s) == 0 && status/100 == 2
}

func (s httpRequest) Validate() error {
	if err := cmp.Or(s.validateServer(), s.server().checkHeaders(s.Headers)); err != nil {
		return err
	}
	switch {
	case s.JSON != nil && s.Body != "":
		return errors.New("give json or body, not both")
	case (s.JSON != nil || s.Body != "") && s.Method == "":
		return errors.New("a request with json or body needs a method, such as POST")
	case s.TimeLimit < 0:
		return errors.New("timeLimit must be longer than zero")
	case s.Every < 0:
		return errors.New("every must be longer than zero")
	case s.Every != 0 && !s.Until.Given():
		return errors.New("every goes with until")
	case step.CheckText(s.JSON) != nil:
		return errors.New("json holds bytes that are no UTF-8 text; send them as base64, or as the body")
	}
	return nil
}

func (s httpRequest) validateServer() error {
	switch {
	case s.Connection.Name == "" && s.Path != "":
		return errors.New("path goes with connection; without one, write it in url")
	case s.Connection.Name == "":
		return s.server().validateSettings()
	case s.Auth != nil || s.Proxy != secretText{} || !reflect.ValueOf(s.TLS).IsZero():
		return errors.New("with a connection, give auth, tls and proxy there")
	case s.Path == "":
		return nil
	}
	_, err := parseURL("path", s.target())
	return cmp.Or(checkPath("path", s.Path), err)
}

// server is the connection that the step names, or else one of its own inputs.
func (s httpRequest) server() connection {
	if s.Connection.Name != "" {
		return s.Connection.Settings
	}
	return connection{URL: s.URL, Auth: s.Auth, TLS: s.TLS, Proxy: s.Proxy}
}

func (s httpRequest) target() string { return s.server().at(s.Path) }

func (s httpRequest) method() string { return cmp.Or(s.Method, http.MethodGet) }

func (s httpRequest) changes() bool {
	return s.method() != http.MethodGet && s.method() != http.MethodHead
}

func (s httpRequest) Unrepeatable() string {
	if s.changes() && !s.Idempotent {
		return "an HTTP " + s.Method + " that is not marked idempotent"
	}
	return ""
}

func (s httpRequest) Needs(n *step.Needs) { s.server().Needs(n) }

func (httpRequest) Shape() step.Shape {
	return step.Shape{Keys: []string{"status", "headers", "body", "json"}, OutputVariable: "response"}
}

func (s httpRequest) Run(ctx context.Context, call *step.Call) (any, error) {
	client, err := s.server().open(ctx, call)
	if err != nil {
		return nil, err
	}
	client.unpaced = s.Connection.Name == ""
	request, err := s.request(call, client)
	if err != nil {
		return nil, step.Terminal("", err)
	}
	what := s.describe(call)
	answer, err := step.Outside(ctx, call, step.Work[exchange]{
		Request: client.identify(request), Changes: s.changes(), Label: what, MostKept: web.MostKept,
		Do: func(ctx context.Context) (exchange, error) {
			answer, err := client.send(ctx, request)
			if err != nil {
				err = fmt.Errorf("%s: %w", what, err)
			}
			return answer, err
		},
	})
	if answer.hide(call); err != nil {
		return nil, err
	}
	reply := answer.reply
	pause := reply.RetryAfter(call.Now())
	if body := strings.TrimLeft(reply.Body, "\ufeff \t\r\n"); strings.HasPrefix(body, "{") || strings.HasPrefix(body, "[") {
		if err := affordParsing(call, body); err != nil {
			return nil, err
		}
	}
	response, err := reply.Output()
	if !s.Expect.admit(reply.Status) {
		err = errors.New(reply.Describe())
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", what, err)
		// A reconcile that rested would never learn that the server has changed.
		if call.Key() != "" && !reply.MayPass() {
			return nil, step.Terminal("", err)
		}
		if pause > 0 {
			call.HoldOutside(call.Now().Add(pause))
		}
		return nil, err
	}
	if !s.Until.Given() {
		return response, nil
	}
	if done, err := s.Until.Eval(map[string]any{"response": response}); done || err != nil {
		return response, err
	}
	call.HoldOutside(call.Now().Add(max(pause, cmp.Or(s.Every, defaultEvery))))
	return nil, step.Wait("NotReady", what+": the condition in until does not hold yet")
}

func (s httpRequest) request(call *step.Call, client client) (web.Request, error) {
	target, err := parseURL("url", s.target())
	if err != nil {
		return web.Request{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(s.Query)) {
		escaped := url.QueryEscape(s.Query[name])
		call.Conceal(escaped, s.Query[name])
		target.RawQuery = strings.TrimPrefix(target.RawQuery+"&"+url.QueryEscape(name)+"="+escaped, "&")
	}
	user := target.User
	target.User = nil
	request := client.request(s.method(), target.String())
	request.Body, request.Expect, request.Limit = s.Body, s.Expect, cmp.Or(s.TimeLimit, request.Limit)
	header := request.Header
	if s.JSON != nil {
		if request.Body, err = step.ToJSON(s.JSON); err != nil {
			return web.Request{}, err
		}
		header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), "application/json"))
	}
	if key := call.Key(); key != "" {
		header.Set("Idempotency-Key", key)
	}
	if user != nil {
		header.Set("Authorization", "Basic "+hideLogin(call, user).Credentials)
	}
	for name, text := range s.Headers {
		header.Set(name, strings.TrimSpace(text))
	}
	hideCredentials(call, header)
	return request, nil
}

var userinfoAndQuery = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([^/]*//)(?:[^/?#]*@)?([^?#]*).*`) })

// describe cuts the URL as it was written: escaping it anew would keep a secret in it from being masked.
func (s httpRequest) describe(call *step.Call) string {
	shown := userinfoAndQuery().ReplaceAllString(s.target(), "$1$2")
	call.Conceal(shown, []any{s.server().URL, s.Path})
	return s.method() + " " + shown
}
