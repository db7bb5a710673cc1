package source_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"flowd.dev/flowd/engine/internal/lang/source"
)

func workflow(name string) string {
	return "{apiVersion: flowd.dev/v1alpha1, kind: Workflow, metadata: {name: " + name + "}, spec: {}}\n"
}

func crd(name string) string {
	return "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: " + name + "}}\n"
}

func write(t *testing.T, files map[string]string) {
	t.Helper()
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

var builtin = fstest.MapFS{
	"quota/workflow.yaml": {Data: []byte(workflow("quota"))},
	"quota/lib/page.txt":  {Data: []byte("\ufeffone\r\ntwo\r\n")},
	"backup/w.yaml":       {Data: []byte(workflow("backup"))},
	"docs/README.md":      {},
}

func open(t *testing.T, arg string) *source.Source {
	t.Helper()
	from, err := source.Open(arg, builtin)
	if err != nil {
		t.Fatal(err)
	}
	return from
}

func load(t *testing.T, from *source.Source) *source.Snapshot {
	t.Helper()
	snapshot, err := from.Load()
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

func TestFolderGivesItsWorkflowsWithTheirCRDs(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, map[string]string{
		"d/a.yaml":        workflow("a") + "---\n" + crd("own") + "---\n" + workflow("b"),
		"d/c.yml":         workflow("c"),
		"d/crds.yaml":     crd("shared"),
		"d/operator.yaml": crd("foreign") + "---\n{apiVersion: v1, kind: Pod}",
		"d/steps.yaml":    "- uses: echo",
		"d/empty.yaml":    "",
		"d/.a.yaml":       workflow("hidden"),
		"d/a.yaml.bak":    workflow("backup"),
		"d/sub/e.yaml":    workflow("nested"),
	})
	snapshot := load(t, open(t, "d"))
	var got []string
	for _, w := range snapshot.Workflows {
		got = append(got, w.Metadata.Name)
		for _, definition := range w.CRDs {
			got = append(got, fmt.Sprint("+", definition["metadata"].(map[string]any)["name"]))
		}
	}
	if want := "a +shared +own b +shared +own c +shared"; strings.Join(got, " ") != want || snapshot.Problems().Len() > 0 {
		t.Errorf("got %v and %v, want %s", got, snapshot.Problems().Err(), want)
	}
}

func TestFileThatIsTakenAsTextNeedNotBeYAML(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, map[string]string{"d/w.yaml": workflow("w"), "d/page.yaml": "{{ range . }}\n- a: b: c\n{{ end }}"})
	snapshot := load(t, open(t, "./d/"))
	if err := snapshot.Problems().Err(); err == nil || !strings.HasPrefix(err.Error(), "./d/page.yaml:") {
		t.Errorf("before it is used: got %v", err)
	}
	file, err := snapshot.Workflows[0].File.Open("page.yaml")
	if err == nil {
		_, err = file.Text()
	}
	if err != nil || snapshot.Problems().Len() > 0 {
		t.Errorf("after it is used: got %v and %v", err, snapshot.Problems().Err())
	}
}

func TestWhatNamesNoWorkflow(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, map[string]string{"d/steps.yaml": "- uses: echo", "crd.yaml": crd("a"), "empty.yaml": "# nothing\n"})
	for arg, want := range map[string]string{
		"missing.yaml":  "missing.yaml: no such file or directory",
		"quota":         "quota: no such file or directory; the built-in workflow is builtin:quota",
		"builtin:quot":  "builtin:quot: no such built-in workflow; there are backup, quota",
		"builtin:":      "builtin:: no such built-in workflow",
		"builtin:../up": "builtin:../up: no such built-in workflow",
		"d":             "d holds no workflow",
		"crd.yaml":      "crd.yaml holds no workflow",
		"empty.yaml":    "empty.yaml holds no workflow",
	} {
		from, err := source.Open(arg, builtin)
		if err == nil {
			_, err = from.Load()
		}
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", arg, err, want)
		}
	}
}

func TestBuiltinHasFilesAndNoDirs(t *testing.T) {
	from := open(t, "builtin:quota")
	w := load(t, from).Workflows[0]
	file, err := w.File.Open("./lib/page.txt")
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := file.Text(); text != "one\ntwo\n" || len(from.Dirs()) > 0 || w.Node.Span().Start().File != "builtin:quota/workflow.yaml" {
		t.Errorf("got %q, dirs %v, at %v", text, from.Dirs(), w.Node.Span().Start())
	}
}

func TestDirsAreThoseOfTheLastLoad(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, map[string]string{"real/w.yaml": workflow("old"), "d/lib/a.txt": ""})
	if err := os.Symlink("../real/w.yaml", "d/w.yaml"); err != nil {
		t.Fatal(err)
	}
	from := open(t, "d/w.yaml")
	file, err := load(t, from).Workflows[0].File.Open("lib/a.txt")
	if _, missing := file.Open("../absent/b.txt"); err != nil || missing == nil {
		t.Fatal(err, missing)
	}
	if want := []string{"d", "d/absent", "d/lib", "real"}; !slices.Equal(from.Dirs(), want) {
		t.Errorf("got %v, want %v", from.Dirs(), want)
	}
	write(t, map[string]string{"real/w.yaml": workflow("new")})
	if name := load(t, from).Workflows[0].Metadata.Name; name != "new" || !slices.Equal(from.Dirs(), []string{"d", "real"}) {
		t.Errorf("after a reload: got %s and %v", name, from.Dirs())
	}
}
