package workflows_test

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"flowd.dev/flowd/internal/need"
)

var (
	waiting   = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Message: `"state":{"terminated":{"exitCode":0,`}}
	running   = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	succeeded = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	failed    = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}
)

func statuses(states ...corev1.ContainerState) (all []corev1.ContainerStatus) {
	for _, state := range states {
		all = append(all, corev1.ContainerStatus{Name: "work", State: state})
	}
	return all
}

// A script must go on polling through every reply but the last, and stop there.
func TestCountdoneWaitsForContainersToEnd(t *testing.T) {
	pod := func(containers []corev1.ContainerStatus) corev1.Pod {
		return corev1.Pod{Status: corev1.PodStatus{
			InitContainerStatuses: statuses(succeeded, succeeded), ContainerStatuses: containers, EphemeralContainerStatuses: statuses(succeeded),
		}}
	}
	restartedAfter := func(last corev1.ContainerState) []corev1.ContainerStatus {
		return append(statuses(failed), corev1.ContainerStatus{Name: "again", State: running, LastTerminationState: last})
	}
	for name, last := range map[string]corev1.Pod{"ended": pod(statuses(succeeded, running, failed)), "restarted": pod(restartedAfter(succeeded))} {
		t.Run(name, func(t *testing.T) {
			inEachImage(t, func(t *testing.T, path string) {
				api := serve(t, httptest.NewTLSServer,
					pod(nil), pod(statuses(waiting, waiting, running)), http.StatusInternalServerError,
					pod(statuses(succeeded, running, running)), pod(restartedAfter(failed)), last)
				mustRun(t, append(api.account(t), "POD_NAME=fio-0", path), "countdone.sh", "2")
				api.expect(t, slices.Repeat([]string{"GET /api/v1/namespaces/bench/pods/fio-0?pretty=false Bearer secret"}, 6))
			})
		})
	}
}

func TestReadyWaitsForTheWorkloadAndThenItsGroup(t *testing.T) {
	pod := func(sync corev1.ContainerState, states ...corev1.ContainerState) corev1.Pod {
		return corev1.Pod{Spec: corev1.PodSpec{InitContainers: []corev1.Container{{Name: "work"}}}, Status: corev1.PodStatus{
			InitContainerStatuses: append(statuses(states...), corev1.ContainerStatus{Name: "sync-container", State: sync}),
			ContainerStatuses:     statuses(succeeded, waiting),
		}}
	}
	done := pod(running, succeeded)
	unscheduled := corev1.Pod{Spec: done.Spec}
	workload := []any{list(), list(pod(succeeded, succeeded), pod(waiting, running)), list(done, pod(waiting, failed)), list(done, done)}
	group := []any{list(done, unscheduled), http.StatusForbidden, list(done, pod(waiting, succeeded, running)), list(done, corev1.Pod{}, done)}
	inEachImage(t, func(t *testing.T, path string) {
		alone := serve(t, httptest.NewTLSServer, workload...)
		mustRun(t, append(alone.account(t), path), "ready.sh", "workloadname%3Dw", "2")
		alone.expect(t, polls("workloadname%3Dw", 4))

		grouped := serve(t, httptest.NewTLSServer, slices.Concat(workload, group)...)
		mustRun(t, append(grouped.account(t), path), "ready.sh", "workloadname%3Dw", "2", "syncgroup%3Dg")
		grouped.expect(t, slices.Concat(polls("workloadname%3Dw", 4), polls("syncgroup%3Dg", 4)))
	})
}

func TestReadyPassesOverNativeSidecars(t *testing.T) {
	// The Pod has the init containers a and b, of which one is a sidecar.
	pod := func(sidecar int, a, b corev1.ContainerState) corev1.Pod {
		spec := corev1.PodSpec{
			InitContainers: []corev1.Container{{Name: "a", Image: "i", Env: []corev1.EnvVar{{Name: "b"}}}, {Name: "b", Image: "i"}},
			Containers:     []corev1.Container{{Name: "main", Image: "i"}},
			RestartPolicy:  corev1.RestartPolicyAlways,
		}
		spec.InitContainers[sidecar].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		return corev1.Pod{Spec: spec, Status: corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{Name: "a", State: a}, {Name: "b", State: b}}}}
	}
	done := pod(0, running, succeeded)
	inEachImage(t, func(t *testing.T, path string) {
		api := serve(t, httptest.NewTLSServer,
			list(pod(0, succeeded, running)), list(done),
			list(done, pod(1, running, waiting)), list(pod(1, succeeded, running), pod(0, running, running)), list(done, pod(1, succeeded, running)))
		mustRun(t, append(api.account(t), path), "ready.sh", "workloadname%3Dw", "1", "syncgroup%3Dg")
		api.expect(t, slices.Concat(polls("workloadname%3Dw", 2), polls("syncgroup%3Dg", 3)))
	})
}

