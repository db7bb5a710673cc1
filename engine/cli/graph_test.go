package cli_test

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/internal/textdiff"
)

func TestGraph(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	archive, err := txtar.ParseFile("testdata/graph.txtar")
	check(t, err)
	check(t, txtar.Write(archive, d.dir))
	if difference := textdiff.Unified("want", d.read("want.mmd"), "got", d.flowd(0, "graph", ".")); difference != "" {
		t.Errorf("%s", difference)
	}
	d.write("notify.yaml", "- uses: ./notify.yaml\n")
	if out := d.flowd(1, "graph", "."); !strings.Contains(out, "notify.yaml:1:9: a file cannot use itself") || strings.Contains(out, "flowchart") {
		t.Errorf("a workflow with a mistake gives:\n%s", out)
	}
}

func TestGraphLeadsFromACronToTheWorkflowsSteps(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.write("w.yaml", `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: w}
spec:
  triggers:
    - {id: hourly, cron: {every: 1h}}
    - {id: own, cron: {every: 2h}, steps: [{let: {b: 2}}]}
    - {id: daily, cron: {every: 1d}}
  steps: [{let: {a: 1}}]
`)
	const want = `flowchart TD
  n1[/"let a"/]
  n2(["cron hourly<br>every: 1h"])
  n2 --> n1
  n3(["cron own<br>every: 2h"])
  n4[/"let b"/]
  n3 --> n4
  n5(["cron daily<br>every: 1d"])
  n5 --> n1
`
	if difference := textdiff.Unified("want", want, "got", d.flowd(0, "graph", "w.yaml")); difference != "" {
		t.Error(difference)
	}
}
