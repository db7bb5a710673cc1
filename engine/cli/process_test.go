package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/testkit/sandboxtest"
)

// patience only ends a test that would otherwise hang.
const patience = 3 * time.Minute

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "flowd-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir) //nolint:errcheck // It is in the temporary folder.
	sandboxtest.Overlap()
	m.Run()
}

// install builds flowd with the settings of a release. The race detector would multiply its memory.
func install(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("builds the flowd binary")
	}
	check(t, installOnce())
}

var installOnce = sync.OnceValue(func() error {
	cmd := exec.Command("go", "install", "-race=false", "-trimpath", "flowd.dev/flowd/cmd/flowd")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+binDir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go install: %w\n%s", err, out)
	}
	return nil
})

// A process is the installed flowd, running.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr string // paths
	done           chan struct{}
}

// start runs flowd in dir with an empty home and no other environment, so it can find no cluster by itself.
func start(t testing.TB, dir string, args ...string) *process {
	t.Helper()
	return startWith(t, nil, dir, args...)
}

// startWith is start with more environment.
func startWith(t testing.TB, env []string, dir string, args ...string) *process {
	t.Helper()
	install(t)
	home := t.TempDir()
	p := &process{t, exec.Command(filepath.Join(binDir, "flowd"), args...), filepath.Join(home, "out"), filepath.Join(home, "err"), make(chan struct{})}
	stdout, err := os.Create(p.stdout)
	check(t, err)
	defer stdout.Close()
	stderr, err := os.Create(p.stderr)
	check(t, err)
	defer stderr.Close()
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = dir, append([]string{"HOME=" + home, "TMPDIR=" + home}, env...), stdout, stderr
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // exitCode tells.
		close(p.done)
	}()
	t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // It has usually ended.
		<-p.done
		if log := read(t, p.stderr); t.Failed() {
			t.Logf("flowd's stderr ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return p
}

func (p *process) exitCode() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatal("flowd does not exit")
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) stop() {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	if code := p.exitCode(); code != 0 {
		p.t.Fatalf("flowd exited with %d on SIGTERM", code)
	}
}

func (p *process) logged(pattern string) int {
	return len(regexp.MustCompile(pattern).FindAllStringIndex(read(p.t, p.stderr), -1))
}

func (p *process) awaitLog(pattern string, times int) {
	p.t.Helper()
	p.await(func() error {
		if n := p.logged(pattern); n < times {
			return fmt.Errorf("the log has %s %d times, want %d", pattern, n, times)
		}
		return nil
	})
}

func (p *process) await(look func() error) {
	p.t.Helper()
	await(p.t, p.done, look)
}

// await looks until there is no complaint, or the process that could mend it has exited.
func await(t testing.TB, exited <-chan struct{}, look func() error) {
	t.Helper()
	deadline := time.After(patience)
	for err := look(); err != nil; err = look() {
		select {
		case <-exited:
			t.Fatalf("the process has exited, and %v", err)
		case <-deadline:
			t.Fatal(err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func write(t testing.TB, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
}
