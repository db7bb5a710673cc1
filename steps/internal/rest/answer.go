package rest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/web"
)

// A Client is a connection to the API.
type Client interface {
	Request(method, target string) web.Request
	Send(context.Context, web.Request) (web.Reply, error)
	Now() time.Time
}

// redirects are never followed. They often lead to a page for logging in, whose status says nothing of the resource.
var redirects = []int{301, 302, 303, 307, 308}

// An answer is the reply to a request.
type answer struct {
	web.Reply
	method, url string
	pause       time.Duration
}

// send takes a key only for a create.
func (s Service) send(ctx context.Context, method, target string, body any, key string) (a answer, err error) {
	a.method, a.url = method, target
	request := s.Client.Request(method, target)
	request.Expect = redirects
	request.Header.Set("Accept", cmp.Or(request.Header.Get("Accept"), "application/json"))
	if body != nil {
		request.Header.Set("Content-Type", cmp.Or(request.Header.Get("Content-Type"), "application/json"))
		if request.Body, err = step.ToJSON(body); err != nil {
			return a, &step.Setback{Err: a.errorf("%w", err), NoEffect: true}
		}
	}
	if s.KeyHeader != "" && key != "" {
		request.Header.Set(s.KeyHeader, key)
	}
	if method == http.MethodPut && key != "" {
		// Someone else may have made it since it was read.
		request.Header.Set("If-None-Match", cmp.Or(request.Header.Get("If-None-Match"), "*"))
	}
	if a.Reply, err = s.Client.Send(ctx, request); err != nil {
		return a, a.errorf("%w", err)
	}
	a.pause = a.RetryAfter(s.Client.Now())
	return a, nil
}

// errorf leaves the query out, since escaping may have disguised a secret there.
func (a answer) errorf(format string, args ...any) error {
	shown, _, _ := strings.Cut(a.url, "?")
	return fmt.Errorf("%s %s: %w", a.method, shown, fmt.Errorf(format, args...))
}

// succeeded is false of a web page, with which a proxy that wants a login may answer any request.
func (a answer) succeeded() bool { return a.Status/100 == 2 && !a.isPage() }

func (a answer) isPage() bool {
	const sniffed = 512
	return strings.HasPrefix(http.DetectContentType([]byte(a.Body[:min(len(a.Body), sniffed)])), "text/html")
}

func (a answer) receipt() step.Receipt {
	if a.Status != http.StatusAccepted {
		return step.Receipt{}
	}
	return step.Receipt{Later: true, Pause: a.pause}
}

// failure takes a 5xx to leave it open what happened, as a proxy gives one when it has lost the API's answer.
func (a answer) failure() error {
	text := a.Describe()
	if slices.Contains(redirects, a.Status) {
		text += "; redirects are not followed, so give the final url and path"
	} else if a.Status/100 == 2 {
		text = "the reply is not JSON, but a web page: " + text
	}
	turnedAway := a.Status == http.StatusServiceUnavailable && a.pause > 0 ||
		slices.Contains(redirects, a.Status) && a.Status != http.StatusFound && a.Status != http.StatusSeeOther
	return &step.Setback{Err: a.errorf("%s", text), NoEffect: a.Status/100 == 4 || turnedAway, Pause: a.pause}
}

// json parses the body, and counts the memory that the result takes.
func (a answer) json(ctx context.Context) (any, error) {
	const valueBytes = 150
	if a.TooLarge {
		return nil, a.errorf("the reply is over the limit of %d MiB", web.BodyLimit>>20)
	}
	values := strings.Count(a.Body, ",") + strings.Count(a.Body, "[") + 2*strings.Count(a.Body, "{")
	if err := step.Keep(ctx, values*valueBytes); err != nil {
		return nil, err
	}
	parsed, err := step.FromJSON(strings.TrimPrefix(a.Body, "\ufeff"))
	if err != nil || !utf8.ValidString(a.Body) {
		return nil, a.errorf("the reply is not JSON: %s", a.Describe())
	}
	return parsed, nil
}
