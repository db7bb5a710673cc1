package deploy

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// An image is unpacked, as on a node.
type image struct {
	root   string
	Config struct {
		User            string
		Entrypoint, Env []string
	}
}

// makeImage reads the archive with no help from the library that wrote it.
func makeImage(t *testing.T) image {
	layout := t.TempDir()
	archive := filepath.Join(layout, "image.tar")
	cmd := exec.Command("make", "-C", "..", "image", "IMAGE_REPOSITORY=", "IMAGE_PLATFORMS=linux/"+runtime.GOARCH, "IMAGE_ARCHIVE="+archive)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("make image: %v\n%s", err, output)
	}
	untar(bytes.NewReader(lo.Must(os.ReadFile(archive))), layout)

	type descriptor struct{ Digest string }
	blob := func(d descriptor) []byte {
		return lo.Must(os.ReadFile(filepath.Join(layout, "blobs", strings.Replace(d.Digest, ":", "/", 1))))
	}
	var top, index, manifest struct {
		Manifests, Layers []descriptor
		Config            descriptor
	}
	unpacked := image{root: t.TempDir()}
	lo.Must0(json.Unmarshal(lo.Must(os.ReadFile(filepath.Join(layout, "index.json"))), &top))
	lo.Must0(json.Unmarshal(blob(top.Manifests[0]), &index))
	lo.Must0(json.Unmarshal(blob(index.Manifests[0]), &manifest))
	lo.Must0(json.Unmarshal(blob(manifest.Config), &unpacked))
	lo.Must0(os.Chmod(unpacked.root, 0o755))
	for _, layer := range manifest.Layers {
		untar(lo.Must(gzip.NewReader(bytes.NewReader(blob(layer)))), unpacked.root)
	}
	return unpacked
}

func untar(from io.Reader, into string) {
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		info, path := lo.Must(header, err).FileInfo(), filepath.Join(into, header.Name)
		if info.IsDir() {
			lo.Must0(os.Mkdir(path, info.Mode().Perm()))
		} else {
			lo.Must0(os.WriteFile(path, lo.Must(io.ReadAll(archive)), info.Mode().Perm()))
		}
	}
}
