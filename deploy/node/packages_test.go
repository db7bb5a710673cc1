//go:build linux

package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	debianRelease     = "trixie"
	kubernetesVersion = "1.34.3"
)

// debianRoot returns a folder with the files of BusyBox, of these packages and of all that they depend on.
// They are only unpacked. No package's script runs, so none can start a service on the host.
func (h host) debianRoot(packages ...string) string {
	root, mode := h.TempDir(), "chrootless"
	if os.Geteuid() == 0 {
		mode = "root"
	}
	h.run("mmdebstrap", "--variant=extract", "--mode="+mode, "--include=base-files,busybox-static,"+strings.Join(packages, ","), debianRelease, root)
	// The files have the owner and the umask of whoever runs the test. A set-ID program such as mount would become that user.
	h.run("chmod", "-R", "a-s,a+rX", root)
	h.run("chmod", "1777", filepath.Join(root, "tmp"))
	h.run(filepath.Join(root, "usr/bin/busybox"), "--install", filepath.Join(root, "usr/bin"))
	return root
}

// kubernetesPrograms returns a folder with conda-forge's builds. Only kubectl is run on the host.
func (h host) kubernetesPrograms() string {
	packages := []string{"kubernetes-server=" + kubernetesVersion, "kubernetes-client=" + kubernetesVersion}
	return filepath.Join(h.cached("programs", packages, func(folder string) {
		for _, conda := range []string{"micromamba", "mamba", "conda"} {
			if _, err := exec.LookPath(conda); err == nil {
				h.run(conda, append([]string{"create", "--yes", "--quiet", "--prefix", filepath.Join(folder, "env"), "--override-channels", "--channel=conda-forge"}, packages...)...)
				return
			}
		}
		h.Fatal("needs micromamba, mamba or conda on PATH")
	}), "env/bin")
}
