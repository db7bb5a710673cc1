package scripttest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"flowd.dev/flowd/engine/cli"
	"flowd.dev/flowd/engine/internal/testkit/sandboxtest"
	"flowd.dev/flowd/engine/scripttest"
	"flowd.dev/flowd/steps"
)

func TestTheManualsFirstScriptPasses(t *testing.T) {
	sandboxtest.Binaries(t)
	manual, err := os.ReadFile("../../docs/testing.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := strings.Split(string(manual), "```\n")
	if len(blocks) < 3 || !strings.Contains(blocks[1], "\nexpect ") {
		t.Fatal("the manual does not open with a script")
	}
	params := scripttest.Params(t, cli.Options{Steps: steps.Builtin()})
	params.Dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(params.Dir, "manual.txtar"), []byte(blocks[1]), 0o600); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, params)
}

// A process that a script leaves behind still has that script's kubeconfig.
func TestAScriptsKubeconfigEndsWithIt(t *testing.T) {
	sandboxtest.Binaries(t)
	params, dir := scripttest.Params(t, cli.Options{}), t.TempDir()
	const use = "exec kubectl --request-timeout=1m --kubeconfig %s create configmap litter\n"
	kept := filepath.Join(dir, "kept")
	for _, script := range []string{
		"cp $KUBECONFIG " + kept + "\n" + fmt.Sprintf(use, kept),
		"expect-absent ConfigMap litter\n! " + fmt.Sprintf(use, kept) + "! stderr 'already exists'\n",
	} {
		params.Files = []string{filepath.Join(dir, "script.txtar")}
		if err := os.WriteFile(params.Files[0], []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Run("", func(t *testing.T) { testscript.Run(t, params) })
	}
}
