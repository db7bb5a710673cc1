// Package testscripts holds flowd's golden tests. Each folder of .txtar files is run on real API servers.
package testscripts

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/engine/cli"
	"flowd.dev/flowd/engine/scripttest"
	"flowd.dev/flowd/internal/scripthook"
	"flowd.dev/flowd/steps"
	"flowd.dev/flowd/workflows"
)

var flowd = cli.Options{Steps: append(steps.Builtin(), testSteps...), Workflows: workflows.Builtin()}

func TestMain(m *testing.M) {
	// Scripts spend much of their time waiting for Kubernetes, so more of them run at once than there are cores.
	if err := flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+2)); err != nil {
		panic(err)
	}
	debug.SetGCPercent(400)
	testscript.Main(m, map[string]func(){"flowd": func() { cli.Main(flowd) }})
}

func TestScripts(t *testing.T) {
	run(t, absolute(t, "fixtures"), "*/*.txtar", "workflows/*/*.txtar")
}

// TestUpstream runs the shipped workflows' scripts on the original projects' CRDs and samples.
func TestUpstream(t *testing.T) {
	upstream := os.Getenv("FLOWD_UPSTREAM")
	if upstream == "" {
		t.Skip("needs the original projects' files; see make test-upstream")
	}
	run(t, upstream, "workflows/*/*.txtar")
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a control plane")
	}
}

// parallelParams has the test run beside the others, which share sandboxes for as long as one of them has not ended.
func parallelParams(t *testing.T, options cli.Options) testscript.Params {
	skipIfShort(t)
	params := scripttest.Params(t, options)
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		err := setUp(env)
		if err == nil {
			env.Values[scripthook.Key{}].(scripthook.Hooks).NoRealTime()
		}
		return err
	}
	t.Parallel()
	return params
}

// settle waits until flowd is at rest, as each built-in command does first.
func settle(ts *testscript.TestScript) { scripthook.Of(ts).Await(ts, func() error { return nil }) }

// newParams gives each script $FIXTURES, and $DATA, which has a folder of CRDs and samples for each shipped workflow.
func newParams(t *testing.T, data string) testscript.Params {
	params := parallelParams(t, flowd)
	setUp, fixtures := params.Setup, absolute(t, "fixtures")
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("FIXTURES", fixtures)
		env.Setenv("DATA", data)
		return setUp(env)
	}
	params.RequireExplicitExec = true
	addVCenter(&params)
	addNeeds(&params)
	addBigIP(&params)
	addOCI(&params)
	addRights(&params)
	addManual(&params)
	addBackups(&params)
	addCharts(&params)
	return params
}

func run(t *testing.T, data string, patterns ...string) {
	params := newParams(t, data)
	folders := map[string]bool{}
	for _, pattern := range patterns {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			if params.Dir = filepath.Dir(file); !folders[params.Dir] {
				folders[params.Dir] = true
				params := params
				t.Run(strings.TrimPrefix(filepath.ToSlash(params.Dir), "workflows/"), func(t *testing.T) {
					t.Parallel()
					testscript.Run(t, params)
				})
			}
		}
	}
	if len(folders) == 0 {
		t.Fatal("found no script")
	}
}

func absolute(t *testing.T, path string) string {
	full, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return full
}

// A script that says stop, meaning shutdown, passes without running the rest.
func TestNoScriptStopsEarly(t *testing.T) {
	early := regexp.MustCompile(`(?m)^(\[.*\] +)?(stop|skip)\b`)
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".txtar" {
			return err
		}
		archive, err := txtar.ParseFile(path)
		if err == nil && early.Match(archive.Comment) {
			t.Errorf("%s ends early with %s", path, early.Find(archive.Comment))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
