//go:build unix

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Stand-ins for the tools. Each of their binaries prints the way that it came by.
const (
	workingConda = `
case "$*" in *"--override-channels --channel conda-forge kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3."?.*) ;; *) exit 2 ;; esac
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin"
for name in etcd kube-apiserver kube-controller-manager kubectl kubelet; do
	printf '#!/bin/sh\necho conda\n' > "$2/bin/$name"
done
chmod +x "$2"/bin/*`
	unrunnableConda = workingConda + `; echo 'exit 127' > "$2/bin/etcd"`
	hangingConda    = workingConda + `; sleep 600 & echo > "$CALLS.hanging"; wait`
	workingGo       = `
grep -q 'k8s.io/kubernetes v` + buildVersion + `' go.mod && test -s go.sum || exit 2
[ "$1" = build ] || exit 0
for name in server kube-apiserver kube-controller-manager kubectl; do
	printf '#!/bin/sh\necho go\n' > "bin/$name"
done
chmod +x bin/*`
	failingTool = `echo "no network for ${0##*/}" >&2; exit 1`
)

func writeScript(t *testing.T, dir, name, body string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755))
	return path
}

// machine is an empty cache and a PATH that holds only stand-in tools.
type machine struct{ cache, path, callLog string }

func newMachine(t *testing.T, tools map[string]string) machine {
	t.Helper()
	m := machine{cache: filepath.Join(t.TempDir(), "a cache"), path: t.TempDir(), callLog: filepath.Join(t.TempDir(), "calls")}
	for name, body := range tools {
		m.install(t, name, body)
	}
	host := platform
	t.Cleanup(func() { platform = host })
	platform = "linux/amd64"
	t.Setenv("PATH", m.path)
	t.Setenv("CALLS", m.callLog)
	t.Setenv("FLOWD_CACHE", m.cache)
	t.Setenv("FLOWD_SANDBOX_BIN", "")
	return m
}

func (m machine) install(t *testing.T, name, body string) {
	t.Helper()
	writeScript(t, m.path, name, `PATH=/usr/bin:/bin; echo "${0##*/} $1" >> "$CALLS"`+"\n"+body)
}

func (m machine) calls() string {
	text, _ := os.ReadFile(m.callLog)
	return strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", ", ")
}

func names(t *testing.T, dir string) (names []string) {
	t.Helper()
	for _, entry := range must(os.ReadDir(dir))(t) {
		names = append(names, entry.Name())
	}
	return names
}

func TestFindChoosesAWay(t *testing.T) {
	for _, test := range []struct {
		name                 string
		tools                map[string]string
		way, calls, progress string
	}{
		{"micromamba first", map[string]string{"micromamba": workingConda, "conda": workingConda, "go": workingGo}, "conda", "micromamba create", "from conda-forge"},
		{"mamba", map[string]string{"mamba": workingConda}, "conda", "mamba create", "with mamba"},
		{"conda", map[string]string{"conda": workingConda}, "conda", "conda create", "with conda"},
		{"only go", map[string]string{"go": workingGo}, "go", "go list, go build", "from source"},
		{"conda fails", map[string]string{"conda": failingTool, "go": workingGo}, "go", "conda create, go list, go build", "no network for conda"},
		{"conda's binary cannot run", map[string]string{"conda": unrunnableConda, "go": workingGo}, "go", "conda create, go list, go build", "etcd"},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := newMachine(t, test.tools)
			var progress strings.Builder
			b := must(Find(t.Context(), Source{Progress: &progress}))(t)
			for _, path := range []string{b.Etcd, b.APIServer, b.ControllerManager, b.Kubectl} {
				if way := string(must(exec.Command(path).Output())(t)); way != test.way+"\n" {
					t.Errorf("%s came by %q, want %s", path, way, test.way)
				}
			}
			if !strings.Contains(progress.String(), test.progress) {
				t.Errorf("progress lacks %q:\n%s", test.progress, &progress)
			}
			if cached := must(Find(t.Context(), Source{}))(t); cached != b || m.calls() != test.calls {
				t.Errorf("a second Find gave %v after the calls %q, want %v after %q", cached, m.calls(), b, test.calls)
			}
			if top, kept := names(t, m.cache), names(t, filepath.Dir(b.Etcd)); len(top) != 2 || len(kept) != 4 {
				t.Errorf("the cache holds %v and %v, want only the lock and four binaries", top, kept)
			}
		})
	}
}

