package main

import (
	"archive/tar"
	"errors"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

// writeArchive writes a tar of an OCI layout that holds the one image.
func writeArchive(path string, index v1.ImageIndex, reference name.Tag) error {
	scratch, err := os.MkdirTemp("", "flowd-image")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	folder, err := layout.Write(scratch, empty.Index)
	if err != nil {
		return err
	}
	names := map[string]string{"org.opencontainers.image.ref.name": reference.TagStr(), "io.containerd.image.name": reference.String()}
	if err := folder.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(out)
	return errors.Join(archive.AddFS(os.DirFS(scratch)), archive.Close(), out.Close())
}
