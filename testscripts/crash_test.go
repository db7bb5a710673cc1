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
	crashAll     = flag.Bool("crash-all", false, "crash-test every example, and every shipped workflow's main script")
	crashScripts = flag.String("crash-scripts", "", "crash-test the scripts that match this glob instead")
)

func init() {
	flag.IntVar(&crashOptions.Sample, "crash-sample", 1, "as for flowd test; 0 tries every kill")
	flag.Uint64Var(&crashOptions.Seed, "crash-seed", 1, "as for flowd test")
	flag.Func("crash-at", "as for flowd test", func(point string) error {
		crashOptions.At = append(crashOptions.At, point)
		return nil
	})
}

func TestCrashes(t *testing.T) {
	params := newParams(t, absolute(t, "fixtures"))
	for _, script := range scriptsToCrash(t) {
		t.Run(filepath.Base(filepath.Dir(script))+"/"+filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			scripttest.Crash(t, beside(t, params, script), script, crashOptions)
		})
	}
}

func scriptsToCrash(t *testing.T) (scripts []string) {
	// Each replay takes a control plane, so an ordinary run has one plain reconcile, one with once and outside calls,
	// the manual's generated password, deliveries to a webhook, an API that assigns ids, and a chart that draws.
	shipped := []string{"sriov-network", "quick-create"}
	scripts = []string{"ticks/password-comes-back.txtar", "webhooks/in-order-and-once.txtar", "outside/assigned-ids.txtar", "charts/certificates.txtar"}
	var err error
	switch {
	case *crashScripts != "":
		shipped = nil
		scripts, err = filepath.Glob(*crashScripts)
	case *crashAll:
		shipped, err = fs.Glob(flowd.Workflows, "*")
		scripts = append(scripts, exampleScripts(t)...)
	}
	for _, name := range shipped {
		scripts = append(scripts, filepath.Join("workflows", name, cmp.Or(mainScripts[name], "main")+".txtar"))
	}
	if err != nil || len(scripts) == 0 {
		t.Fatalf("found no script: %v", err)
	}
	return scripts
}
