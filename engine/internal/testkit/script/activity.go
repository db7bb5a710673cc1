package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/types"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
	"flowd.dev/flowd/internal/lazyregexp"
)

// A request is one that flowd sent, other than a watch.
type request struct {
	verb                                        string
	group, plural, namespace, name, subresource string
	// wrote is true if the server accepted a write, whether or not it changed anything.
	wrote bool
	// bookkeeping is true of a write that no step asked for.
	bookkeeping bool
	// line is the request as HTTP, with the answer's status.
	line string
	// number counts the requests in the order that they were sent.
	number int64
}

// A recorder sees every request of the engine's. It lists them in the order that they were sent, because a watch may
// show a write, and so cause another, before the first one's answer arrives.
type recorder struct {
	sent     atomic.Int64
	mu       sync.Mutex
	requests []request
}

type unrecordedKey struct{}

// unrecorded marks the requests that the script itself has the engine make.
func unrecorded(ctx context.Context) context.Context {
	return context.WithValue(ctx, unrecordedKey{}, true)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// isRecorded leaves out watches with the checks of their rights, and three sorts of request that say nothing about the
// workflow: the script's own, those for schemas, which flowd repeats for as long as a kind has none, and the writes of
// the workflow's status, which a script has flowd send far more often than it otherwise would.
func isRecorded(sent *http.Request) bool {
	query := sent.URL.Query()
	return !query.Has("watch") && !kube.IsWatchReview(sent.Context()) && sent.Context().Value(unrecordedKey{}) == nil &&
		!strings.HasPrefix(sent.URL.Path, kube.SchemaPath) && query.Get("fieldManager") != workflowstatus.Manager
}

func bodyOf(sent *http.Request) string {
	if sent.GetBody == nil {
		return ""
	}
	body, _ := sent.GetBody() // It is in memory, so reading it cannot fail.
	text, _ := io.ReadAll(body)
	return string(text)
}

func (r *recorder) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(sent *http.Request) (*http.Response, error) {
		number := r.sent.Add(1)
		reply, err := next.RoundTrip(sent)
		if err == nil && isRecorded(sent) {
			answered := describeRequest(sent, reply.StatusCode)
			answered.number = number
			r.mu.Lock()
			defer r.mu.Unlock()
			r.requests = append(r.requests, answered)
		}
		return reply, err
	})
}

var resourcePath = lazyregexp.New(`^/(?:api|apis/([^/]+))/[^/]+(?:/namespaces/([^/]+))??/([^/]+)(?:/([^/]+)(?:/(status|scale))?)?$`)

var verbs = map[string]string{"POST": "create", "PATCH": "patch", "PUT": "update", "DELETE": "delete"}

func describeRequest(sent *http.Request, status int) request {
	r := request{
		verb:        verbs[sent.Method],
		wrote:       kube.IsWrite(sent) && status < http.StatusMultipleChoices,
		bookkeeping: kube.IsBookkeeping(sent.Context()),
		line:        fmt.Sprintf("%s %s: %d", sent.Method, sent.URL.RequestURI(), status),
	}
	if sent.Header.Get("Content-Type") == string(types.ApplyPatchType) {
		r.verb = "apply"
	}
	if parts := resourcePath.FindStringSubmatch(sent.URL.Path); parts != nil {
		r.group, r.namespace, r.plural, r.name, r.subresource = parts[1], parts[2], parts[3], parts[4], parts[5]
	}
	return r
}

func (r *recorder) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = nil
}

func (r *recorder) all() []request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(slices.Values(r.requests), func(a, b request) int { return cmp.Compare(a.number, b.number) })
}

// last lists the latest requests, for an error message.
func (r *recorder) last() string {
	const shown = 20
	all := r.all()
	var lines []string
	for _, request := range all[max(0, len(all)-shown):] {
		lines = append(lines, request.line)
	}
	return indented(lines)
}

func indented(lines []string) string { return "\t" + strings.Join(lines, "\n\t") }

// A logBuffer holds all that flowd has logged in a script.
type logBuffer struct {
	mu    sync.Mutex
	text  strings.Builder
	shown int
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// showNew copies what has been logged since the last call to the script's own log.
func (l *logBuffer) showNew(ts *testscript.TestScript) {
	if all := l.String(); len(all) > l.shown {
		ts.Logf("%s", all[l.shown:])
		l.shown = len(all)
	}
}

// activity has the commands that look at what flowd has sent and logged.
type activity struct {
	objects
	requests *recorder
	log      *logBuffer
	running  bool
}

// writes gives each as in "apply ConfigMap shop/a" or "patch Deployment shop/web status".
func (c activity) writes(withBookkeeping bool) []string {
	var lines []string
	for _, r := range c.requests.all() {
		if !r.wrote || r.bookkeeping && !withBookkeeping {
			continue
		}
		kind := r.plural
		if resource, err := c.findKind(r.plural + "." + r.group); err == nil {
			kind = resource.Kind
		}
		name := strings.Trim(r.namespace+"/"+r.name, "/")
		lines = append(lines, strings.TrimSpace(strings.Join([]string{r.verb, kind, name, r.subresource}, " ")))
	}
	return lines
}

func (c activity) expectWrites() error {
	writes := c.writes(false)
	matches := func(write, pattern string) bool {
		return c.regexp("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(write)
	}
	switch {
	case len(writes) == 0:
		return errors.New("flowd has written nothing since the last action")
	case !slices.EqualFunc(writes, c.args, matches):
		return errors.New("flowd's writes since the last action were:\n" + indented(writes))
	}
	return nil
}

func (c activity) expectNoWrites() error {
	if !c.running {
		return errNotRunning
	}
	if writes := c.writes(true); len(writes) > 0 {
		return errors.New("flowd has written since the last action:\n" + indented(writes))
	}
	return nil
}

func (c activity) expectNoRequests() error {
	if !c.running {
		return errNotRunning
	}
	if len(c.requests.all()) > 0 {
		return errors.New("flowd has sent requests since the last action:\n" + c.requests.last())
	}
	return nil
}

func (c activity) expectLog() error {
	pattern := c.regexp(c.args[0])
	return c.eventually(func() error {
		if !pattern.MatchString(c.log.String()) {
			return fmt.Errorf("no line of flowd's log matches %s", c.args[0])
		}
		return nil
	})
}
