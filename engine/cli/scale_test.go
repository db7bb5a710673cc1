package cli_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"regexp"
	"runtime"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

const subjects = 2000

const widgetWorkflow = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: widgets}
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget}
  steps:
`

const configure = widgetWorkflow + `
    - uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: "${{ self.metadata.name }}"}
          data: {colour: "${{ self.spec.colour }}"}
    - uses: set-status
      with:
        fields: {phase: Done}
`

const readSecret = widgetWorkflow + `
    - id: secret
      uses: get-object
      with: {apiVersion: v1, kind: Secret, name: "${{ self.metadata.name }}"}
    - uses: set-status
      with:
        fields: {phase: "${{ steps.secret.metadata.labels.phase }}"}
`

// A workload is a cluster with Widgets, and a workflow for them.
type workload struct {
	*cluster
	widgets kube.Resource
	dir     string
}

func newWorkload(t testing.TB, workflow string) workload {
	c, dir := newCluster(t), t.TempDir()
	write(t, dir+"/workflow.yaml", workflow)
	return workload{c, c.installCRD("widgets.yaml"), dir}
}

func (w workload) run(flags ...string) *process {
	return start(w.t, w.dir, append([]string{"run", "workflow.yaml", "--kubeconfig", w.Kubeconfig()}, flags...)...)
}

func (w workload) addWidget(i int) error {
	return w.apply(fmt.Sprintf(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w%d, namespace: default}, spec: {colour: blue}}`, i))
}

func (w workload) setSecret(i int, phase string) error {
	return w.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: w%d, namespace: default, labels: {phase: %s}}}`, i, phase))
}

// watchPhase opens a watch at once, and returns a function that waits for n Widgets to reach the phase.
// Polling thousands of objects would slow the server that is being measured.
func (w workload) watchPhase(phase string, n int) (wait func()) {
	list, err := w.client.List(w.t.Context(), w.widgets, "", metav1.ListOptions{Limit: 1})
	check(w.t, err)
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	w.t.Cleanup(cancel)
	// On a busy machine the server ends a watch that falls behind, so it must be resumed.
	stream, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return w.client.Watch(ctx, w.widgets, "", options)
		},
	})
	check(w.t, err)
	reached, done := map[string]bool{}, make(chan struct{})
	go func() {
		defer close(done)
		defer stream.Stop()
		for event := range stream.ResultChan() {
			if o, ok := event.Object.(*kube.Item); ok && value.String(o.Object.Content(), "status", "phase") == phase {
				reached[o.Object.Key.Name] = true
			}
			if len(reached) == n {
				return
			}
		}
	}()
	return func() {
		w.t.Helper()
		if <-done; len(reached) != n {
			w.t.Fatalf("only %d of %d Widgets are %s", len(reached), n, phase)
		}
	}
}

// checkMemory reads /proc, since the peak in a child's rusage starts from its parent's.
func checkMemory(t *testing.T, p *process) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Log("peak memory is measured only on Linux")
		return
	}
	status := read(t, fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	kib, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(status)[1])
	check(t, err)
	t.Logf("peak RSS: %d MiB", kib>>10)
	if kib>>10 >= 150 {
		t.Error("want under 150 MiB")
	}
}

// checkRequests wants exactly these requests, apart from a few that do not grow with the subjects.
func checkRequests(t *testing.T, requests []request, want map[string]int) {
	t.Helper()
	counts, others := tally(requests), 0
	t.Logf("requests: %v", counts)
	for _, r := range requests {
		if _, counted := want[r.String()]; !counted && r.writes() {
			t.Fatalf("unexpected write: %s", r.RequestURI)
		} else if !counted {
			others++
		}
	}
	for what, n := range want {
		if counts[what] != n {
			t.Errorf("%d times %s, want %d", counts[what], what, n)
		}
	}
	if others > 20 {
		t.Errorf("%d reads, want at most 20", others)
	}
}

func TestScaleCostOfASubject(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, configure)
	inParallel(t, subjects, w.addWidget)

	wait := w.watchPhase("Done", subjects)
	p := w.run()
	wait()
	checkMemory(t, p)
	first := w.requestsOf(p, 0, w.widgets)
	// The state Secret records the triggers, and then the kind that is applied.
	checkRequests(t, first, map[string]int{"patch configmaps": subjects, "patch widgets status": subjects, "patch secrets": 2})

	// Only the verbose log shows that a run which writes nothing has happened.
	p = w.run("--verbose")
	p.awaitLog(`reconciled .*Widget`, subjects)
	checkMemory(t, p)
	checkRequests(t, w.requestsOf(p, len(first), w.widgets), nil)
}

// openWatches counts everyone's watches on the plurals that match, which the audit log shows only once they have ended.
func (w workload) openWatches(plural string) (open int) {
	client, err := rest.HTTPClientFor(w.Config())
	check(w.t, err)
	response, err := client.Get(w.Config().Host + "/metrics")
	check(w.t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	check(w.t, err)
	for _, match := range regexp.MustCompile(`(?m)^apiserver_longrunning_requests\{.*resource="`+plural+`".*verb="WATCH".*\} (\d+)$`).FindAllSubmatch(metrics, -1) {
		n, _ := strconv.Atoi(string(match[1])) // It is all digits.
		open += n
	}
	return open
}

func TestScaleWatchesFitTheReads(t *testing.T) {
	t.Parallel()
	const secrets = 300
	w := newWorkload(t, readSecret)
	inParallel(t, secrets, func(i int) error { return w.setSecret(i, "Read") })

	// Reading one Secret among many brings no other into flowd.
	check(t, w.addWidget(0))
	p := w.run()
	p.await(w.has(w.widgets, "w0", "Read", "status", "phase"))
	asked := map[string]bool{}
	for _, r := range w.requestsOf(p, 0, kube.Secrets) {
		if r.String() == "list secrets" || r.String() == "watch secrets" {
			asked[r.fieldSelector()] = true
		}
	}
	// A first start also looks for its state in other namespaces.
	want := map[string]bool{"metadata.name=w0": true, "metadata.name=flowd.default.widgets": true, "type=flowd.dev/state": true}
	if !maps.Equal(asked, want) {
		t.Errorf("asked for Secrets by %v, want only that one and flowd's state", asked)
	}

	// Reading them all ends on one watch, beside that on the state. The server and its garbage collector have a few of
	// their own.
	inParallel(t, secrets, w.addWidget)
	wait := w.watchPhase("Read", secrets-1)
	p = w.run()
	wait()
	p.await(func() error {
		if open := w.openWatches("secrets"); open == 0 || open > 5 {
			return fmt.Errorf("%d watches on Secrets are open, want 1 to 5", open)
		}
		return nil
	})

	// No subject has lost its wake-up on the way.
	wait = w.watchPhase("Changed", secrets)
	inParallel(t, secrets, func(i int) error { return w.setSecret(i, "Changed") })
	wait()
}
