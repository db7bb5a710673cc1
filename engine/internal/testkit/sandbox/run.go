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
	if err := context.Cause(s.life); err != nil {
		return err
	}
	env, err := s.commandEnv()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	name := argv[0]
	if name == kubectl && s.binaries.Kubectl != "" {
		name = s.binaries.Kubectl // exec searches flowd's PATH, not the command's.
	}
	cmd := exec.CommandContext(ctx, name, argv[1:]...)
	cmd.Env = env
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

func (s *Sandbox) commandEnv() ([]string, error) {
	env := append(os.Environ(), "KUBECONFIG="+s.Kubeconfig(), "KUBECACHEDIR="+s.path("kubectl-cache"))
	if s.binaries.Kubectl == "" {
		return env, nil
	}
	// A folder with kubectl alone, since its neighbours could hide the user's programs.
	bin := s.path("bin")
	if err := os.MkdirAll(bin, 0o700); err != nil {
		return nil, err
	}
	if err := os.Symlink(s.binaries.Kubectl, filepath.Join(bin, kubectl)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return append(env, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH")), nil
}
