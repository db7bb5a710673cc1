// Package examples_test builds the example modules as their users would.
package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryCommandKnowsAnOutsideStep(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	dir := t.TempDir()
	checkout, err := filepath.Abs("..")
	if err == nil {
		err = os.CopyFS(dir, os.DirFS("plugin"))
	}
	if err != nil {
		t.Fatal(err)
	}
	run := func(want string, succeeds bool, argv ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		// With -trimpath, these are the settings of a release, whose compiled packages the other tests need too.
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); (err == nil) != succeeds || !strings.Contains(string(output), want) {
			t.Fatalf("%s: %v; want %q in:\n%s", argv, err, want, output)
		}
	}
	flowd := filepath.Join(dir, "flowd")
	run("", true, "go", "mod", "edit", "-replace", "flowd.dev/flowd="+checkout)
	run("", true, "go", "build", "-trimpath", "-o", flowd)

	run("is valid", true, flowd, "validate", "workflow.yaml")
	run("Key to wait for.", true, flowd, "explain", "example.com/require-key")
	run("Key to wait for.", true, flowd, "schema")
	run("configmaps", true, flowd, "rbac", "workflow.yaml")
	run("workflow.txtar", true, flowd, "test")

	workflow, err := os.ReadFile("plugin/workflow.yaml")
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "workflow.yaml"), []byte(strings.Replace(string(workflow), "{key:", "{kye:", 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	run(`did you mean "key"`, false, flowd, "validate", "workflow.yaml")
}
