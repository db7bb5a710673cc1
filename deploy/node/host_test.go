//go:build linux

package node

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
)

const (
	cacheFolder = "../../bin/node"
	// patience only ends a broken test. It allows for an emulated processor on a busy machine.
	patience = 10 * time.Minute
)

// A host is the machine that runs the test. Its methods fail the test on any error.
type host struct {
	*testing.T
	ctx context.Context
}

func (h host) need(programs ...string) {
	h.Helper()
	var missing []string
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program)
		}
	}
	if len(missing) > 0 {
		h.Fatalf("needs on PATH: %s (see \"On a real node\" in docs/testing.md)", strings.Join(missing, ", "))
	}
}

func (h host) run(program string, args ...string) string {
	h.Helper()
	cmd := exec.CommandContext(h.ctx, program, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	output, err := cmd.CombinedOutput()
	if err != nil {
		h.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func (h host) timed(what string, work func()) {
	h.Helper()
	start := time.Now()
	work()
	h.Logf("%v to %s", time.Since(start).Round(time.Second), what)
}

// cached returns a folder that build has filled, in this run or in an earlier one with the same recipe.
func (h host) cached(name string, recipe []string, build func(folder string)) string {
	h.Helper()
	digest := sha256.Sum256(fmt.Append(nil, recipe))
	folder := lo.Must(filepath.Abs(fmt.Sprintf("%s/%s-%x", cacheFolder, name, digest[:4])))
	if _, err := os.Stat(folder); err != nil {
		unfinished := folder + ".unfinished"
		lo.Must0(os.RemoveAll(unfinished))
		lo.Must0(os.MkdirAll(unfinished, 0o755))
		h.timed("build the "+name, func() { build(unfinished) })
		lo.Must0(os.Rename(unfinished, folder))
	}
	return folder
}
