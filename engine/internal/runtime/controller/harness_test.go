package controller_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
	"flowd.dev/flowd/engine/internal/tools/overlay"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps"
)

// These tests run the whole controller in virtual time, on the in-memory cluster of flowd render. They are about
// when runs happen. What a run does to a cluster is tested by the scripts, on a real API server.

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: default}}
`

var (
	widgets    = kube.Resource{GroupVersionKind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}, Plural: "widgets", Namespaced: true}
	configMaps = kube.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, Plural: "configmaps", Namespaced: true}
)

// A harness is one controller, with at most one workflow.
type harness struct {
	t       *testing.T
	began   time.Time
	cluster *overlay.Cluster
	pool    *capacity.Pool
	engine  *controller.Controller
	running *controller.Running

	mu sync.Mutex
	// notes holds, by text, the times at which the step `note` ran.
	notes map[string][]time.Duration
	log   strings.Builder
	// refuse, if set, may answer a request with an HTTP status in place of the cluster.
	refuse func(*http.Request) (status int)
}

func inVirtualTime(t *testing.T, name string, test func(*harness)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			h := &harness{t: t, began: time.Now(), pool: capacity.NewPool(100<<20, 2), notes: map[string][]time.Duration{}}
			documents, err := objectfile.Parse("objects", widgetCRD)
			h.check(err)
			h.cluster, _, err = overlay.Offline(overlay.Files{Objects: documents}, h.began)
			h.check(err)
			client, err := kube.NewClient(&rest.Config{Host: "http://memory.invalid", Transport: h})
			h.check(err)
			h.engine = controller.New(controller.Options{
				Client: client, StateNamespace: "default", Clock: controller.SystemClock{}, Log: slog.New(slog.NewTextHandler(h, nil)),
				Pool: h.pool,
				Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no network") },
			})
			defer h.engine.Stop()
			test(h)
		})
	})
}

func (h *harness) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) Write(line []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.Write(line)
}

func (h *harness) RoundTrip(request *http.Request) (*http.Response, error) {
	h.mu.Lock()
	refuse := h.refuse
	h.mu.Unlock()
	if refuse != nil {
		if status := refuse(request); status != 0 {
			return &http.Response{StatusCode: status, Body: http.NoBody, Request: request}, nil
		}
	}
	return h.cluster.Wrap(nil).RoundTrip(request)
}

func (h *harness) setRefusal(refuse func(*http.Request) int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refuse = refuse
}

// start runs a workflow with this spec, in place of any earlier one.
func (h *harness) start(spec string) {
	h.t.Helper()
	h.assign(spec, controller.Assignment{})
}

func (h *harness) assign(spec string, a controller.Assignment) {
	h.t.Helper()
	h.stop()
	text := "apiVersion: flowd.dev/v1alpha1\nkind: Workflow\nmetadata: {name: w}\nspec:" + strings.ReplaceAll(spec, "\t", "  ")
	from, err := source.Open("builtin:w", fstest.MapFS{"w/workflow.yaml": {Data: []byte(text)}})
	h.check(err)
	programs, err := compile.Load(from, compile.Options{Steps: h.steps(), Namespace: "default"})
	h.check(err)
	a.Program = programs[0]
	h.running, err = h.engine.Start(a)
	h.check(err)
	synctest.Wait()
}

func (h *harness) stop() {
	if h.running != nil {
		<-h.running.Stop()
		h.running = nil
	}
}

// advance moves the virtual clock, and lets all that follows come to rest.
func (h *harness) advance(by time.Duration) {
	<-time.After(by)
	synctest.Wait()
}

// put creates or changes an object, as a user would. The cache shows it at once, as a watch would soon.
func (h *harness) put(resource kube.Resource, name, fields string) {
	h.t.Helper()
	parsed, err := value.FromYAML(fields)
	h.check(err)
	patch := kube.Patch{Resource: resource, Key: resource.Key("default", name), Manager: "user", Body: parsed.(map[string]any)}
	if h.get(resource, name) == nil {
		patch.Apply, patch.Body = true, value.Merge(patch.Body, map[string]any{
			"apiVersion": resource.GroupVersion().String(), "kind": resource.Kind,
			"metadata": map[string]any{"name": name, "namespace": "default"},
		})
	}
	_, err = h.engine.Cache().Patch(h.t.Context(), patch)
	h.check(err)
	synctest.Wait()
}

func (h *harness) delete(resource kube.Resource, name string) {
	h.t.Helper()
	h.check(h.engine.Cache().Delete(h.t.Context(), resource, h.get(resource, name)))
	synctest.Wait()
}

func (h *harness) get(resource kube.Resource, name string) *kube.Object {
	o, _ := h.cluster.Find(resource.GroupVersionKind, "default", name)
	return o
}

func (h *harness) times(note string) []time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.notes[note])
}

// expectRuns checks at which times since the beginning a note was made. Runs at the same time count as one, as an own
// write or a watch that loads may repeat a run.
func (h *harness) expectRuns(note string, want ...time.Duration) {
	h.t.Helper()
	if got := slices.Compact(h.times(note)); !slices.Equal(got, want) {
		h.t.Errorf("%q ran at %v, want %v; the log is:\n%s", note, got, want, &h.log)
	}
}

func (h *harness) expectLogged(text string, want int) {
	h.t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if got := strings.Count(h.log.String(), text); got != want {
		h.t.Errorf("the log has %q %d times, want %d:\n%s", text, got, want, &h.log)
	}
}

func (h *harness) expectExists(resource kube.Resource, name string, want bool) {
	h.t.Helper()
	if exists := h.get(resource, name) != nil; exists != want {
		h.t.Errorf("%s %s exists: %t; the log is:\n%s", resource.Kind, name, exists, &h.log)
	}
}

func (h *harness) report() workflowstatus.Report {
	report, _ := h.running.Report()
	return report
}

func (h *harness) note(text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notes[text] = append(h.notes[text], time.Since(h.began))
}

func (h *harness) steps() []step.Definition {
	return append(steps.Builtin(),
		step.Definition{Name: "note", New: func() step.Step { return &note{h: h} }},
		step.Definition{Name: "slow", New: func() step.Step { return &slow{h: h} }})
}

// note records when it runs, and then ends as it is told to.
type note struct {
	h    *harness
	Text string `json:"text"`
	Then string `json:"then,omitempty"`
}

func (n note) Run(context.Context, *step.Call) (any, error) {
	switch n.h.note(n.Text); n.Then {
	case "retry":
		return nil, errors.New("not now")
	case "fail":
		return nil, step.Terminal("Broken", errors.New("never"))
	case "wait":
		return nil, step.Wait("Later", "a change")
	case "panic":
		panic("a bug")
	}
	return nil, nil
}

// slow stands for a service that takes a minute, and answers with the time at which it was asked.
type slow struct {
	h       *harness
	Changes bool   `json:"changes,omitempty"`
	Body    string `json:"body,omitempty"`
}

func (s slow) Run(ctx context.Context, call *step.Call) (any, error) {
	return step.Outside(ctx, call, step.Work[any]{Request: s.Body, Changes: s.Changes, Do: func(ctx context.Context) (any, error) {
		asked := time.Since(s.h.began)
		s.h.note("call")
		select {
		case <-time.After(time.Minute):
		case <-ctx.Done():
		}
		return asked.String(), nil
	}})
}
