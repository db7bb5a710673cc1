package testscripts

import (
	"cmp"
	"flag"
	"io/fs"
	"path/filepath"
	"testing"

	"flowd.dev/flowd/engine/scripttest"
)

var (
	crashOptions scripttest.CrashOptions
	crashScripts = flag.String("crash-scripts", "", "crash-test the scripts that match this glob, instead of the main ones")
)

func init() {
	flag.IntVar(&crashOptions.Sample, "crash-sample", 1, "as for flowd test; 0 tries every kill")
	flag.Uint64Var(&crashOptions.Seed, "crash-seed", 1, "as for flowd test")
	flag.Func("crash-at", "as for flowd test", func(point string) error {
		crashOptions.At = append(crashOptions.At, point)
		return nil
	})
}

// TestCrashes crash-tests each shipped workflow's main script.
func TestCrashes(t *testing.T) {
	scripts, err := filepath.Glob(*crashScripts)
	if *crashScripts == "" {
		var shipped []fs.DirEntry
		shipped, err = fs.ReadDir(flowd.Workflows, ".")
		for _, workflow := range shipped {
			scripts = append(scripts, filepath.Join("workflows", workflow.Name(), cmp.Or(mainScripts[workflow.Name()], "main")+".txtar"))
		}
	}
	if err != nil || len(scripts) == 0 {
		t.Fatalf("found no script: %v", err)
	}
	params := newParams(t, absolute(t, "fixtures"))
	for _, script := range scripts {
		t.Run(filepath.Base(filepath.Dir(script))+"/"+filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			scripttest.Crash(t, params, script, crashOptions)
		})
	}
}
