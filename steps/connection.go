package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/login"
	"flowd.dev/flowd/steps/internal/web"
)

const defaultTimeLimit = 30 * time.Second

// A connection is an entry of spec.connections. It names Secrets and holds none of their values, so it may be stored.
type connection struct {
	URL       string                `json:"url" required:"true" nonempty:"true" syntax:"url" doc:"An http or https URL, to which each step adds its path."`
	Auth      *httpAuth             `json:"auth,omitempty" doc:"Credentials, which are masked wherever flowd reports something."`
	Headers   map[string]secretText `json:"headers,omitempty" doc:"Headers for every request, such as an API key."`
	TLS       httpTLS               `json:"tls,omitzero" doc:"Which servers to trust, and a client certificate."`
	Proxy     secretText            `json:"proxy,omitzero" doc:"The http, https or socks5 URL of a proxy, with its login if it has one."`
	TimeLimit time.Duration         `json:"timeLimit,omitempty" doc:"Longest that one request may take, to the end of its reply. The default is 30s."`
}

func (c connection) Validate() error {
	if err := checkServerURL("url", c.URL); err != nil {
		return err
	}
	if server, _ := parseURL("url", c.URL); server.RawQuery != "" || server.Fragment != "" {
		return errors.New("url cannot have a query or a fragment, since a path is added to it")
	}
	return c.validateSettings()
}

// validateSettings is for a URL that may also be that of one request.
func (c connection) validateSettings() error {
	server, err := parseURL("url", c.URL)
	if err != nil {
		return err
	}
	texts := make(map[string]string, len(c.Headers))
	for name, header := range c.Headers {
		texts[name] = header.Text
	}
	if c.TimeLimit < 0 {
		return errors.New("timeLimit must be longer than zero")
	}
	return cmp.Or(c.checkHeaders(texts), c.Auth.validate(), c.TLS.validate(server), web.CheckProxy(c.Proxy.Text))
}

// checkHeaders is for the connection's own, or those that a request adds.
func (c connection) checkHeaders(headers map[string]string) error {
	seen := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch err := checkHeaderValue(name, headers[name]); {
		case !httpguts.ValidHeaderFieldName(name):
			return fmt.Errorf("%q cannot be the name of a header", name)
		case err != nil:
			return err
		case seen.Get(name) != "":
			return fmt.Errorf("headers %s and %s are the same", seen.Get(name), name)
		}
		seen.Set(name, name)
	}
	switch {
	case c.Auth != nil && seen.Get("Authorization") != "":
		return errors.New("give auth or an Authorization header, not both")
	case c.Auth != nil && c.Auth.OCI != nil && seen.Get("Host") != "":
		return errors.New("auth.oci signs the host in url, so it cannot go with a Host header")
	}
	return nil
}

func checkHeaderValue(name, text string) error {
	if !httpguts.ValidHeaderFieldValue(strings.TrimSpace(text)) {
		return step.Terminal("", fmt.Errorf("header %s holds a line break or a control character", name))
	}
	return nil
}

// parseURL does not quote a bad URL, which may hold credentials.
func parseURL(input, text string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, fmt.Errorf("%s must be a valid URL that begins with http:// or https:// and a host", input)
	}
	if strings.Contains(parsed.RawQuery, " ") {
		return nil, fmt.Errorf("%s has a space in its query; give such parameters in query, which escapes them", input)
	}
	return parsed, nil
}

// checkServerURL is for one that may be shown and stored.
func checkServerURL(input, text string) error {
	parsed, err := parseURL(input, text)
	if err == nil && parsed.User != nil {
		return fmt.Errorf("%s cannot hold a login; give that under auth", input)
	}
	return err
}

// dotSegment matches what a server may take for "." or "..".
var dotSegment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(/|\\|%2f|%5c)(\.|%2e){1,2}($|/|\\|;|%2f|%5c)`) })

// checkPath refuses a path that could lead out of a connection's URL.
func checkPath(input, path string) error {
	path = strings.TrimSpace(path)
	segments, _, _ := strings.Cut(path, "?")
	switch _, err := url.ParseRequestURI(path); {
	case !strings.HasPrefix(path, "/"):
		return fmt.Errorf(`%s must begin with "/", since it is added to the connection's url`, input)
	case err != nil || strings.Contains(path, "#"):
		return fmt.Errorf(`%s is not a valid path of a URL; write "%%" as %%25 and "#" as %%23`, input)
	case dotSegment().MatchString(segments):
		return fmt.Errorf(`%s holds "." or "..", which would name another resource`, input)
	}
	return nil
}

// at returns the URL of a path that has passed checkPath, or with none the connection's own.
func (c connection) at(path string) string {
	if path = strings.TrimSpace(path); path == "" {
		return strings.TrimSpace(c.URL)
	}
	return strings.TrimRight(strings.TrimSpace(c.URL), "/") + path
}

func (c connection) Needs(n *step.Needs) {
	c.Auth.needs(n)
	needSecret(n, c.TLS.Namespace, c.TLS.Secret)
	needSecret(n, c.Proxy.Namespace, c.Proxy.Secret)
	for _, header := range c.Headers {
		needSecret(n, header.Namespace, header.Secret)
	}
}

// open reads the Secrets. The connection must be valid.
func (c connection) open(ctx context.Context, call *step.Call) (client, error) {
	server, err := parseURL("url", c.URL)
	if err != nil {
		return client{}, step.Terminal("", err)
	}
	opened := client{settings: c, server: server, outside: login.Outside{Dial: call.Dialer(), Cache: call.Cache()}}
	opened.like = web.Request{Header: http.Header{"User-Agent": {web.UserAgent}}, Limit: cmp.Or(c.TimeLimit, defaultTimeLimit)}
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		text, err := c.Headers[name].read(ctx, call, "")
		if err = cmp.Or(err, checkHeaderValue(name, text)); err != nil {
			return client{}, err
		}
		opened.like.Header.Set(name, strings.TrimSpace(text))
	}
	hideCredentials(call, opened.like.Header)
	trust, err := c.TLS.open(ctx, call, server)
	if err != nil {
		return client{}, err
	}
	opened.like.TLS, opened.like.Identity, opened.like.Certificate = trust.TLS, trust.Identity, trust.client()
	if opened.like.Proxy, err = c.openProxy(ctx, call); err != nil {
		return client{}, err
	}
	opened.login, err = c.Auth.open(ctx, call)
	return opened, err
}

func (c connection) openProxy(ctx context.Context, call *step.Call) (string, error) {
	text, err := c.Proxy.read(ctx, call, "url")
	if text = strings.TrimSpace(text); err != nil || text == "" {
		return "", err
	}
	if err := web.CheckProxy(text); err != nil {
		return "", step.Terminal("", err)
	}
	if proxy, _ := url.Parse(text); proxy.User != nil {
		hideLogin(call, proxy.User)
	}
	return text, nil
}
