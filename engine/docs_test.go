// Package engine_test holds the manual to the code.
package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/steps"
)

var (
	yamlBlock     = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$")
	wholeWorkflow = regexp.MustCompile(`(?m)^kind: Workflow$`)
)

// stepsHead makes a workflow of a list of steps.
const stepsHead = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: example}
spec:
  triggers: [{watch: {apiVersion: example.com/v1, kind: App}}]
  steps:
`

// Every whole workflow in the manual compiles with no warning, and so does each example in the reference of steps.
func TestExamplesCompile(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	readme, _ := filepath.Glob("../README.md")
	found := 0
	for _, page := range append(pages, readme...) {
		text := read(t, page)
		for _, at := range yamlBlock.FindAllStringSubmatchIndex(text, -1) {
			example := text[at[2]:at[3]]
			switch {
			case wholeWorkflow.MatchString(example):
				found++
			case filepath.Base(page) == "steps.md":
				example = stepsHead + "  " + strings.ReplaceAll(example, "\n", "\n  ")
			default:
				continue
			}
			line := strings.Count(text[:at[2]], "\n") + 1
			t.Run(fmt.Sprintf("%s:%d", filepath.Base(page), line), func(t *testing.T) { mustCompile(t, example) })
		}
	}
	if found == 0 {
		t.Error("found no workflow in the manual")
	}
}

func mustCompile(t *testing.T, workflow string) {
	path := filepath.Join(t.TempDir(), "example.yaml")
	if err := os.WriteFile(path, []byte(workflow), 0o600); err != nil {
		t.Fatal(err)
	}
	files, err := loader.New([]string{path}, nil, compile.Options{Steps: steps.Builtin()})
	if err != nil {
		t.Fatal(err)
	}
	programs, err := files.First()
	if err != nil {
		t.Fatal(err)
	}
	if warnings := loader.Warnings(programs); warnings != "" {
		t.Error(warnings)
	}
}

// The program in the page on plugins is the example module, which another test builds.
func TestPluginPageShowsTheExample(t *testing.T) {
	for _, file := range []string{"require_key.go", "main.go"} {
		if program := read(t, "../examples/plugin/"+file); !strings.Contains(read(t, "../docs/plugins.md"), program) {
			t.Errorf("docs/plugins.md should show:\n%s", program)
		}
	}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
