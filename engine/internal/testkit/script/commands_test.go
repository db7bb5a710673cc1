package script

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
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
		if err := os.WriteFile(path, table.ReplaceAllLiteral(manual, []byte(reference())), 0o600); err != nil {
			t.Fatal(err)
		}
	case string(table.Find(manual)) != reference():
		t.Error("docs/testing.md is out of date: run go test ./engine/internal/testkit/script -update")
	}
}

func reference() string {
	table := "| Command | Does |\n| --- | --- |\n"
	for synopsis, doc := range Commands() {
		table += fmt.Sprintf("| `%s` | %s |\n", strings.ReplaceAll(synopsis, "|", `\|`), doc)
	}
	return table
}
