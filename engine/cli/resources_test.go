package cli_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/workflowcrd"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// colours copies each Widget's colour, needs a finalizer on it, and gives it a timer.
const colours = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: colours, namespace: default}
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget}
    - cron: {every: 100d}
      steps: [{let: {nothing: 0}}]
  steps:
    - uses: apply-object
      with:
        object: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${{ self.metadata.name }}"}, data: {colour: "${{ self.spec.colour }}"}}
  teardown: [{let: {nothing: 0}}]
`

// newResources gives a cluster in which the Workflows of the default namespace may do anything.
func newResources(t testing.TB) workload {
	w := newWorkload(t, colours)
	for document := range strings.SplitSeq(workflowcrd.Manifests(), "\n---\n") {
		check(t, w.apply(document))
	}
	check(t, w.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: workflows},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: default, name: default}]}`))
	await(t, w.Done(), func() error {
		_, err := w.client.Resolve(t.Context(), kube.Workflows.GroupVersionKind)
		return err
	})
	return w
}

func (w workload) runResources(flags ...string) *process {
	return start(w.t, w.dir, append([]string{"run", "--kubeconfig", w.Kubeconfig(), "--listen", "127.0.0.1:0", "--log-format", "json"}, flags...)...)
}

// A logLine is one of the JSON log's.
type logLine struct{ Msg, Address, Subject string }

func (p *process) lines(message string) (found []logLine) {
	for text := range strings.Lines(read(p.t, p.stderr)) {
		var line logLine
		if strings.HasSuffix(text, "\n") {
			check(p.t, json.Unmarshal([]byte(text), &line))
		}
		if line.Msg == message {
			found = append(found, line)
		}
	}
	return found
}

// serves is a look for await: whether a path of --listen answers 200 with lines that match.
func (p *process) serves(path string, patterns ...string) func() error {
	p.awaitLog(`"msg":"listening".*\n`, 1)
	return func() error {
		reply, err := http.Get("http://" + p.lines("listening")[0].Address + path)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		for _, pattern := range patterns {
			if reply.StatusCode != http.StatusOK || !regexp.MustCompile(`(?m)^`+pattern+`$`).Match(body) {
				return fmt.Errorf("%s answers %s with no %s:\n%s", path, reply.Status, pattern, body)
			}
		}
		return err
	}
}

// reports is a look for await: whether a Workflow's condition has this reason, and so many subjects are ready.
func (w workload) reports(name, reason string, ready int) func() error {
	return func() error {
		live, err := w.client.Get(w.t.Context(), kube.Workflows, kube.Workflows.Key("default", name))
		check(w.t, err)
		if s := workflowstatus.On(live); len(s.Conditions) != 1 || s.Conditions[0].Reason != reason || s.Subjects.Ready != ready {
			return fmt.Errorf("the status is %+v, want %s with %d ready", s, reason, ready)
		}
		return nil
	}
}

