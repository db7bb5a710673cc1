package compile_test

import (
	"slices"
	"testing"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/steps"
)

// A firing that an earlier release began knows a step with no id by its text, and a once has only what it captured.
func TestCnsbenchGoesOnWithTheFiringsOfTheFirstRelease(t *testing.T) {
	from, err := source.Open("../../../../workflows/cnsbench", nil)
	if err != nil {
		t.Fatal(err)
	}
	programs, err := compile.Load(from, compile.Options{Steps: steps.Builtin(), Namespace: "flowd"})
	if err != nil {
		t.Fatal(err)
	}
	all := program.AllSteps(programs[0])

	// With another key, a tick that had made its delete would make a second.
	for name, key := range map[string]string{"the use of delete.yaml": "#132cb002e4c6", "its delete-object": "#bae93e46eefb"} {
		if !slices.ContainsFunc(all, func(s *program.Step) bool { return s.Key == key }) {
			t.Errorf("the text of %s has changed", name)
		}
	}
	if reads := programs[0].Onces["complete"].Once.Reads; len(reads.Results) > 0 {
		t.Errorf("complete reads the outputs %v, which were not captured", reads.Results)
	}
}
