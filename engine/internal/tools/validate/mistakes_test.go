package validate_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/tools/validate"
	"flowd.dev/flowd/steps"
	"flowd.dev/flowd/workflows"
)

var (
	update  = flag.Bool("update", false, "rewrite the expected messages in testdata")
	options = compile.Options{Steps: steps.Builtin()}
)

func run(crds []string, args ...string) *validate.Report {
	return validate.Run(validate.Request{Workflows: args, Builtin: workflows.Builtin(), Options: options, CRDs: crds})
}

func printed(report *validate.Report) string {
	var text strings.Builder
	for _, finding := range report.Findings {
		fmt.Fprintln(&text, finding)
	}
	return text.String()
}

// A sample is a workflow and its files. In an archive, NAME is the workflow, NAME/FILE a file beside it and NAME.want the output.
type sample struct {
	name  string
	files []txtar.File
}

func samplesIn(archive *txtar.Archive) (samples []sample) {
	for _, file := range archive.Files {
		if name, beside, isBeside := strings.Cut(file.Name, "/"); isBeside && samples[len(samples)-1].name == name {
			last := &samples[len(samples)-1]
			last.files = append(last.files, txtar.File{Name: beside, Data: file.Data})
		} else if !strings.HasSuffix(file.Name, ".want") {
			samples = append(samples, sample{file.Name, []txtar.File{{Name: "w.yaml", Data: []byte(whole(string(file.Data)))}}})
		}
	}
	return samples
}

// whole makes a workflow of a list of steps, which then watches an App, or of the fields of a spec.
func whole(text string) string {
	indented := func(text string) string {
		return "  " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n  ") + "\n"
	}
	if strings.HasPrefix(text, "- ") {
		text = "steps:\n" + indented(text)
	}
	if strings.Contains(text, "flowd.dev/v1alpha1") {
		return text
	}
	if !strings.Contains(text, "triggers:") {
		text = "triggers: [{watch: {apiVersion: example.com/v1, kind: App}}]\n" + text
	}
	return "apiVersion: flowd.dev/v1alpha1\nkind: Workflow\nmetadata: {name: w}\nspec:\n" + indented(text)
}

// check validates the sample without its marks. It returns where each «marked» part begins and ends.
func (s sample) check(t *testing.T, crds string) (report *validate.Report, marked []string) {
	t.Chdir(t.TempDir())
	for _, file := range s.files {
		var clean strings.Builder
		line, column := 1, 1
		for _, r := range string(file.Data) {
			switch r {
			case '«':
				marked = append(marked, fmt.Sprintf("%s:%d:%d", file.Name, line, column))
				continue
			case '»':
				marked[len(marked)-1] += fmt.Sprintf("-%d:%d", line, column)
				continue
			case '\n':
				line, column = line+1, 0
			}
			column++
			clean.WriteRune(r)
		}
		write(t, file.Name, clean.String())
	}
	return run([]string{crds}, "w.yaml"), marked
}

// Each sample has one mistake, which is marked in its text. The findings must underline just that, and read as in NAME.want.
func TestMistakes(t *testing.T) {
	crds := absolute(t, "testdata/crds.yaml")
	messages := map[string]bool{}
	for _, path := range filesUnder(t, absolute(t, "testdata/mistakes"), ".txtar") {
		archive := txtar.Parse([]byte(read(t, path)))
		for _, s := range samplesIn(archive) {
			t.Run(s.name, func(t *testing.T) {
				report, marked := s.check(t, crds)
				var places []string
				for _, f := range report.Findings {
					places = append(places, fmt.Sprintf("%s:%d:%d-%d:%d", f.File, f.Line, f.Column, f.EndLine, f.EndColumn))
					if f.Severity == validate.Error {
						messages[f.Message] = true
					}
				}
				got := printed(report)
				slices.Sort(places)
				if slices.Sort(marked); len(marked) == 0 || !slices.Equal(places, marked) {
					t.Errorf("the findings are at %v, and the mistake is at %v:\n%s", places, marked, got)
				}
				if want := wanted(archive, s, got); got != want {
					t.Errorf("got:\n%swant:\n%s", got, want)
				}
			})
		}
		if *update {
			write(t, path, string(txtar.Format(archive)))
		}
	}
	if t.Logf("%d different errors", len(messages)); len(messages) < 60 && flag.Lookup("test.run").Value.String() == "" {
		t.Errorf("there are only %d different errors, and there should be 60", len(messages))
	}
}

// wanted returns a sample's expected output, which under -update is first set to got.
func wanted(archive *txtar.Archive, s sample, got string) string {
	at := slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == s.name }) + len(s.files)
	if at == len(archive.Files) || archive.Files[at].Name != s.name+".want" {
		archive.Files = slices.Insert(archive.Files, at, txtar.File{Name: s.name + ".want"})
	}
	if *update {
		archive.Files[at].Data = []byte(got)
	}
	return string(archive.Files[at].Data)
}

// These are correct, though each comes close to a mistake. At most, what is marked gets a warning.
func TestCorrectWorkflowsPass(t *testing.T) {
	crds := absolute(t, "testdata/crds.yaml")
	for _, s := range samplesIn(txtar.Parse([]byte(read(t, "testdata/correct.txtar")))) {
		t.Run(s.name, func(t *testing.T) {
			if report, marked := s.check(t, crds); !report.Valid || len(report.Findings) != len(marked) {
				t.Errorf("want no error and %d warnings, got:\n%s", len(marked), printed(report))
			}
		})
	}
}

func absolute(t *testing.T, path string) string {
	full, err := filepath.Abs(path)
	check(t, err)
	return full
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
