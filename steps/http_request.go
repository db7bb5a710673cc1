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
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/web"
)

var httpRequestStep = step.Definition{
	Name:   "http-request",
	Doc:    "Sends an HTTP request, without holding a worker. The reply may hold at most 8 MiB. It obeys `Retry-After`, and in a tick or under `once` it sends an `Idempotency-Key`.",
	Output: "`status`, `headers` (by lower-case name), `body`, and `json`, which is nil unless the body is JSON.",
	New:    func() step.Step { return &httpRequest{} },
}

const (
	defaultTimeLimit = 30 * time.Second
	defaultEvery     = 30 * time.Second
)

type httpRequest struct {
	URL        string            `json:"url" required:"true" nonempty:"true" syntax:"url" doc:"An http or https URL. Values in it are [escaped](language.md#values-in-a-syntax)."`
	Method     string            `json:"method" enum:"GET,HEAD,POST,PUT,PATCH,DELETE,OPTIONS" doc:"The default is GET. Any but GET and HEAD needs a tick, once or idempotent."`
	Query      map[string]string `json:"query" doc:"Parameters to escape and add to the URL."`
	Headers    map[string]string `json:"headers" doc:"Headers. Like auth, they do not follow a redirect to another host, port or scheme."`
	JSON       any               `json:"json" doc:"A value to send as JSON."`
	Body       string            `json:"body" syntax:"body" doc:"Text to send. Values in it are escaped if it is written as JSON, as XML or as a form."`
	Auth       *httpAuth         `json:"auth" doc:"Credentials, which are masked wherever flowd reports something."`
	TLS        tlsInput          `json:"tls" doc:"Which servers to trust."`
	Expect     statuses          `json:"expect" doc:"The status, or a list of those, that count as success. The default is any 2xx."`
	TimeLimit  time.Duration     `json:"timeLimit" doc:"Longest that one request may take, to the end of its reply. The default is 30s."`
	Idempotent bool              `json:"idempotent" doc:"Sending it again does no harm, so a reconcile may."`
	Until      step.Lazy[bool]   `json:"until" vars:"response" doc:"Ask again until this holds. The response has the fields of the output."`
	Every      time.Duration     `json:"every" doc:"Time between the requests of until. The default is 30s."`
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
	target, err := s.parseURL()
	if err != nil {
		return err
	}
	seen := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return fmt.Errorf("%q cannot be the name of a header", name)
		case !httpguts.ValidHeaderFieldValue(strings.TrimSpace(s.Headers[name])):
			return fmt.Errorf("header %s holds a line break or a control character", name)
		case seen.Get(name) != "":
			return fmt.Errorf("headers %s and %s are the same", seen.Get(name), name)
		}
		seen.Set(name, name)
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
	case s.Auth != nil && seen.Get("Authorization") != "":
		return errors.New("give auth or an Authorization header, not both")
	case s.Auth != nil && s.Auth.Basic != nil && strings.Contains(s.Auth.Basic.Username, ":"):
		return errors.New(`auth.basic.username holds a ":", after which the server would take the rest for the password`)
	case step.CheckText(s.JSON) != nil:
		return errors.New("json holds bytes that are no UTF-8 text; send them as base64, or as the body")
	case s.Auth != nil && s.Auth.OCI != nil && seen.Get("Host") != "":
		return errors.New("auth.oci signs the host in url, so it cannot go with a Host header")
	case s.Auth != nil && s.Auth.OCI != nil:
		return cmp.Or(s.Auth.OCI.Validate(), s.TLS.validate(target))
	}
	return s.TLS.validate(target)
}

// parseURL does not quote a bad URL, which may hold credentials.
func (s httpRequest) parseURL() (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(s.URL))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, errors.New("url must be a valid URL that begins with http:// or https:// and a host")
	}
	if strings.Contains(parsed.RawQuery, " ") {
		return nil, errors.New("url has a space in its query; give such parameters in query, which escapes them")
	}
	return parsed, nil
}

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

func (httpRequest) Needs(*step.Needs) {}

func (httpRequest) Shape() step.Shape {
	return step.Shape{Keys: []string{"status", "headers", "body", "json"}, OutputVariable: "response"}
}

func (s httpRequest) Run(ctx context.Context, call *step.Call) (any, error) {
	request, err := s.request(call)
	if err != nil {
		return nil, step.Terminal("", err)
	}
	what, dial := s.describe(call), call.Dialer()
	answer, err := step.Outside(ctx, call, step.Work[exchange]{
		Request: []any{request, s.Auth}, Changes: s.changes(), MostKept: web.MostKept,
		Do: func(ctx context.Context) (exchange, error) {
			answer, err := s.Auth.send(ctx, request, dial)
			if err != nil {
				err = fmt.Errorf("%s: %w", what, err)
			}
			return answer, err
		},
	})
	for _, credential := range answer.credentials {
		call.Hide(credential)
	}
	if err != nil {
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

func (s httpRequest) request(call *step.Call) (web.Request, error) {
	target, err := s.parseURL()
	if err != nil {
		return web.Request{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(s.Query)) {
		escaped := url.QueryEscape(s.Query[name])
		call.Conceal(escaped, s.Query[name])
		target.RawQuery = strings.TrimPrefix(target.RawQuery+"&"+url.QueryEscape(name)+"="+escaped, "&")
	}
	header, body := http.Header{"User-Agent": {web.UserAgent}}, s.Body
	if s.JSON != nil {
		if body, err = step.ToJSON(s.JSON); err != nil {
			return web.Request{}, err
		}
		header.Set("Content-Type", "application/json")
	}
	if key := call.Key(); key != "" {
		header.Set("Idempotency-Key", key)
	}
	if user := target.User; user != nil {
		password, _ := user.Password()
		httpAuth{Basic: &basicAuth{user.Username(), password}}.authorize(call, header)
		target.User = nil
	}
	for name, text := range s.Headers {
		header.Set(name, strings.TrimSpace(text))
	}
	if s.Auth != nil {
		s.Auth.authorize(call, header)
	}
	hideCredentials(call, header)
	return web.Request{
		Method: s.method(), URL: target.String(), Header: header, Body: body,
		TLS: s.TLS.TLS, Identity: s.TLS.Identity, Expect: s.Expect, Limit: cmp.Or(s.TimeLimit, defaultTimeLimit),
	}, nil
}

var userinfoAndQuery = regexp.MustCompile(`^([^/]*//)(?:[^/?#]*@)?([^?#]*).*`)

// describe cuts the URL as it was written: escaping it anew would keep a secret in it from being masked.
func (s httpRequest) describe(call *step.Call) string {
	shown := userinfoAndQuery.ReplaceAllString(strings.TrimSpace(s.URL), "$1$2")
	call.Conceal(shown, s.URL)
	return s.method() + " " + shown
}