func TestFindAsksCondaOnlyForWhatItHas(t *testing.T) {
	const built = "go list, go build"
	for on, want := range map[string]string{
		"linux/amd64": "conda create", "darwin/arm64": "conda create", "darwin/amd64": built, "linux/arm64": built,
	} {
		t.Run(on, func(t *testing.T) {
			m := newMachine(t, map[string]string{"conda": workingConda, "go": workingGo})
			platform = on
			if must(Find(t.Context(), Source{}))(t); m.calls() != want {
				t.Errorf("calls are %q, want %q", m.calls(), want)
			}
		})
	}
	newMachine(t, map[string]string{"conda": workingConda})
	platform = "linux/arm64"
	_, err := Find(t.Context(), Source{})
	wantError(t, err, "for linux/arm64: put go on PATH")
}

func TestFindExplainsFailure(t *testing.T) {
	m := newMachine(t, nil)
	_, err := Find(t.Context(), Source{})
	wantError(t, err, "micromamba, mamba, conda or go", "FLOWD_SANDBOX_BIN")

	m.install(t, "mamba", failingTool)
	m.install(t, "go", failingTool)
	_, err = Find(t.Context(), Source{})
	wantError(t, err, "no network for mamba", "no network for go")
}

func TestFindInNamedFolder(t *testing.T) {
	m := newMachine(t, map[string]string{"micromamba": workingConda})
	whole, partial := t.TempDir(), t.TempDir()
	want := Binaries{
		Etcd:              writeScript(t, whole, etcd, ""),
		APIServer:         writeScript(t, whole, apiServer, ""),
		ControllerManager: writeScript(t, whole, controllerManager, ""),
	}
	check(t, os.Chmod(writeScript(t, partial, etcd, ""), 0o644))
	t.Setenv("FLOWD_SANDBOX_BIN", partial)

	_, err := Find(t.Context(), Source{})
	wantError(t, err, partial, "etcd: permission denied", apiServer, controllerManager)
	t.Chdir(whole)
	if got := must(Find(t.Context(), Source{Dir: "."}))(t); got != want {
		t.Errorf("found %v, want %v", got, want)
	}
	if m.calls() != "" {
		t.Errorf("a named folder fell through to %s", m.calls())
	}
}

func TestFindMendsTheCache(t *testing.T) {
	newMachine(t, map[string]string{"micromamba": workingConda})
	b := must(Find(t.Context(), Source{}))(t)
	check(t, os.Remove(b.Kubectl))
	must(Find(t.Context(), Source{}))(t)
	must(os.Stat(b.Kubectl))(t)
}

func TestFindFromSeveralProcessesDownloadsOnce(t *testing.T) {
	m := newMachine(t, map[string]string{"micromamba": workingConda})
	var all []*exec.Cmd
	for range 6 {
		flowd, _ := startFlowd(t, "find")
		all = append(all, flowd)
	}
	for _, flowd := range all {
		check(t, flowd.Wait())
	}
	if m.calls() != "micromamba create" {
		t.Errorf("calls are %q, want one download", m.calls())
	}
}

func TestFindInterrupted(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			m := newMachine(t, map[string]string{"micromamba": hangingConda, "go": workingGo})
			flowd, _ := startFlowd(t, "find")
			eventually(t, func() error {
				_, err := os.Stat(m.callLog + ".hanging")
				return err
			})
			children := descendants(processes(t), fmt.Sprint(flowd.Process.Pid))

			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			if _, err := Find(ctx, Source{}); !errors.Is(err, context.Canceled) {
				t.Errorf("waiting for the lock gave %v, want it cancelled", err)
			}

			check(t, flowd.Process.Signal(signal))
			if flowd.Wait() == nil {
				t.Error("an interrupted Find succeeded")
			}
			eventually(t, func() error {
				left, files := stillRunning(t, children), names(t, m.cache)
				return unless(len(left) == 0 && slices.Equal(files, []string{"lock"}), "left behind: %v %v", left, files)
			})
			m.install(t, "micromamba", workingConda)
			must(Find(t.Context(), Source{}))(t)
			if want := "micromamba create, micromamba create"; m.calls() != want {
				t.Errorf("calls are %q, want %q", m.calls(), want)
			}
		})
	}
}
