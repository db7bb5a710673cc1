package testscripts

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"
)

// mainScripts names the main golden test of each shipped workflow that does not call it main.
var mainScripts = map[string]string{"cnsbench": "lifecycle", "min-cpu-freq": "minimum", "sriov-network": "configs"}

// TestBundles runs each shipped workflow's main script on what flowd bundle prints, as a Workflow resource
// that has only the rights in the bundle.
func TestBundles(t *testing.T) {
	shipped, err := fs.ReadDir(flowd.Workflows, ".")
	if err != nil || len(shipped) == 0 {
		t.Fatalf("found no shipped workflow: %v", err)
	}
	params := newParams(t, absolute(t, "fixtures"))
	for _, workflow := range shipped {
		params.Files = append(params.Files, asBundle(t, workflow.Name(), cmp.Or(mainScripts[workflow.Name()], "main")))
	}
	testscript.Run(t, params)
}

// TestBundlesMissARight shows that TestBundles can fail, even for a right whose lack flowd gets over.
func TestBundlesMissARight(t *testing.T) {
	params := newParams(t, absolute(t, "fixtures"))
	params.Files = []string{asBundle(t, "sriov-network", "rights")}
	grant := params.Cmds["grant"]
	params.Cmds["grant"] = func(ts *testscript.TestScript, negated bool, args []string) {
		if args[0] == "bundle.yaml" {
			lesser := strings.Replace(ts.ReadFile(args[0]), "  - events\n  verbs:\n  - get\n", "  - events\n  verbs:\n", 1)
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(lesser), 0o600))
		}
		grant(ts, negated, args)
	}
	var outcome expectedFailure
	testscript.RunT(&outcome, params)
	if !outcome.failed || !strings.Contains(outcome.log.String(), "the server has refused") {
		t.Errorf("the script should fail for a refusal:\n%s", &outcome.log)
	}
}

var (
	startBuiltin = regexp.MustCompile(`(?m)^start (builtin:.*)$`)
	asUser       = regexp.MustCompile(` --as \S+`)
)

// asBundle writes a shipped workflow's script again, with each start of it turned into that of its bundle.
func asBundle(t *testing.T, workflow, script string) (path string) {
	archive, err := txtar.ParseFile(filepath.Join("workflows", workflow, script+".txtar"))
	if err != nil {
		t.Fatal(err)
	}
	if !startBuiltin.Match(archive.Comment) {
		t.Fatalf("%s/%s starts no built-in workflow", workflow, script)
	}
	archive.Comment = startBuiltin.ReplaceAllFunc(archive.Comment, func(line []byte) []byte {
		arguments := asUser.ReplaceAll(startBuiltin.FindSubmatch(line)[1], nil)
		return fmt.Appendf(nil, "exec flowd bundle %s\ncp stdout bundle.yaml\ngrant bundle.yaml\nstart --allow-host 127.0.0.1", arguments)
	})
	archive.Comment = fmt.Appendf(nil, "exec flowd schema --crd\ncp stdout workflow-crd.yaml\napply workflow-crd.yaml\n%s\n# Nothing was refused.\nexpect-no-refusals\n", archive.Comment)
	path = filepath.Join(t.TempDir(), workflow+".txtar")
	if err := os.WriteFile(path, txtar.Format(archive), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// An expectedFailure is a testscript.T that only takes note.
type expectedFailure struct {
	failed bool
	log    strings.Builder
}

func (e *expectedFailure) Log(args ...any)   { fmt.Fprintln(&e.log, args...) }
func (e *expectedFailure) Skip(args ...any)  { e.Fatal(args...) }
func (e *expectedFailure) Fatal(args ...any) { e.Log(args...); e.FailNow() }
func (e *expectedFailure) FailNow()          { e.failed = true; runtime.Goexit() }
func (e *expectedFailure) Parallel()         {}
func (e *expectedFailure) Verbose() bool     { return false }

func (e *expectedFailure) Run(_ string, script func(testscript.T)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		script(e)
	}()
	<-done
}
