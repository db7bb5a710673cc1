package cli_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"flowd.dev/flowd/engine/internal/testkit/sandboxtest"
)

// A desk is an author's machine: an empty folder outside the checkout, the installed flowd, the sandbox's
// binaries, and no Go.
type desk struct {
	t         testing.TB
	dir, temp string
	env       []string
}

func newDesk(t testing.TB) *desk {
	binaries := sandboxtest.Binaries(t)
	install(t)
	// The sandbox's sockets need a shorter path than t.TempDir gives.
	temp, err := os.MkdirTemp("", "desk-")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(temp)) })
	return &desk{t, t.TempDir(), temp, []string{
		"HOME=" + t.TempDir(), "TMPDIR=" + temp, "PATH=" + binDir, "FLOWD_SANDBOX_BIN=" + filepath.Dir(binaries.APIServer),
	}}
}

func (d *desk) command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(binDir, "flowd"), args...)
	cmd.Dir, cmd.Env = d.dir, d.env
	return cmd
}

// flowd checks the exit code, and returns stdout followed by stderr.
func (d *desk) flowd(code int, args ...string) string {
	d.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := d.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		d.t.Fatalf("flowd %v: %v, want exit code %d\n%s%s", args, err, code, &stdout, &stderr)
	}
	return stdout.String() + stderr.String()
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) read(name string) string { return read(d.t, d.path(name)) }

func (d *desk) write(name, text string) { write(d.t, d.path(name), text) }

// shows checks that each pattern matches some part of a text.
func (d *desk) shows(text string, patterns ...string) {
	d.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			d.t.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
	}
}
