package compile_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/schema"
)

var update = flag.Bool("update", false, "rewrite the expected diagnostics in testdata")

// load compiles arg among the files of an archive, from their folder.
func load(t *testing.T, archive *txtar.Archive, arg string, params ...string) ([]*program.Program, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := txtar.Write(archive, "."); err != nil {
		t.Fatal(err)
	}
	options := compile.Options{Steps: plugins, Namespace: "flowd"}
	for _, text := range params {
		param, err := compile.ParseParam(text)
		if err != nil {
			t.Fatal(err)
		}
		options.Params = append(options.Params, param)
	}
	from, err := source.Open(arg, nil)
	if err != nil {
		t.Fatal(err)
	}
	return compile.Load(from, options)
}

// TestDiagnostics loads w.yaml from each archive, and compares the error with the last file, "want".
// A line "load ARG PARAM…" in the archive's comment says otherwise.
func TestDiagnostics(t *testing.T) {
	testdata, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob(filepath.Join(testdata, "*.txtar"))
	if len(paths) == 0 {
		t.Fatal("there are no cases")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			args := []string{"w.yaml"}
			if _, line, ok := strings.Cut(string(archive.Comment), "\nload "); ok {
				args = strings.Fields(line)
			}
			programs, err := load(t, archive, args[0], args[1:]...)
			if programs != nil || len(schema.Diagnostics(err)) == 0 {
				t.Fatalf("got %d programs and the error %v, want only diagnostics", len(programs), err)
			}
			got, want := err.Error()+"\n", &archive.Files[len(archive.Files)-1]
			if *update {
				want.Data = []byte(got)
				if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if got != string(want.Data) {
				t.Errorf("got:\n%s\nwant:\n%s", got, want.Data)
			}
		})
	}
}