func (w workload) paint(p *process, widgets int, colour string) {
	w.t.Helper()
	inParallel(w.t, widgets, func(i int) error {
		return w.apply(fmt.Sprintf(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w%d, namespace: default}, spec: {colour: %s}}`, i, colour))
	})
	for i := range widgets {
		p.await(w.has(configMaps, fmt.Sprint("w", i), colour, "data", "colour"))
	}
}

func TestShards(t *testing.T) {
	t.Parallel()
	const widgets = 60
	w := newResources(t)
	replicas := []*process{w.runResources("--shards", "3"), w.runResources("--shards", "3"), w.runResources("--shards", "3")}
	for _, p := range replicas {
		p.awaitLog(tookLease, 1)
	}
	for _, p := range replicas {
		p.await(p.serves("/metrics", "flowd_shards_held 1"))
	}
	check(t, w.apply(colours))
	survivor := replicas[0]
	w.paint(survivor, widgets, "blue")
	survivor.await(w.reports("colours", "Running", widgets))

	// Each subject is one replica's, and each replica has some.
	workers := map[string]int{}
	for _, p := range replicas {
		for _, line := range p.lines("created") {
			workers[line.Subject]++
		}
		if n := len(p.lines("created")); n == 0 || p.logged(`"level":"ERROR"|"msg":"(updated|repaired)"`) > 0 {
			t.Errorf("a replica made %d objects, or met another's work:\n%s", n, read(t, p.stderr))
		}
	}
	for i := range widgets {
		if n := workers[fmt.Sprint("Widget default/w", i)]; n != 1 {
			t.Errorf("%d replicas worked on w%d", n, i)
		}
	}

	// flowd trigger hears from them all.
	trigger := start(t, w.dir, "trigger", "colours", "--kubeconfig", w.Kubeconfig())
	if code := trigger.exitCode(); code != 0 || read(t, trigger.stdout) != fmt.Sprintf("triggered %d\n", widgets) {
		t.Errorf("flowd trigger exited with %d and said %q", code, read(t, trigger.stdout))
	}

	// One that divides the subjects otherwise, as in an upgrade, takes nothing while these hold anything.
	upgraded := w.runResources("--shards", "2")
	upgraded.awaitLog(standingBy, 1)
	upgraded.await(upgraded.serves("/readyz", "ok"))
	check(t, replicas[2].cmd.Process.Kill())
	w.paint(survivor, widgets, "red")
	if upgraded.logged(tookLease) > 0 {
		t.Error("it took a shard of two while shards of three were held")
	}
	replicas[1].stop()
	survivor.stop()
	second := w.runResources("--shards", "2")
	w.paint(upgraded, widgets, "green")

	// Both let go of their subjects before a deleted Workflow goes.
	for _, p := range []*process{second, upgraded} {
		p.await(p.serves("/metrics", "flowd_shards_held 1"))
	}
	key := kube.Workflows.Key("default", "colours")
	check(t, w.client.DeleteByName(t.Context(), kube.Workflows, key, "Background"))
	upgraded.await(func() error {
		if live, err := w.client.Get(t.Context(), kube.Workflows, key); live != nil || err != nil {
			return fmt.Errorf("the Workflow is still there: %w", err)
		}
		return nil
	})
	check(t, w.client.EachFinalized(t.Context(), w.widgets, "", func(key kube.Key, finalizers []string) { t.Errorf("%s keeps %v", key, finalizers) }))
	for i := range widgets {
		check(t, w.has(configMaps, fmt.Sprint("w", i), "green", "data", "colour")())
	}
}

func TestOneReplicaOfResources(t *testing.T) {
	t.Parallel()
	const widgets = 100
	w := newResources(t)
	check(t, w.apply(colours))
	p := w.runResources()
	p.await(p.serves("/healthz", "ok"))
	p.await(p.serves("/readyz", "ok"))
	w.paint(p, widgets, "blue")
	p.await(w.reports("colours", "Running", widgets))
	if writes := tally(w.requests())["patch workflows status"]; writes > widgets/5 {
		t.Errorf("%d writes of the status for %d subjects", writes, widgets)
	}

	if code := start(t, w.dir, "trigger", "colours", "w0", "--kubeconfig", w.Kubeconfig()).exitCode(); code != 0 {
		t.Fatalf("flowd trigger exited with %d", code)
	}
	const of = `workflow="default/colours"\}`
	p.await(p.serves("/metrics",
		`flowd_runs_total\{kind="reconcile",outcome="finished",`+of+` \d{3,}`,
		`flowd_runs_total\{kind="tick",outcome="finished",`+of+` 1`,
		`flowd_step_duration_seconds_count\{step="apply-object",`+of+` \d{3,}`,
		`flowd_queue_depth\{`+of+` 0`,
		`flowd_writes_total\{verb="patch",`+of+` \d{3,}`,
		`flowd_tick_lateness_seconds_count\{`+of+` 1`,
		`flowd_subjects\{state="ready",`+of+` 100`,
		`flowd_workflow_ready\{`+of+` 1`,
	))
	if p.serves("/metrics", `flowd_.*w0.*`)() == nil {
		t.Error("a metric names a subject")
	}

	// A file of the same name takes over, with its objects and timers, and hands them back.
	file := w.run()
	p.await(w.reports("colours", "RunFromFile", 0))
	file.awaitLog(`INF started`, 1)
	w.paint(file, widgets, "red")
	shown := start(t, w.dir, "status", "colours", "w1", "--kubeconfig", w.Kubeconfig())
	if shown.exitCode(); !regexp.MustCompile(`(?s)colours \(file\).*Widget default/w1: .*owns ConfigMap default/w1\n$`).MatchString(read(t, shown.stdout)) {
		t.Errorf("flowd status says:\n%s%s", read(t, shown.stdout), read(t, shown.stderr))
	}
	file.stop()
	p.await(w.reports("colours", "Running", widgets))
	if n := len(p.lines("updated")); n > 0 {
		t.Errorf("the resource rewrote %d objects", n)
	}

	// A flowd with another state namespace would not see this one's Lease.
	rival := w.runResources("--state-namespace", "kube-system")
	if code := rival.exitCode(); code != 1 || rival.logged(`another flowd runs the Workflow resources.* --state-namespace default`) != 1 {
		t.Errorf("a second flowd exited with %d and said %q", code, read(t, rival.stderr))
	}

	// Another replica may have run a later version while this one stood by, so the state says which is the last good one.
	lease := kube.Leases.Key("default", "flowd.workflows-0")
	check(t, w.apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: default, name: `+lease.Name+`},
  spec: {holderIdentity: another, leaseDurationSeconds: 3600}}`))
	p.awaitLog(standingBy, 1)
	check(t, w.apply(strings.Replace(colours, "100d", "200d", 1)))
	check(t, w.apply(strings.Replace(colours, "apply-object", "aply-object", 1)))
	check(t, w.client.DeleteByName(t.Context(), kube.Leases, lease, "Background"))
	p.awaitLog(`"msg":"invalid".*\n`, 1)
	p.awaitLog(`"msg":"the last good version goes on"`, 1)
}

// BenchmarkResources measures what each further Workflow of one identity costs, from one of them to 201.
func BenchmarkResources(b *testing.B) {
	const more = 200
	if runtime.GOOS != "linux" {
		b.Skip("reads /proc")
	}
	for b.Loop() {
		w := newResources(b)
		p := w.runResources()
		grow := func(from, to int) (mib float64, watches int) {
			for i := from; i < to; i++ {
				check(b, w.apply(fmt.Sprintf(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w%d, namespace: default}, spec: {colour: blue}}`, i)))
				own := fmt.Sprintf(`kind: Widget, where: "${{ self.metadata.name == 'w%d' }}"}`, i)
				check(b, w.apply(strings.NewReplacer("name: colours", fmt.Sprint("name: c", i), "kind: Widget}", own).Replace(colours)))
			}
			for i := from; i < to; i++ {
				p.await(w.reports(fmt.Sprint("c", i), "Running", 1))
			}
			kib, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(read(b, fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)))[1])
			check(b, err)
			return float64(kib) / 1024, w.openWatches(`\w+`)
		}
		mibBefore, watchesBefore := grow(0, 1)
		mib, watches := grow(1, 1+more)
		b.ReportMetric((mib-mibBefore)/more, "MiB/workflow")
		b.ReportMetric(float64(watches-watchesBefore), "more-watches")
		if mib-mibBefore >= more || watches-watchesBefore > 5 {
			b.Error("want under 1 MiB each, and no watch of their own")
		}
		p.stop()
	}
	b.ReportMetric(0, "ns/op")
}
