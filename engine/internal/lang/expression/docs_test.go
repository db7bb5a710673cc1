package expression

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
)

func readManual(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("../../../../docs/expressions.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// rows returns the cells of every table whose header holds the given text.
func rows(manual, header string) [][]string {
	var all [][]string
	for block := range strings.SplitSeq(manual, "\n\n") {
		lines := strings.Split(strings.TrimSpace(block), "\n")
		if !strings.Contains(lines[0], header) {
			continue
		}
		for _, line := range lines[2:] {
			line = strings.ReplaceAll(line[2:len(line)-2], " | ", "\t")
			all = append(all, strings.Split(strings.ReplaceAll(line, `\|`, "|"), "\t"))
		}
	}
	return all
}

func TestManualExamples(t *testing.T) {
	manual := readManual(t)
	_, rest, _ := strings.Cut(manual, "```json")
	sample, _, _ := strings.Cut(rest, "```")
	self, err := value.FromJSON(sample)
	if err != nil {
		t.Fatal(err)
	}
	examples := rows(manual, "| Example | Result |")
	if len(examples) < len(Functions()) {
		t.Fatalf("found only %d examples", len(examples))
	}
	for _, cells := range examples {
		source, want := strings.Trim(cells[len(cells)-2], "`"), strings.Trim(cells[len(cells)-1], "`")
		if got := show(evalWith(&Env{Now: testClock, Random: func(n int) []byte { return make([]byte, n) }}, map[string]any{"self": self}, source)); got != want {
			t.Errorf("%s gives %s, the manual says %s", source, got, want)
		}
	}
}

func TestManualListsEveryName(t *testing.T) {
	manual := readManual(t)
	var listed []string
	for _, cells := range rows(manual, "| Function |") {
		name, _, _ := strings.Cut(strings.Trim(cells[0], "`"), "(")
		listed = append(listed, name)
		if !strings.Contains(cells[2], name+"(") {
			t.Errorf("the example for %s does not call it", name)
		}
	}
	if slices.Sort(listed); !slices.Equal(listed, Functions()) {
		t.Errorf("the manual lists the functions\n%v, want\n%v", listed, Functions())
	}

	listed = nil
	for _, cells := range rows(manual, "| Method |") {
		for _, match := range regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(cells[0], -1) {
			listed = append(listed, match[1])
		}
	}
	if slices.Sort(listed); !slices.Equal(listed, slices.Sorted(maps.Keys(methods))) {
		t.Errorf("the manual lists the methods %v", listed)
	}
}
