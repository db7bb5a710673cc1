// Command image builds flowd's OCI image with Go alone: no daemon, and no base image. The image format and the push
// are go-containerregistry's. ko, which is built on the same library, must pull a base image from a registry, and
// cannot put the program at /flowd.
//
// It is a module of its own, so that flowd does not depend on a registry client.
package main

import (
	"archive/tar"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

type options struct {
	main, platforms, archive, repository, tag string
}

func main() {
	var o options
	flag.StringVar(&o.main, "main", "", "`FOLDER` of the main package to build")
	flag.StringVar(&o.platforms, "platforms", "", "`LIST` such as linux/amd64,linux/arm64")
	flag.StringVar(&o.archive, "archive", "", "`FILE` to write, as a tar of an OCI layout")
	flag.StringVar(&o.repository, "repository", "", "`HOST/PATH` to push to, if any")
	flag.StringVar(&o.tag, "tag", "", "the image's `TAG`")
	if flag.Parse(); flag.NArg() > 0 || o.main == "" || o.archive == "" || o.tag == "" {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, o, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

// run prints the image's digest.
func run(ctx context.Context, o options, stdout, stderr io.Writer) error {
	reference, err := o.reference()
	if err != nil {
		return err
	}
	architectures, err := parsePlatforms(o.platforms)
	if err != nil {
		return err
	}
	index, err := buildIndex(ctx, o.main, architectures, stderr)
	if err != nil {
		return err
	}
	if err := writeArchive(o.archive, index, reference); err != nil {
		return err
	}
	fmt.Fprintln(stderr, "Wrote", o.archive)
	if o.repository != "" {
		if err := remote.WriteIndex(reference, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("push %s: %w", reference, err)
		}
		fmt.Fprintln(stderr, "Pushed", reference)
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Fprintln(stdout, digest)
	}
	return err
}

// reference insists on a registry's host, so that nothing is pushed to a default one.
func (o options) reference() (name.Tag, error) {
	if o.repository == "" {
		return name.NewTag("localhost/flowd:" + o.tag)
	}
	repository, err := name.NewRepository(o.repository, name.StrictValidation)
	if err != nil {
		return name.Tag{}, fmt.Errorf("the repository must be HOST/PATH, with no tag, and not %q", o.repository)
	}
	return name.NewTag(repository.Name() + ":" + o.tag)
}

func parsePlatforms(list string) (architectures []string, err error) {
	for platform := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		architecture, isLinux := strings.CutPrefix(platform, "linux/")
		if !isLinux || architecture == "" || strings.Contains(architecture, "/") {
			return nil, fmt.Errorf("a platform must be linux/GOARCH, and not %q", platform)
		}
		architectures = append(architectures, architecture)
	}
	if len(architectures) == 0 {
		return nil, errors.New("name a platform, such as linux/amd64")
	}
	return architectures, nil
}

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
