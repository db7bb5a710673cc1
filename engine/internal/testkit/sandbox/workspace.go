package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
)

// A workspace is a temporary folder and the processes that work in it. Both go
// when it is closed or when flowd dies, even by SIGKILL.
//
// The processes share a group of their own, so a terminal's Ctrl-C reaches only flowd.
type workspace struct {
	dir     string
	killer  *guard // leads the process group, and kills it
	sweeper *guard // removes dir
	running sync.WaitGroup
}

// newWorkspace makes the folder as os.MkdirTemp does.
func newWorkspace(parent, pattern string) (*workspace, error) {
	dir, err := os.MkdirTemp(parent, pattern)
	if err != nil {
		return nil, err
	}
	sweeper, err := startGuard(`read -r line; rm -rf -- "$TARGET"`, dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	killer, err := startGuard(`read -r line; kill -s KILL 0`, "")
	if err != nil {
		sweeper.release()
		return nil, err
	}
	return &workspace{dir: dir, killer: killer, sweeper: sweeper}, nil
}

// start runs cmd in the workspace, and calls exited with the result of waiting for it.
func (w *workspace) start(cmd *exec.Cmd, exited func(error)) error {
	cmd.Dir = w.dir
	cmd.SysProcAttr = processGroup(w.killer.cmd.Process.Pid)
	// Holding the sweeper's pipe keeps it waiting until nothing can write to the folder.
	cmd.ExtraFiles = []*os.File{w.sweeper.pipe}
	if err := cmd.Start(); err != nil {
		return err
	}
	w.running.Go(func() { exited(cmd.Wait()) })
	return nil
}

// close returns once the processes and the folder are gone.
func (w *workspace) close() {
	w.killer.release()
	w.running.Wait()
	w.sweeper.release()
}

// A guard is a shell that reads from a pipe before it acts. The kernel closes
// the pipe however flowd ends, on macOS as on Linux.
type guard struct {
	cmd  *exec.Cmd
	pipe *os.File
}

// startGuard runs script in a new process group, with target in $TARGET.
func startGuard(script, target string) (*guard, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	cmd := exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; `+script)
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH"), "TARGET=" + target}
	cmd.Stdin = r
	cmd.SysProcAttr = processGroup(0)
	if err := cmd.Start(); err != nil {
		w.Close()
		return nil, fmt.Errorf("the sandbox needs a POSIX shell: %w", err)
	}
	return &guard{cmd: cmd, pipe: w}, nil
}

// release lets the guard's read succeed, and waits for it to finish.
func (g *guard) release() {
	fmt.Fprintln(g.pipe)
	g.pipe.Close()
	_ = g.cmd.Wait() // A guard may end by killing itself.
}
