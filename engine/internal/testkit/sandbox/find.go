package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	kubectl           = "kubectl"
)

// Binaries holds the absolute paths of the programs that make a sandbox.
type Binaries struct {
	Etcd              string
	APIServer         string
	ControllerManager string
	// Kubectl is empty only if the user named a folder that has none.
	Kubectl string
}

// Source tells Find where to look.
type Source struct {
	// Dir is a folder that holds the binaries. It defaults to $FLOWD_SANDBOX_BIN.
	Dir string
	// Progress, if set, is told of downloads and builds.
	Progress io.Writer
}

// Find returns the binaries of the named folder or, with none named, of flowd's
// cache. It fills an empty cache from conda-forge or else by a build from source.
// Several processes may call it at once, and may be killed while they do.
func Find(ctx context.Context, source Source) (Binaries, error) {
	if dir := cmp.Or(source.Dir, os.Getenv("FLOWD_SANDBOX_BIN")); dir != "" {
		return inFolder(dir)
	}
	progress := cmp.Or(source.Progress, io.Discard)
	cache, err := cacheDir()
	if err != nil {
		return Binaries{}, fmt.Errorf("choose a cache folder (set FLOWD_CACHE): %w", err)
	}
	if binaries, ok := inCache(cache); ok {
		return binaries, nil
	}
	lock, err := lockCache(ctx, cache, progress)
	if err != nil {
		return Binaries{}, fmt.Errorf("lock the cache (FLOWD_CACHE chooses another): %w", err)
	}
	defer lock.Close()
	if binaries, ok := inCache(cache); ok {
		return binaries, nil
	}
	return obtain(ctx, cache, progress)
}

func obtain(ctx context.Context, cache string, progress io.Writer) (Binaries, error) {
	var condaErr error
	_, packaged := condaEtcd[platform]
	if conda, ok := condaOnPath(); ok && packaged {
		binaries, err := install(ctx, versionDir(cache, condaVersion), func(w *workspace) error {
			return download(ctx, w, conda, progress)
		})
		if err == nil || ctx.Err() != nil {
			return binaries, err
		}
		condaErr = fmt.Errorf("download from conda-forge: %w", err)
		fmt.Fprintf(progress, "%v\nTrying a build from source instead.\n", condaErr)
	}
	if _, err := exec.LookPath("go"); err != nil {
		tools := "micromamba, mamba, conda or go"
		if !packaged {
			tools = "go"
		}
		return Binaries{}, errors.Join(condaErr, fmt.Errorf(
			"cannot obtain %s, %s and %s for %s: put %s on PATH, or set FLOWD_SANDBOX_BIN to a folder that holds them",
			etcd, apiServer, controllerManager, platform, tools))
	}
	binaries, err := install(ctx, versionDir(cache, buildVersion), func(w *workspace) error {
		return build(ctx, w, progress)
	})
	if err != nil {
		return Binaries{}, errors.Join(condaErr, fmt.Errorf("build from source: %w", err))
	}
	return binaries, nil
}

func inFolder(dir string) (Binaries, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Binaries{}, err
	}
	var errs []error
	require := func(name string) string {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil {
			errs = append(errs, fmt.Errorf("%s has no usable %s: %w", dir, name, errors.Unwrap(err)))
		}
		return path
	}
	binaries := Binaries{Etcd: require(etcd), APIServer: require(apiServer), ControllerManager: require(controllerManager)}
	binaries.Kubectl, _ = exec.LookPath(filepath.Join(dir, kubectl))
	return binaries, errors.Join(errs...)
}

func cacheDir() (string, error) {
	if dir := os.Getenv("FLOWD_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "flowd"), err
}

func versionDir(cache, version string) string {
	return filepath.Join(cache, "kubernetes-"+version)
}

func inCache(cache string) (Binaries, bool) {
	for _, version := range []string{condaVersion, buildVersion} {
		if binaries, err := inFolder(versionDir(cache, version)); err == nil && binaries.Kubectl != "" {
			return binaries, true
		}
	}
	return Binaries{}, false
}

func lockCache(ctx context.Context, cache string, progress io.Writer) (io.Closer, error) {
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(cache, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		fmt.Fprintf(progress, "Waiting for another flowd, which is filling %s.\n", cache)
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	return lock, err
}
