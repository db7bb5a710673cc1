package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
	"flowd.dev/flowd/engine/internal/testkit/sandboxtest"
)

const fixtures = "../../testscripts/fixtures/"

var configMaps = kube.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, Plural: "configmaps", Namespaced: true}

// A cluster is a sandbox with an audit log, and an administrator's client.
type cluster struct {
	*sandbox.Sandbox
	t      testing.TB
	client *kube.Client
}

func newCluster(t testing.TB) *cluster {
	t.Helper()
	box := sandboxtest.Start(t, sandbox.Options{AuditLog: true})
	client, err := kube.NewClient(box.Config())
	check(t, err)
	return &cluster{box, t, client}
}

// apply takes one object as YAML.
func (c *cluster) apply(text string) error {
	parsed, err := value.FromYAML(text)
	if err != nil {
		return err
	}
	content := parsed.(map[string]any)
	resource, err := c.client.Resolve(c.t.Context(), kube.KindOf(content))
	if err == nil {
		_, err = c.client.Patch(c.t.Context(), kube.Patch{Resource: resource, Key: kube.KeyOf(content), Manager: "test", Body: content, Apply: true})
	}
	return err
}

// installCRD takes a fixture's path, and returns once the kind is served.
func (c *cluster) installCRD(path string) (resource kube.Resource) {
	c.t.Helper()
	text := read(c.t, fixtures+path)
	check(c.t, c.apply(text))
	crd, _ := value.FromYAML(text) // apply has parsed it.
	await(c.t, c.Done(), func() (err error) {
		resource, err = c.client.Resolve(c.t.Context(), kinds.ReadCRD(crd.(map[string]any)).Served()[0])
		return err
	})
	return resource
}

// has is a look for await: whether an object in the default namespace has a string at a path.
func (c *cluster) has(resource kube.Resource, name, want string, path ...string) func() error {
	return func() error {
		live, err := c.client.Get(c.t.Context(), resource, resource.Key("default", name))
		if live == nil {
			return errors.Join(err, fmt.Errorf("%s %s does not exist", resource.Kind, name))
		}
		if have := value.String(live.Content(), path...); have != want {
			return fmt.Errorf("%s has %q at %v, want %q", live.Key, have, path, want)
		}
		return nil
	}
}

// inParallel does n things on as many workers as a workflow has.
func inParallel(t testing.TB, n int, do func(i int) error) {
	t.Helper()
	const workers = 16
	problems := make([]error, workers)
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			for i := worker; i < n && problems[worker] == nil; i += workers {
				problems[worker] = do(i)
			}
		})
	}
	running.Wait()
	check(t, errors.Join(problems...))
}

// A request is a line of the audit log. A watch gets its line when it ends.
type request struct {
	Verb, RequestURI, UserAgent string
	ObjectRef                   struct{ Resource, Subresource string }
	RequestReceivedTimestamp    time.Time
}

func (r request) String() string {
	return strings.TrimSpace(r.Verb + " " + r.ObjectRef.Resource + " " + r.ObjectRef.Subresource)
}

// writes is false for a question about a right, which is sent as a create and stores nothing.
func (r request) writes() bool {
	return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) && r.ObjectRef.Resource != "selfsubjectaccessreviews"
}

func (r request) fieldSelector() string {
	_, query, _ := strings.Cut(r.RequestURI, "?")
	values, _ := url.ParseQuery(query) // The server has accepted it.
	return values.Get("fieldSelector")
}

// isPeriodic is true of the requests whose number goes with time and not with the work: a Lease's, and a file's status.
func (r request) isPeriodic() bool {
	return r.ObjectRef.Resource == "leases" || r.ObjectRef.Resource == "secrets" && strings.Contains(r.RequestURI, url.QueryEscape(workflowstatus.Manager))
}

// requests returns flowd's others, oldest first.
func (c *cluster) requests() (all []request) {
	for line := range strings.Lines(read(c.t, c.AuditLog())) {
		var r request
		if strings.HasSuffix(line, "\n") {
			check(c.t, json.Unmarshal([]byte(line), &r))
		}
		if strings.HasPrefix(r.UserAgent, "flowd/") && !r.isPeriodic() {
			all = append(all, r)
		}
	}
	return all
}

// requestsOf stops flowd, and returns the requests after the first skip once the log has caught up,
// which the end of its watch on the given resource shows.
func (c *cluster) requestsOf(p *process, skip int, watched kube.Resource) (all []request) {
	c.t.Helper()
	p.stop()
	await(c.t, c.Done(), func() error {
		all = c.requests()[skip:]
		if tally(all)["watch "+watched.Plural] == 0 {
			return fmt.Errorf("the audit log has no watch of %s", watched.Plural)
		}
		return nil
	})
	return all
}

func tally(requests []request) map[string]int {
	counts := map[string]int{}
	for _, r := range requests {
		counts[r.String()]++
	}
	return counts
}
