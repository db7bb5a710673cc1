package cli_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/kube"
)

const (
	tookLease  = `took the Lease`
	standingBy = `standing by`
)

// gatedTick calls a service, waits for a ConfigMap, and calls twice more.
const gatedTick = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: gated}
spec:
  params: {url: {}}
  triggers:
    - cron: {every: 100d}
  steps:
    - steps:
        - {uses: http-request, with: {method: POST, url: "${{ params.url }}/before"}}
        - {uses: get-object, with: {apiVersion: v1, kind: ConfigMap, namespace: default, name: gate}}
        - {uses: http-request, with: {method: POST, url: "${{ params.url }}/after"}}
      finally:
        - {uses: http-request, with: {method: POST, url: "${{ params.url }}/finally"}}
`

// signed says in each ConfigMap which replica wrote it.
const signed = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: signed}
spec:
  params: {who: {}}
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget}
  steps:
    - uses: apply-object
      with:
        object: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${{ self.metadata.name }}"}, data: {by: "${{ params.who }}"}}
`

func TestFailover(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, signed)
	t.Run("killed in a tick", func(t *testing.T) {
		t.Parallel()
		t.Logf("work resumed after %s", killLeaderInATick(t, w.cluster))
	})
	t.Run("frozen past its Lease", func(t *testing.T) {
		t.Parallel()
		freezeLeader(t, w)
	})
}

// BenchmarkFailover times from kill -9 of the leader to the end of the tick that it was in.
func BenchmarkFailover(b *testing.B) {
	var slowest time.Duration
	for b.Loop() {
		slowest = max(slowest, killLeaderInATick(b, newCluster(b)))
	}
	b.ReportMetric(0, "ns/op")
	if b.ReportMetric(slowest.Seconds(), "s-to-resume"); slowest > 20*time.Second {
		b.Error("want at most 20 s")
	}
}

func killLeaderInATick(t testing.TB, c *cluster) time.Duration {
	var mu sync.Mutex
	var calls []string
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, r.URL.Path)
	}))
	defer service.Close()
	dir := t.TempDir()
	write(t, dir+"/gated.yaml", gatedTick)
	replica := func() *process {
		return start(t, dir, "run", "gated.yaml", "--param", "url="+service.URL, "--kubeconfig", c.Kubeconfig())
	}
	leader := replica()
	leader.awaitLog(`INF started`, 1)
	standby := replica()
	standby.awaitLog(standingBy, 1)
	if code := start(t, dir, "trigger", "gated", "--kubeconfig", c.Kubeconfig()).exitCode(); code != 0 {
		t.Fatalf("flowd trigger exited with %d", code)
	}
	leader.awaitLog(`INF waiting .*gate`, 1)
	if standby.logged(`INF started`) > 0 {
		t.Fatal("both replicas work")
	}

	killed := time.Now()
	check(t, leader.cmd.Process.Kill())
	check(t, c.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: gate, namespace: default}}`))
	standby.awaitLog(`INF ticked`, 1)
	resumed := time.Since(killed)

	// On SIGTERM the Lease goes at once, so nobody waits for it to run out.
	standby.stop()
	if lease, err := c.client.Get(t.Context(), kube.Leases, kube.Leases.Key("default", "flowd.default.gated-0")); lease != nil || err != nil {
		t.Errorf("the Lease outlives a clean stop: %v", err)
	}
	mu.Lock()
	defer mu.Unlock()
	if want := []string{"/before", "/after", "/finally"}; !slices.Equal(calls, want) {
		t.Errorf("the service got %v, want %v", calls, want)
	}
	return resumed
}

func freezeLeader(t *testing.T, w workload) {
	const widgets = 20
	inParallel(t, widgets, w.addWidget)
	replica := func(who string) *process {
		return start(t, w.dir, "run", "workflow.yaml", "--param", "who="+who, "--kubeconfig", w.Kubeconfig())
	}
	versions := func() map[string]string {
		list, err := w.client.List(t.Context(), configMaps, "default", metav1.ListOptions{LabelSelector: "flowd.dev/workflow=default.signed"})
		check(t, err)
		found := map[string]string{}
		for _, o := range list.Objects {
			found[o.Key.Name] = o.Version
		}
		return found
	}
	frozen := replica("first")
	frozen.awaitLog(`INF created`, widgets)
	second := replica("second")
	second.awaitLog(standingBy, 1)
	check(t, frozen.cmd.Process.Signal(syscall.SIGSTOP))
	second.awaitLog(`INF updated`, widgets)
	before := versions()

	// What it finds on waking is drift in every object.
	check(t, frozen.cmd.Process.Signal(syscall.SIGCONT))
	frozen.awaitLog(`lost the Lease`, 1)
	frozen.awaitLog(standingBy, 1)
	if after := versions(); len(after) != widgets || !maps.Equal(before, after) {
		t.Errorf("the frozen leader wrote again: versions went from %v to %v", before, after)
	}

	second.stop()
	for i := range widgets {
		frozen.await(w.has(configMaps, fmt.Sprint("w", i), "first", "data", "by"))
	}
	if n := frozen.logged(tookLease); n != 2 {
		t.Errorf("it took the Lease %d times, want once at the start and once more now", n)
	}
}
