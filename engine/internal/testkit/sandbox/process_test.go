//go:build unix

package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// childRole makes the test binary stand in for a flowd that a test can signal.
const childRole = "SANDBOX_TEST_CHILD"

func TestMain(m *testing.M) {
	role := os.Getenv(childRole)
	if role == "" {
		os.Exit(m.Run())
	}
	if err := playFlowd(role); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func playFlowd(role string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if role == "find" {
		platform = "linux/amd64" // As in newMachine.
	}
	binaries, err := Find(ctx, Source{})
	if err != nil || role == "find" {
		return err
	}
	s, err := Start(ctx, binaries, Options{})
	if err != nil {
		return err
	}
	defer s.Stop()
	if role == "command" {
		return s.Run(ctx, []string{"sh", "-c", "echo ready; exec sleep 600"}, nil, os.Stdout, os.Stderr)
	}
	fmt.Println("ready")
	<-ctx.Done()
	return s.Err()
}

// startFlowd starts the stand-in as a terminal's job would be, in a process group of its own.
func startFlowd(t *testing.T, role string, env ...string) (*exec.Cmd, *bufio.Scanner) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), must(os.Executable())(t))
	cmd.Env = append(append(os.Environ(), childRole+"="+role), env...)
	cmd.SysProcAttr = processGroup(0)
	cmd.Stderr = os.Stderr
	stdout := must(cmd.StdoutPipe())(t)
	check(t, cmd.Start())
	return cmd, bufio.NewScanner(stdout)
}

type process struct{ pid, parent, group, name string }

// processes lists all but zombies, which are for init to collect.
func processes(t *testing.T) (all []process) {
	t.Helper()
	out := must(exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=", "-o", "comm=").Output())(t)
	for line := range strings.Lines(string(out)) {
		if f := strings.Fields(line); len(f) >= 5 && !strings.HasPrefix(f[3], "Z") {
			all = append(all, process{pid: f[0], parent: f[1], group: f[2], name: filepath.Base(f[len(f)-1])})
		}
	}
	return all
}

func descendants(all []process, pid string) (found []process) {
	for _, p := range all {
		if p.parent == pid {
			found = append(append(found, p), descendants(all, p.pid)...)
		}
	}
	return found
}

func stillRunning(t *testing.T, watched []process) []process {
	t.Helper()
	return slices.DeleteFunc(processes(t), func(p process) bool {
		return !slices.ContainsFunc(watched, func(w process) bool { return w.pid == p.pid })
	})
}

func TestNothingOutlivesFlowd(t *testing.T) {
	bin := filepath.Dir(realBinaries(t).Etcd)
	for _, test := range []struct {
		name, role string
		signal     syscall.Signal
		wholeGroup bool
		children   int
	}{
		{name: "kill -9", role: "command", signal: syscall.SIGKILL, children: 7},
		{name: "kill -9 of the job", role: "serve", signal: syscall.SIGKILL, wholeGroup: true, children: 5},
		{name: "Ctrl-C", role: "serve", signal: syscall.SIGINT, wholeGroup: true, children: 5},
	} {
		t.Run(test.name, func(t *testing.T) {
			temp := t.TempDir()
			flowd, stdout := startFlowd(t, test.role, "TMPDIR="+temp, "FLOWD_SANDBOX_BIN="+bin)
			if !stdout.Scan() {
				t.Fatalf("flowd ended early: %v", flowd.Wait())
			}
			pid := flowd.Process.Pid
			var children []process
			eventually(t, func() error {
				children = descendants(processes(t), fmt.Sprint(pid))
				return unless(len(children) == test.children, "children are %v, want %d", children, test.children)
			})
			for _, child := range children {
				if test.role == "serve" && child.group == fmt.Sprint(pid) {
					t.Errorf("%s would get the terminal's signals", child.name)
				}
			}
			if test.wholeGroup {
				pid = -pid
			}
			check(t, syscall.Kill(pid, test.signal))
			err := flowd.Wait()

			nothingLeft := func() error {
				left, files := stillRunning(t, children), must(os.ReadDir(temp))(t)
				return unless(len(left)+len(files) == 0, "left behind: %v %v", left, files)
			}
			if test.signal == syscall.SIGKILL {
				eventually(t, nothingLeft)
				return
			}
			check(t, err)
			check(t, nothingLeft())
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error is %v, want one with %q", err, part)
		}
	}
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	deadline := time.After(time.Minute)
	for err := condition(); err != nil; err = condition() {
		select {
		case <-deadline:
			t.Fatal(err)
		case <-time.After(pollInterval):
		}
	}
}
