package script

import (
	"flag"
	"os"
	"regexp"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the table of commands in the manual")

func TestManualListsTheCommands(t *testing.T) {
	const path = "../../../../docs/testing.md"
	manual, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	table := regexp.MustCompile(`(?m)^\| Command \| Does \|\n(\|.*\n)*`)
	switch {
	case *update:
		if err := os.WriteFile(path, table.ReplaceAllLiteral(manual, []byte(Reference())), 0o600); err != nil {
			t.Fatal(err)
		}
	case string(table.Find(manual)) != Reference():
		t.Error("docs/testing.md is out of date: run go test ./engine/internal/testkit/script -update")
	}
}
