package main

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is a number, since the kubelet cannot tell whether a name is root.
const user = "65532:65532"

func buildIndex(ctx context.Context, main string, architectures []string, stderr io.Writer) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, architecture := range architectures {
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		fmt.Fprintln(stderr, "Building", platform)
		binary, err := compile(ctx, main, platform, stderr)
		if err != nil {
			return nil, fmt.Errorf("build %s for %s: %w", main, platform, err)
		}
		image, err := assemble(binary, platform)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}

func compile(ctx context.Context, main string, platform v1.Platform, stderr io.Writer) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "flowd-image")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	binary := filepath.Join(scratch, "flowd")
	cmd := exec.CommandContext(ctx, "go", "build", "-C", main, "-trimpath", "-ldflags=-s -w", "-o", binary)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
	cmd.Stderr = stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}

func assemble(binary []byte, platform v1.Platform) (v1.Image, error) {
	layer, err := layerOf(
		file{"etc/", 0o755, nil},
		file{"etc/ssl/", 0o755, nil},
		file{"etc/ssl/certs/", 0o755, nil},
		file{"etc/ssl/certs/ca-certificates.crt", 0o644, certificates()},
		file{"flowd", 0o755, binary},
	)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: user, Entrypoint: []string{"/flowd"}, Cmd: []string{"run"}, Env: []string{"PATH=/"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(image, types.OCIManifestSchema1), types.OCIConfigJSON), layer)
}

// certificates are Mozilla's roots, less those with a limit that PEM cannot express.
func certificates() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// A file is a folder if its name ends in a slash. It belongs to root and has no time, so that builds repeat.
type file struct {
	name    string
	mode    int64
	content []byte
}

func layerOf(files ...file) (v1.Layer, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
