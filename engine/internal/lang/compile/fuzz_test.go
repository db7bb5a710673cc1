package compile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/schema"
)

// A folder of files either loads or is refused with a place, and a check finds fault with no less than loading does.
func FuzzLoad(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.txtar")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		files, _, _ := strings.Cut(string(text), "-- want --")
		f.Add(files)
	}
	f.Add(watching + "  steps: [{id: a, for: x in self.spec.x, uses: ./a.yaml, with: {v: '${{ x }}'}}]\n-- a.yaml --\n- {uses: echo, with: {value: '${{ v }}'}}")
	f.Add(watching + "  files: {é.yaml: '- {let: {é: \"${{ 1 + }}\"}}'}\n  steps: [{id: a, once: true, steps: [{uses: ./é.yaml}], finally: [{let: {b: 1}}]}]")
	f.Add(watching + "  imports: [./f.yaml]\n  steps: [{id: a, once: true, steps: [{id: b, uses: ./a.yaml}], finally: [{let: {c: '${{ g(steps.b.o) }}'}}]}]\n" +
		"-- a.yaml --\ninputs: {i: {default: 1}}\nsteps: [{uses: echo, with: {value: '${{ g(i + 1).k }}'}}]\noutputs: {o: '${{ [g(i)] }}'}\n" +
		"-- f.yaml --\nfunctions:\n  g(x): {$let: {z: '${{ h(x, 2) }}'}, k: [{$for: [a in z, b in z], $value: '${{ a }}'}]}\n  h(a, b): ${{ [a ?: b] }}")
	f.Fuzz(func(t *testing.T, archive string) {
		if strings.Contains(archive, "-- --") {
			t.Skip("txtar panics on this line")
		}
		// In memory, no name can lead to a real file.
		files := fstest.MapFS{}
		for _, file := range txtar.Parse([]byte(archive)).Files {
			files["w/"+file.Name] = &fstest.MapFile{Data: file.Data}
		}
		from, err := source.Open("builtin:w", files)
		if err != nil {
			return
		}
		options := compile.Options{Steps: plugins}
		programs, err := compile.Load(from, options)
		if (err == nil) == (len(programs) == 0) {
			t.Fatalf("got %d programs and %v", len(programs), err)
		}
		for _, d := range schema.Diagnostics(err) {
			if d.Start.Line < 1 || d.Start.Column < 1 || d.Message == "" {
				t.Errorf("malformed: %q", d.Snippet())
			}
		}
		// A check does not need the params that have no default.
		found, unreadable := compile.Check(from, options, nil)
		if err != nil && unreadable == nil && len(found.Problems) == 0 && !strings.Contains(archive, "params") {
			t.Errorf("a check misses %v", err)
		}
	})
}
