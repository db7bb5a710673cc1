package cli_test

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/internal/textdiff"
)

func TestGraph(t *testing.T) {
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
