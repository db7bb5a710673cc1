package model

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/testkit/fault"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
	"flowd.dev/flowd/engine/internal/testkit/sandboxtest"
)

var (
	widgets     = kube.Resource{GroupVersionKind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}, Plural: "widgets", Namespaced: true}
	configMaps  = kube.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, Plural: "configmaps", Namespaced: true}
	deployments = kube.Resource{GroupVersionKind: schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}, Plural: "deployments", Namespaced: true}
)

// A controlPlane is a sandbox that serves Widgets. Nearly all the tests share one.
type controlPlane struct {
	*sandbox.Sandbox
	// user meets no faults.
	user *kube.Client
	crds []objectfile.Document
}

var (
	shared struct {
		sync.Once
		plane controlPlane
		err   error
	}
	scenarios atomic.Int64
)

func TestMain(m *testing.M) {
	defer func() {
		if shared.plane.Sandbox != nil {
			shared.plane.Stop()
		}
	}()
	sandboxtest.Overlap()
	m.Run()
}

func startControlPlane(binaries sandbox.Binaries) (c controlPlane, err error) {
	ctx := context.Background()
	if c.Sandbox, err = sandbox.Start(ctx, binaries, sandbox.Options{Frugal: *soakLength == 0}); err != nil {
		return c, err
	}
	if c.user, err = kube.NewClient(c.Config()); err != nil {
		return c, err
	}
	if c.crds, err = objectfile.Read([]string{"testdata/crd.yaml"}, nil); err != nil {
		return c, err
	}
	if err = c.user.Create(ctx, kube.CRDs, "user", c.crds[0].Content()); err != nil {
		return c, err
	}
	if !eventually(func() bool { _, err = c.user.Resolve(ctx, widgets.GroupVersionKind); return err == nil }) {
		return c, err
	}
	return c, c.RestartControllers()
}

// A scenario is one seed's namespaces, with a flowd of its own.
type scenario struct {
	controlPlane
	t    *testing.T
	name string
	seed uint64
	dice *rand.Rand
	// homes are the namespaces of Widgets and of their children.
	homes  []string
	faults *fault.Injector
	flowd  flowd

	slots      []*slot
	bystanders map[kube.Key]string // to its version
	teardowns  teardowns
	deletes    deletes
	// vault is nil unless that workflow runs.
	vault *vault
	// keys has each Idempotency-Key that the registry got, with the UID that it was for.
	keys sync.Map
	// history has the operations and flowd's log.
	history history
}

func newScenario(t *testing.T, seed uint64) *scenario {
	t.Helper()
	binaries := sandboxtest.Binaries(t)
	if shared.Do(func() { shared.plane, shared.err = startControlPlane(binaries) }); shared.err != nil {
		t.Fatal(shared.err)
	}
	w := shared.plane.newScenario(t, seed)
	t.Cleanup(w.tidy)
	return w
}

// tidy deletes the Widgets and Secrets, which every later flowd would list again and again. Those with a finalizer stay.
func (w *scenario) tidy() {
	w.flowd.stop()
	client := dynamic.NewForConfigOrDie(w.Config())
	for _, home := range w.homes {
		for _, kind := range []kube.Resource{widgets, kube.Secrets} {
			objects := client.Resource(kind.GroupVersion().WithResource(kind.Plural)).Namespace(home)
			w.check(objects.DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		}
	}
}

func (c controlPlane) newScenario(t *testing.T, seed uint64) *scenario {
	t.Helper()
	w := &scenario{
		controlPlane: c, t: t, seed: seed, name: fmt.Sprint("scenario", scenarios.Add(1)),
		dice: newDice(seed), faults: fault.New(seed), bystanders: map[kube.Key]string{},
	}
	w.homes = []string{w.name + "-a", w.name + "-b", w.name + "-c"}
	for _, namespace := range append([]string{w.name}, w.homes...) {
		w.create(kube.Namespaces, kube.Namespaces.Key("", namespace), `{}`)
	}
	for _, home := range w.homes {
		w.create(configMaps, configMaps.Key(home, "settings"), `{data: {colour: none}}`)
	}
	registry := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if uid := path.Base(r.URL.Path); r.Method == http.MethodDelete {
			w.teardowns.done.Store(uid, true)
		} else {
			w.keys.Store(r.Header.Get("Idempotency-Key"), uid)
		}
	}))
	t.Cleanup(registry.Close)
	w.flowd.prepare(w, registry.URL)
	t.Cleanup(w.flowd.stop)
	return w
}

func newDice(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func (w *scenario) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *scenario) parse(text string) map[string]any {
	w.t.Helper()
	parsed, err := value.FromYAML(text)
	w.check(err)
	return parsed.(map[string]any)
}

func identified(resource kube.Resource, key kube.Key, fields map[string]any) map[string]any {
	return value.Merge(fields, map[string]any{
		"apiVersion": resource.GroupVersion().String(), "kind": resource.Kind,
		"metadata": map[string]any{"namespace": key.Namespace, "name": key.Name},
	})
}

func (w *scenario) create(resource kube.Resource, key kube.Key, fields string) {
	w.t.Helper()
	w.check(w.user.Create(w.t.Context(), resource, "user", identified(resource, key, w.parse(fields))))
}

// get returns nil if there is no such object.
func (w *scenario) get(resource kube.Resource, key kube.Key) *kube.Object {
	w.t.Helper()
	found, err := w.user.Get(w.t.Context(), resource, key)
	w.check(err)
	return found
}

// patch returns nil if there is no such object.
func (w *scenario) patch(resource kube.Resource, key kube.Key, fields string) *kube.Object {
	w.t.Helper()
	reply, err := w.user.Patch(w.t.Context(), kube.Patch{Resource: resource, Key: key, Manager: "user", Body: w.parse(fields)})
	if kube.IsGone(err, resource, key) {
		return nil
	}
	w.check(err)
	return reply
}

func (w *scenario) remove(resource kube.Resource, key kube.Key) {
	w.t.Helper()
	if err := w.user.DeleteByName(w.t.Context(), resource, key, metav1.DeletePropagationBackground); !kube.IsGone(err, resource, key) {
		w.check(err)
	}
}

func (w *scenario) list(resource kube.Resource, namespaces ...string) (found []*kube.Object) {
	w.t.Helper()
	for _, namespace := range namespaces {
		list, err := w.user.List(w.t.Context(), resource, namespace, metav1.ListOptions{})
		w.check(err)
		found = append(found, list.Objects...)
	}
	return found
}

// A history keeps its latest lines.
type history struct {
	mu    sync.Mutex
	lines []string
}

func (h *history) Write(line []byte) (int, error) {
	const kept = 2000
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lines = append(h.lines[max(0, len(h.lines)-kept):], string(line))
	return len(line), nil
}

func (h *history) forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lines = nil
}

func (h *history) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.lines, "")
}

func (w *scenario) note(format string, args ...any) {
	fmt.Fprintf(&w.history, "> "+format+"\n", args...)
}
