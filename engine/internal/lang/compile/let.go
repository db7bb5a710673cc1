package compile

import (
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

// compileLet compiles a let step, and declares its names for the rest of the frame.
func compileLet(f *frame, context template.Context, written *schema.Step, field string, results *results) *program.Let {
	problems := context.Problems
	if has(written.Origin, "for") {
		problems.Add(keySpan(written.Origin, "for"), "let takes no for").Hint =
			"build a list with $for or map(), or loop over a group"
	}
	entries, complete := template.NamedValues(problems, written.Let, field, context.Declared())
	context.Lenient = context.Lenient || !complete
	bindings, typeOf := context.Let(written.Let, entries, field)

	// If the let is skipped or fails, each name keeps its outer meaning.
	mayBeSkipped := written.If != nil || written.OnError == "continue"
	names := slices.Sorted(maps.Keys(entries))
	if outer, _ := f.context.Lookup("steps"); mayBeSkipped && entries["steps"] != nil && outer.Check != nil {
		// So a use of a name `steps` may read any step's output.
		names = slices.DeleteFunc(names, func(name string) bool { return name == "steps" })
		readsAll := func(template.Use) bool { return results.checkSteps(template.Use{}) }
		f.context = f.context.Declare(template.Variable{Name: "steps", Check: readsAll})
	}
	let, output := &program.Let{Bindings: bindings}, typecheck.WrittenMap(written.Node.Span())
	for _, name := range names {
		t, values := typeOf(name), []*schema.Node{entries[name]}
		if mayBeSkipped {
			t, values = typecheck.Union(t, context.TypeOfVariable(name)), append(values, context.ValuesOf(name)...)
		}
		variable := template.Typed(name, t, values...).NamedIn(written.Let)
		f.context = f.context.Declare(variable)
		output.Put(name, variable.At, t)
	}
	if context.Checker != nil && complete && len(names) == len(entries) {
		output.Declared, results.lets[let] = true, context.Checker.Finish(output, nil)
	}
	f.context.Lenient = f.context.Lenient || !complete
	return let
}
