package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const progressInterval = 5 * time.Second

// install calls fill to put the binaries in a workspace's bin folder, and renames that to dir.
// So the cache never holds half a set.
func install(ctx context.Context, dir string, fill func(*workspace) error) (Binaries, error) {
	w, err := newWorkspace(filepath.Dir(dir), "partial-")
	if err != nil {
		return Binaries{}, err
	}
	defer w.close()
	bin := filepath.Join(w.dir, "bin")
	if err := os.Mkdir(bin, 0o755); err != nil {
		return Binaries{}, err
	}
	if err := fill(w); err != nil {
		return Binaries{}, err
	}
	// A binary that cannot run on this machine would otherwise stay in the cache for good.
	for _, name := range []string{etcd, apiServer, controllerManager, kubectl} {
		cmd := exec.Command(filepath.Join(bin, name), "--help")
		cmd.Env = componentEnv(w.dir)
		if err := runTool(ctx, w, cmd, func(string) {}); err != nil {
			return Binaries{}, err
		}
	}
	if err := os.RemoveAll(dir); err != nil {
		return Binaries{}, err
	}
	if err := os.Rename(bin, dir); err != nil {
		return Binaries{}, err
	}
	return inFolder(dir)
}

// runTool runs cmd to its end, calling tick now and then with its messages so far.
// If ctx ends first, the process is left for the workspace to kill.
func runTool(ctx context.Context, w *workspace, cmd *exec.Cmd, tick func(log string)) error {
	log, err := os.Create(filepath.Join(w.dir, "tool.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	exited := make(chan error, 1)
	if err := w.start(cmd, func(err error) { exited <- err }); err != nil {
		return err
	}
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			text, _ := os.ReadFile(log.Name())
			tick(string(text))
		case err := <-exited:
			if err != nil {
				return fmt.Errorf("%s: %w%s", filepath.Base(cmd.Path), err, logTail(log.Name()))
			}
			return nil
		}
	}
}

// stopwatch returns a function that prints a line of progress with the time since now.
func stopwatch(progress io.Writer) func(status string) {
	began := time.Now()
	return func(status string) {
		fmt.Fprintf(progress, "%7s  %s\n", time.Since(began).Round(time.Second), status)
	}
}

// logTail returns the end of a log, indented, to follow an error's text.
func logTail(path string) string {
	const maxLines = 15
	text, _ := os.ReadFile(path)
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return ""
	}
	lines := strings.Split(string(text), "\n")
	return "; its log ends:\n  " + strings.Join(lines[max(0, len(lines)-maxLines):], "\n  ")
}