func list(pods ...corev1.Pod) corev1.PodList { return corev1.PodList{Items: pods} }

func polls(selector string, count int) []string {
	return slices.Repeat([]string{"GET /api/v1/namespaces/bench/pods?pretty=false&labelSelector=" + selector + " Bearer secret"}, count)
}

func TestHTTPOutputSendsTheBytesOrPrintsThem(t *testing.T) {
	const result = "line one\r\n@two\x00\n"
	file, path := filepath.Join(t.TempDir(), "the result"), []string{tools(t, "", "curl")}
	write(t, file, result)
	post := []string{"POST /ex1?a=[1] " + result}

	recovering := serve(t, httptest.NewServer, http.StatusServiceUnavailable, http.StatusOK)
	if output := mustRun(t, path, "http-output.sh", file, recovering.URL+"/ex1?a=[1]"); strings.Contains(output, result) {
		t.Errorf("printed what it sent: %q", output)
	}
	recovering.expect(t, slices.Repeat(post, 2))

	dead := serve(t, httptest.NewServer, http.StatusServiceUnavailable)
	if output := mustRun(t, path, "http-output.sh", file, dead.URL+"/ex1?a=[1]"); !strings.HasSuffix(output, result) {
		t.Errorf("the result is lost: %q", output)
	}
	if output, err := run(t, path, "http-output.sh", file+".missing", dead.URL); err == nil || !strings.Contains(output, "cannot read") {
		t.Errorf("a missing file gives %v: %q", err, output)
	}
	dead.expect(t, slices.Repeat(post, 3))
}

func TestScriptsNameAMissingClient(t *testing.T) {
	env := append(serve(t, httptest.NewTLSServer, http.StatusOK).account(t), "POD_NAME=fio-0", tools(t, ""))
	for _, script := range []string{"countdone.sh", "ready.sh"} {
		if output, err := run(t, env, script, "1", "1"); err == nil || !strings.Contains(output, "curl") {
			t.Errorf("%s gives %v: %q", script, err, output)
		}
	}
}

type standIn struct {
	*httptest.Server
	mu       sync.Mutex
	requests []string
}

// serve gives each reply in turn, a status or a value to send as JSON, and then repeats the last.
func serve(t *testing.T, start func(http.Handler) *httptest.Server, replies ...any) *standIn {
	s := &standIn{}
	s.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		reply := replies[min(len(s.requests), len(replies)-1)]
		s.requests = append(s.requests, r.Method+" "+r.RequestURI+" "+r.Header.Get("Authorization")+string(body))
		if status, ok := reply.(int); ok {
			w.WriteHeader(status)
		} else {
			_ = json.NewEncoder(w).Encode(reply) // The requests show a client that hung up.
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *standIn) expect(t *testing.T, want []string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.requests, want) {
		t.Errorf("requests:\n%q\nwant:\n%q", s.requests, want)
	}
}

// account returns the environment of a Pod that has the server for its API.
func (s *standIn) account(t *testing.T) []string {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "namespace"), "bench")
	write(t, filepath.Join(dir, "token"), "secret")
	write(t, filepath.Join(dir, "ca.crt"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	host, port, _ := net.SplitHostPort(s.Listener.Addr().String())
	return []string{"POD_WATCHER_DIR=" + dir, "KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port}
}

// inEachImage runs a test with this machine's tools, and with BusyBox's, as in an image built on Alpine.
func inEachImage(t *testing.T, test func(t *testing.T, path string)) {
	t.Run("system", func(t *testing.T) { test(t, tools(t, "", "curl")) })
	t.Run("busybox", func(t *testing.T) { test(t, tools(t, "busybox", "curl")) })
}

// tools returns a PATH with these clients and what any image has, and nothing else. The latter come from suite, if it is given.
func tools(t *testing.T, suite string, clients ...string) string {
	dir := t.TempDir()
	link := func(name, program string) {
		if err := os.Symlink(need.Program(t, program), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range clients {
		link(name, name)
	}
	for _, name := range []string{"awk", "cat", "sh", "sleep"} {
		link(name, cmp.Or(suite, name))
	}
	return "PATH=" + dir
}

func write(t *testing.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, env []string, script string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// env finds the shell on the script's own PATH.
	command := exec.CommandContext(ctx, "env", append([]string{"sh", filepath.Join("cnsbench", "scripts", script)}, args...)...)
	command.Env = slices.Concat(env, []string{"POLL_SECONDS=0"})
	output, err := command.CombinedOutput()
	return string(output), err
}

func mustRun(t *testing.T, env []string, script string, args ...string) string {
	t.Helper()
	output, err := run(t, env, script, args...)
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}
