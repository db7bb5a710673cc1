package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// commandGrace is how long a command has between SIGTERM and SIGKILL.
const commandGrace = 5 * time.Second

// Run runs a user's command with KUBECONFIG set to the sandbox and the sandbox's
// kubectl first on PATH. The command is ended if ctx ends, a component dies or flowd is killed.
func (s *Sandbox) Run(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) error {
	if err := context.Cause(s.lifetime); err != nil {
		return err
	}
	if err := s.binaries.LinkKubectl(s.path("bin")); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.lifetime, cancel)()

	name := argv[0]
	if name == kubectl && s.binaries.Kubectl != "" {
		name = s.binaries.Kubectl // exec searches flowd's PATH, not the command's.
	}
	cmd := exec.CommandContext(ctx, name, argv[1:]...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.Kubeconfig(), "KUBECACHEDIR="+s.path("kubectl-cache"),
		"PATH="+s.path("bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = commandGrace
	if err := cmd.Start(); err != nil {
		return err
	}
	// The command stays in flowd's process group so that it can use the terminal, and
	// so needs a guard of its own. An interactive shell ignores TERM, but not HUP.
	hangUp, err := startGuard(`read -r line || { kill -s TERM "$TARGET"; kill -s HUP "$TARGET"; }`, strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		cancel()
		return errors.Join(err, cmd.Wait())
	}
	defer hangUp.release()

	switch err := cmd.Wait(); {
	case err == nil:
		return nil
	case s.Err() != nil:
		return s.Err()
	default:
		return fmt.Errorf("%s: %w", argv[0], err)
	}
}

// LinkKubectl makes a folder to put on PATH, with a link to kubectl if there is one.
// kubectl's own folder will not do, since the other programs in it could hide the user's.
func (b Binaries) LinkKubectl(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil || b.Kubectl == "" {
		return err
	}
	if err := os.Symlink(b.Kubectl, filepath.Join(dir, kubectl)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
