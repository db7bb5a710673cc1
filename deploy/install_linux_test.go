package deploy

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/samber/lo"

	"flowd.dev/flowd/engine/scripttest"
	"flowd.dev/flowd/internal/need"
)

func TestInstall(t *testing.T) {
	needHelm(t)
	need.Program(t, "curl")
	need.That(t, os.Geteuid() == 0, "root, to run the image by chroot")
	node := &kubelet{image: makeImage(t)}
	t.Cleanup(func() {
		_ = node.stop() // Only a script that failed leaves it running.
		if log, err := os.ReadFile(node.log); t.Failed() && err == nil {
			t.Logf("the Pod's log:\n%s", log)
		}
	})
	node.log = filepath.Join(t.TempDir(), "pod.log")

	params := scripttest.Params(t, flowd)
	params.Dir, params.RequireExplicitExec = "testdata", true
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		for _, name := range []string{"PORT", "WEBHOOK_PORT"} {
			free := lo.Must(net.Listen("tcp", "127.0.0.1:0"))
			defer free.Close()
			env.Setenv(name, fmt.Sprint(free.Addr().(*net.TCPAddr).Port))
		}
		env.Setenv("PROJECT", lo.Must(filepath.Abs("..")))
		env.Setenv("POD_LOG", node.log)
		env.Setenv("HOME", env.WorkDir)
		return setUp(env)
	}
	for name, command := range map[string]func(*testscript.TestScript, []string){
		"documented":   documented,
		"start-pod":    func(ts *testscript.TestScript, _ []string) { node.start(ts) },
		"sync-volumes": func(ts *testscript.TestScript, _ []string) { node.syncVolumes(ts) },
		"stop-pod":     func(ts *testscript.TestScript, _ []string) { ts.Check(node.stop()) },
		"restart-with": func(ts *testscript.TestScript, flags []string) {
			ts.Check(node.stop())
			documented(ts, append([]string{"Changing values"}, flags...))
			node.start(ts)
		},
		"scrape": func(ts *testscript.TestScript, args []string) {
			token := ""
			if len(args) > 1 {
				token = ts.ReadFile(args[1])
			}
			fmt.Fprintf(ts.Stdout(), "%s", node.get(ts, args[0], "/metrics", token))
		},
		"alerts-fit": alertsFit,
	} {
		params.Cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			command(ts, args)
		}
	}
	testscript.Run(t, params)
}

// documented runs the first shell block under a heading of the manual, with further arguments for its last command.
func documented(ts *testscript.TestScript, args []string) {
	block := regexp.MustCompile("(?ms)^#+ " + regexp.QuoteMeta(args[0]) + "\n.*?```sh\n(.*?)\n```").FindSubmatch(lo.Must(os.ReadFile("../docs/install.md")))
	if block == nil {
		ts.Fatalf("docs/install.md has no commands under %q", args[0])
	}
	ts.Check(ts.Exec("timeout", append([]string{"2m", "sh", "-exc", string(block[1]) + ` "$@"`, "sh"}, args[1:]...)...))
}

// alertsFit checks that the metrics just scraped have each name, label and value that the alerts select.
func alertsFit(ts *testscript.TestScript, _ []string) {
	scraped := ts.ReadFile("stdout")
	selector := regexp.MustCompile(`(flowd_\w+)(?:\{(.*?)\})?`)
	for _, match := range selector.FindAllStringSubmatch(string(lo.Must(os.ReadFile("chart/files/alerts.yaml"))), -1) {
		for label := range strings.SplitSeq(match[2], ", ") {
			if !regexp.MustCompile(`(?m)^` + match[1] + `(_count)?\b.*` + asPattern(label)).MatchString(scraped) {
				ts.Fatalf("an alert uses %s, and flowd has no %s with %s", match[0], match[1], label)
			}
		}
	}
}

// asPattern matches the label in a scrape that a selector's name="text" or name=~"pattern" picks.
func asPattern(selector string) string {
	if name, pattern, found := strings.Cut(selector, `=~"`); found {
		return name + `="(` + strings.TrimSuffix(pattern, `"`) + `)"`
	}
	return regexp.QuoteMeta(selector)
}
