//go:build linux

package node

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/samber/lo"
)

// images returns the archives that the scripts need on the node, which pulls nothing.
func (h host) images() []string {
	flowd := filepath.Join(h.TempDir(), "flowd.tar")
	h.timed("make flowd's image", func() {
		h.run("make", "-C", "../..", "image", "IMAGE_REPOSITORY=", "IMAGE_PLATFORMS=linux/amd64", "IMAGE_ARCHIVE="+flowd)
	})
	return []string{flowd, h.toolsImage()}
}

// toolsImage stands in for every image but flowd's. Its user is root, so a Pod that must not run as root has to say so.
func (h host) toolsImage() string {
	packages := []string{"curl", "fio"}
	return filepath.Join(h.cached("tools", append(packages, debianRelease, kubernetesVersion), func(folder string) {
		root := h.debianRoot(packages...)
		h.run("cp", lo.Must(exec.LookPath("kubectl")), filepath.Join(root, "usr/bin"))
		h.packImage(root, "localhost/tools:test", []string{"sh"}, filepath.Join(folder, "tools.tar"))
	}), "tools.tar")
}

// pauseImage holds a Pod's namespaces open, and reaps its orphans.
func (h host) pauseImage() string {
	return filepath.Join(h.cached("pause", []string{debianRelease}, func(folder string) {
		root := h.TempDir()
		h.run("cp", filepath.Join(h.debianRoot("catatonit"), "usr/bin/catatonit"), root)
		h.packImage(root, "localhost/pause:test", []string{"/catatonit", "-P"}, filepath.Join(folder, "pause.tar"))
	}), "pause.tar")
}

// packImage writes an image of one layer, as docker save would.
func (h host) packImage(root, name string, command []string, archive string) {
	parts := h.TempDir()
	layer := filepath.Join(parts, "layer.tar")
	lo.Must0(os.Chmod(root, 0o755))
	h.run("tar", "--create", "--owner=0", "--group=0", "--file", layer, "--directory", root, ".")
	config := fmt.Appendf(nil, `{"os": "linux", "architecture": "amd64", "config": {"Cmd": %s, "Env": ["PATH=/usr/bin"]},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, lo.Must(json.Marshal(command)), sha256.Sum256(lo.Must(os.ReadFile(layer))))
	manifest := fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, name)
	lo.Must0(os.WriteFile(filepath.Join(parts, "config.json"), config, 0o644))
	lo.Must0(os.WriteFile(filepath.Join(parts, "manifest.json"), manifest, 0o644))
	h.run("tar", "--create", "--file", archive, "--directory", parts, "manifest.json", "config.json", "layer.tar")
}
