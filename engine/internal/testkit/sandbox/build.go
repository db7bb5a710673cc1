package sandbox

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// buildVersion is the Kubernetes release that controlplane.mod requires.
const buildVersion = "1.37.2"

// The module's files have other names because go:embed cannot reach into another module.
var (
	//go:embed controlplane.mod
	goMod []byte
	//go:embed controlplane.sum
	goSum []byte
)

// build compiles the module's tools into the workspace's bin folder.
func build(ctx context.Context, w *workspace, progress io.Writer) error {
	fmt.Fprintf(progress, "Building Kubernetes %s and etcd from source. This happens once, and takes about 12 minutes on two cores.\n", buildVersion)
	report := stopwatch(progress)
	for name, content := range map[string][]byte{"go.mod": goMod, "go.sum": goSum} {
		if err := os.WriteFile(filepath.Join(w.dir, name), content, 0o644); err != nil {
			return err
		}
	}

	var packages strings.Builder
	list := goCommand(w, "list", "-deps", "tool")
	list.Stdout = &packages
	err := runTool(ctx, w, list, func(log string) {
		report(fmt.Sprintf("downloading modules: %d so far", strings.Count(log, "go: downloading")))
	})
	if err != nil {
		return err
	}

	// Without the stamp, the API server and kubectl call themselves v0.0.0.
	ldflags := "-ldflags=-s -w -X k8s.io/component-base/version.gitVersion=v" + buildVersion
	compile := goCommand(w, "build", "-v", "-trimpath", "-buildvcs=false", ldflags, "-o", "bin/", "tool")
	err = runTool(ctx, w, compile, func(log string) {
		// Packages that are in Go's build cache are not listed.
		report(fmt.Sprintf("compiling: %d of at most %d packages", strings.Count(log, "\n"), strings.Count(packages.String(), "\n")))
	})
	if err != nil {
		return err
	}
	// Go names etcd after its package, go.etcd.io/etcd/server/v3.
	if err := os.Rename(filepath.Join(w.dir, "bin", "server"), filepath.Join(w.dir, "bin", etcd)); err != nil {
		return err
	}
	report("done")
	return nil
}

// goCommand keeps the user's module proxy and caches, but not the settings meant for their own code.
func goCommand(w *workspace, args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GO111MODULE=on", "GOWORK=off", "GOFLAGS=-mod=readonly", "CGO_ENABLED=0",
		"GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH, "GOTMPDIR="+w.dir)
	return cmd
}
