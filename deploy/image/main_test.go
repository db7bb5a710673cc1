package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

// An empty program stands in for flowd, whose own image is run by the test in the folder above.
func emptyProgram(t *testing.T) options {
	logins := t.TempDir()
	if err := os.WriteFile(filepath.Join(logins, "config.json"), []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("DOCKER_CONFIG", logins)
	return options{main: "testdata/empty", platforms: "linux/amd64,linux/arm64", archive: filepath.Join(t.TempDir(), "bin", "image.tar"), tag: "1.2.3"}
}

func TestPushesAnImageForEachPlatform(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	o := emptyProgram(t)
	unpushed := digestOf(t, o)
	o.repository = server.Listener.Addr().String() + "/tools/flowd"
	printed := digestOf(t, o)

	reference := must(name.NewTag(o.repository + ":1.2.3"))
	index := must(remote.Index(reference))
	if pushed := must(index.Digest()).String(); pushed != printed || pushed != unpushed {
		t.Errorf("the registry has %s, this build printed %s, and the one before it %s", pushed, printed, unpushed)
	}
	if err := validate.Index(index); err != nil {
		t.Error(err)
	}
	for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		image := must(remote.Image(reference, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture})))
		files := filesOf(image)
		binary := must(elf.NewFile(bytes.NewReader(files["flowd"])))
		if binary.Machine != machine || slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Errorf("%s: the binary is for %s, or is not static", architecture, binary.Machine)
		}
		if user := must(image.ConfigFile()).Config.User; !bytes.Contains(files["etc/passwd"], []byte(":"+user+":")) {
			t.Errorf("%s: /etc/passwd lacks %s, so the process would have root's group", architecture, user)
		}
		if roots := bytes.Count(files["etc/ssl/certs/ca-certificates.crt"], []byte("BEGIN CERTIFICATE")); roots < 50 {
			t.Errorf("%s: the image has %d CA certificates", architecture, roots)
		}
	}
}

func TestRefusesBadInput(t *testing.T) {
	for want, spoil := range map[string]func(*options){
		`must be HOST/PATH, with no tag, and not "team/flowd"`: func(o *options) { o.repository = "team/flowd" },
		`with no tag, and not "localhost:1/flowd:1"`:           func(o *options) { o.repository = "localhost:1/flowd:1" },
		`must be linux/GOARCH, and not "arm64"`:                func(o *options) { o.platforms = "linux/amd64, arm64" },
		"name a platform":                                      func(o *options) { o.platforms = "" },
		"tag can only contain":                                 func(o *options) { o.tag = "1.0+x" },
	} {
		// With nothing to build, input that is wrongly accepted gets no further.
		o := options{main: "testdata/absent", platforms: "linux/amd64", tag: "1"}
		spoil(&o)
		if err := run(t.Context(), o, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func digestOf(t *testing.T, o options) string {
	var stdout, stderr strings.Builder
	if err := run(t.Context(), o, &stdout, &stderr); err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return strings.TrimSpace(stdout.String())
}

func filesOf(image v1.Image) map[string][]byte {
	files, archive := map[string][]byte{}, tar.NewReader(mutate.Extract(image))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		files[header.Name] = must(io.ReadAll(archive))
	}
	return files
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
