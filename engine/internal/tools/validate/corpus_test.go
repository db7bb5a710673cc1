package validate_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/tools/validate"
	"flowd.dev/flowd/schema"
)

const root = "../../../.."

var (
	fixtures      = filepath.Join(root, "testscripts", "fixtures")
	wholeWorkflow = regexp.MustCompile(`(?m)^kind: Workflow$`)
	yamlBlock     = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$")
)

// wrongOnPurpose are the workflows of scripts that show what a run does with a mistake, each with what validate says of it.
var wrongOnPurpose = map[string]string{
	"tools.txtar/slips.yaml":               `Thing spec has no field "sise"`,
	"merge-patch-lists.txtar/refused.yaml": "a merge patch replaces all",
	"merge-patch-lists.txtar/custom.yaml":  "a merge patch replaces all",
	"ready-condition.txtar/workflow.yaml":  "readyCondition needs status.conditions",
	"misspelt-field.txtar/good.yaml":       `has no field "tire"`,
	"misspelt-field.txtar/misspelt.yaml":   `has no field "teir"`,
	"misspelt-field.txtar/pods.yaml":       `has no field "imgae"`,
	"misspelt-field.txtar/ranked.yaml":     `has no field "rank"`,
	"misspelt-field.txtar/tills.yaml":      `has no field "opne"`,
	// These scripts pack a subchart first.
	"bundle.txtar/workflow.yaml":       "charts/ does not hold",
	"bundle.txtar/fixed.yaml":          "charts/ does not hold",
	"bundle.txtar/outside.yaml":        "charts/ does not hold",
	"same-as-helm.txtar/workflow.yaml": "charts/ does not hold",
}

func TestShippedWorkflowsAreClean(t *testing.T) {
	found := 0
	for _, path := range filesUnder(t, filepath.Join(root, "workflows"), ".yaml") {
		if !wholeWorkflow.MatchString(read(t, path)) {
			continue
		}
		found++
		if filepath.Base(path) == "workflow.yaml" {
			path = filepath.Dir(path)
		}
		for _, crds := range [][]string{nil, {fixtures}} {
			if text := printed(run(crds, path)); text != "" {
				t.Errorf("with the CRDs in %v:\n%s", crds, text)
			}
		}
	}
	if found < 5 {
		t.Errorf("found only %d workflows", found)
	}
}

func TestTheManualsWorkflowsAreClean(t *testing.T) {
	const head = "apiVersion: flowd.dev/v1alpha1\nkind: Workflow\nmetadata: {name: example}\nspec:\n" +
		"  triggers: [{watch: {apiVersion: example.com/v1, kind: App}}]\n  steps:\n  "
	found := 0
	for _, page := range append(filesUnder(t, filepath.Join(root, "docs"), ".md"), filepath.Join(root, "README.md")) {
		for i, block := range yamlBlock.FindAllStringSubmatch(read(t, page), -1) {
			example := block[1]
			if filepath.Base(page) == "steps.md" && !wholeWorkflow.MatchString(example) {
				example = head + strings.ReplaceAll(example, "\n", "\n  ")
			}
			if !wholeWorkflow.MatchString(example) {
				continue
			}
			found++
			path := filepath.Join(t.TempDir(), fmt.Sprintf("%s-%d.yaml", filepath.Base(page), i+1))
			write(t, path, example)
			if text := printed(run(nil, path)); text != "" {
				t.Error(text)
			}
		}
	}
	if found == 0 {
		t.Error("found no workflow in the manual")
	}
}

// Whatever workflow a script can start passes, with the shared CRDs and the script's own.
func TestTheScriptsWorkflowsPass(t *testing.T) {
	scripts := slices.Concat(filesUnder(t, filepath.Join(root, "testscripts"), ".txtar"), filesUnder(t, filepath.Join(root, "workflows"), ".txtar"))
	found, refused := 0, map[string]string{}
	for _, script := range scripts {
		archive, dir := txtar.Parse([]byte(read(t, script))), t.TempDir()
		check(t, txtar.Write(archive, dir))
		var crds []string
		for _, mention := range regexp.MustCompile(`\$(?:FIXTURES|DATA)(/\S*(?:crds\S*|\.yaml))`).FindAllSubmatch(archive.Comment, -1) {
			crds = append(crds, fixtures+string(mention[1]))
		}
		for _, file := range archive.Files {
			path := filepath.Join(dir, file.Name)
			if !wholeWorkflow.Match(file.Data) || !starts(path) {
				continue
			}
			found++
			for _, finding := range run(append(crds, dir), path).Findings {
				// A finding with no line is of an argument of --crds that holds none.
				if name := filepath.Base(script) + "/" + file.Name; finding.Severity == validate.Error && finding.Line > 0 {
					refused[name] += finding.Message + "\n"
					if _, expected := wrongOnPurpose[name]; !expected {
						t.Errorf("%s: %s", name, finding)
					}
				}
			}
		}
	}
	for name, message := range wrongOnPurpose {
		if !strings.Contains(refused[name], message) {
			t.Errorf("%s: got %q, want %q", name, refused[name], message)
		}
	}
	if t.Logf("%d workflows", found); found < 100 {
		t.Errorf("found only %d workflows", found)
	}
}

// starts reports whether flowd run would take a file, given its required params.
func starts(path string) bool {
	from, err := source.Open(path, nil)
	if err == nil {
		_, err = compile.Load(from, options)
	}
	problems := schema.Diagnostics(err)
	return err == nil || len(problems) > 0 && !slices.ContainsFunc(problems, func(d *schema.Diagnostic) bool { return !strings.HasSuffix(d.Message, " is required") })
}

func filesUnder(t *testing.T, dir, extension string) (paths []string) {
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == extension {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}
