package sandbox

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	// condaVersion is the Kubernetes release taken from conda-forge.
	condaVersion = "1.34.3"
	// buildVersion is the Kubernetes release that controlplane.mod requires.
	buildVersion = "1.37.2"

	progressInterval = 5 * time.Second
)

// condaEtcd has the release of etcd to take on each platform for which conda-forge has Kubernetes of condaVersion.
// It has no build of the older one for Apple silicon.
var condaEtcd = map[string]string{"linux/amd64": "3.4.16", "darwin/arm64": "3.7.3"}

// platform is a variable for the tests' sake.
var platform = runtime.GOOS + "/" + runtime.GOARCH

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

func condaOnPath() (path string, ok bool) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, true
		}
	}
	return "", false
}

// download moves the binaries from a throwaway conda environment to the workspace's bin folder.
func download(ctx context.Context, w *workspace, conda string, progress io.Writer) error {
	fmt.Fprintf(progress, "Downloading Kubernetes %s and etcd from conda-forge with %s. This happens once, and takes about a minute.\n",
		condaVersion, filepath.Base(conda))
	report := stopwatch(progress)
	prefix, packages := filepath.Join(w.dir, "env"), filepath.Join(w.dir, "packages")
	// --copy rules out symbolic links into the packages, which go with the workspace.
	cmd := exec.Command(conda, "create", "--yes", "--copy", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge",
		"kubernetes-server="+condaVersion, "kubernetes-client="+condaVersion, "etcd="+condaEtcd[platform])
	cmd.Env = append(os.Environ(), "CONDA_PKGS_DIRS="+packages, "CONDA_REGISTER_ENVS=false")
	err := runTool(ctx, w, cmd, func(string) {
		report(fmt.Sprintf("%d MB downloaded or unpacked", folderSize(packages)/1e6))
	})
	if err != nil {
		return err
	}
	for _, name := range []string{etcd, apiServer, controllerManager, kubectl} {
		if err := os.Rename(filepath.Join(prefix, "bin", name), filepath.Join(w.dir, "bin", name)); err != nil {
			return err
		}
	}
	report("done")
	return nil
}

// folderSize adds up a folder that is being written, skipping the files that vanish.
func folderSize(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}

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
