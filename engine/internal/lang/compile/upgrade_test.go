package compile_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/steps"
)

// An upgrade edits the shipped workflows under the ticks and onces that are in progress. Those know a step with no id
// by its text, and have only the variables that they captured. The files say what the first release stored, and so are
// never written again.
func TestShippedWorkflowsGoOnWithTheFiringsOfTheFirstRelease(t *testing.T) {
	for _, name := range []string{"cnsbench", "min-cpu-freq"} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join("testdata", "first-release", name+".txt"))
			if err != nil {
				t.Fatal(err)
			}
			released := strings.Split(strings.TrimSpace(string(text)), "\n")
			effects, captures := firingsOf(t, filepath.Join("../../../../workflows", name))
			for _, line := range released {
				if strings.Contains(line, " uses ") && !slices.Contains(effects, line) {
					t.Errorf("an id or a text on the way to this step has changed, so it would run twice: %s", line)
				}
			}
			for _, line := range captures {
				once, _, _ := strings.Cut(line, " ")
				existed := slices.ContainsFunc(released, func(old string) bool { return strings.HasPrefix(old, once+"/") })
				if existed && !slices.Contains(released, line) {
					t.Errorf("%s, which was not captured", line)
				}
			}
		})
	}
}

// firingsOf lists the keys that lead to each step of a tick or once that changes something, and what each once captures.
func firingsOf(t *testing.T, folder string) (effects, captures []string) {
	from, err := source.Open(folder, nil)
	if err != nil {
		t.Fatal(err)
	}
	programs, err := compile.Load(from, compile.Options{Steps: steps.Builtin(), Namespace: "flowd"})
	if err != nil {
		t.Fatal(err)
	}
	harmless := []string{"compute-min-freq", "fail", "get-object", "list-objects", "render-template", "wait-for-condition"}
	var visit func(path string, s *program.Step)
	visitAll := func(path string, list []*program.Step) {
		for _, s := range list {
			visit(path+"/"+s.Key, s)
		}
	}
	visit = func(path string, s *program.Step) {
		switch {
		case s.Group != nil:
			visitAll(path, s.Group.Steps)
		case s.File != nil:
			visitAll(path, s.File.Steps)
		case s.Plugin != nil && !slices.Contains(harmless, s.Plugin.Definition.Name):
			effects = append(effects, path+" uses "+s.Plugin.Definition.Name)
		}
	}
	for _, cron := range programs[0].Crons {
		visitAll("cron:"+cron.Key, cron.Steps)
	}
	for _, path := range slices.Sorted(maps.Keys(programs[0].Onces)) {
		s := programs[0].Onces[path]
		visit("once:"+path, s)
		for _, name := range slices.Sorted(maps.Keys(s.Once.Reads.Variables)) {
			captures = append(captures, "once:"+path+" reads "+name)
		}
		for _, id := range slices.Sorted(maps.Keys(s.Once.Reads.Results)) {
			if !slices.ContainsFunc(program.AllSteps(s), func(inner *program.Step) bool { return inner.ID == id }) {
				captures = append(captures, "once:"+path+" reads steps."+id)
			}
		}
	}
	return effects, captures
}
