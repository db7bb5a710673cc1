package main

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	// user is a number, since the kubelet cannot tell whether a name is root.
	user = "65532:65532"
	// The kubelet passes on only the user's ID. The runtime looks up its group in /etc/passwd, and otherwise takes root's.
	passwd = "flowd:x:" + user + "::/:\n"
)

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
	// The files belong to root and have no time, so that builds repeat.
	folder := &fstest.MapFile{Mode: fs.ModeDir | 0o755}
	layer, err := layerOf(fstest.MapFS{
		"etc": folder, "etc/ssl": folder, "etc/ssl/certs": folder,
		"etc/ssl/certs/ca-certificates.crt": {Mode: 0o644, Data: certificates()},
		"etc/passwd":                        {Mode: 0o644, Data: []byte(passwd)},
		"flowd":                             {Mode: 0o755, Data: binary},
	})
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

func layerOf(files fs.FS) (v1.Layer, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	if err := errors.Join(archive.AddFS(files), archive.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
