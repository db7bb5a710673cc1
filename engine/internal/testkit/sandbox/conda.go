package sandbox

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// condaVersion is the Kubernetes release taken from conda-forge.
const condaVersion = "1.34.3"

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
		"kubernetes-server="+condaVersion, "kubernetes-client", "etcd")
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
