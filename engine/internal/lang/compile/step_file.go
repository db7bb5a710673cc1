package compile

import (
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// A handover is what one use of a file gives to it.
type handover struct {
	caller  template.Context
	written *schema.Step
	entries map[string]*schema.Node
	// complete is false if a problem hides some of the entries.
	complete bool

	bindings  []program.Binding
	variables []template.Variable
}

// file compiles a step that uses a file of steps. It reports false if a problem hides some of those.
func (c *stepCompiler) file(f *frame, written *schema.Step) (_ *program.File, readable bool) {
	h := handover{caller: f.context, written: written, complete: !unsure(written.Origin, "with")}
	if written.With != nil {
		h.entries, h.complete = template.NamedValues(c.problems, written.With, "with", 0)
	}
	uses, _ := given(written.Origin, "uses")
	parsed, err := c.files.readSteps(f.surroundings, written.Uses)
	if err != nil {
		c.problems.Add(uses.Span(), "%v", err)
	}
	if err != nil || parsed.StepFile == nil || !c.hasSteps(parsed, uses) || !c.limits.grow(parsed.values, uses.Span()) {
		h.passAll()
		return &program.File{With: h.bindings}, false
	}

	inner := &frame{surroundings: f.enter(parsed.file), context: f.firing(c.base)}
	inner.context.Guarded, inner.context.Shared = f.context.Guarded, true
	if parsed.IsDeclared() {
		inner.context.Functions = c.library.ofStepFile(inner.surroundings, parsed.StepFile)
		inner.context.Lenient = !h.passInputs(parsed.StepFile)
		inner.context.UnknownHint = `a file sees self, params, workflow and its "inputs"`
	} else {
		h.passAll()
		inner.context.Lenient = !h.complete
		inner.context.UnknownHint = `a file sees self, params, workflow and what is passed in "with"`
	}
	compiled := &program.File{With: h.bindings, Declared: parsed.IsDeclared()}
	compiled.Steps = c.top(inner, parsed.Steps, h.variables...)
	if !compiled.Declared {
		return compiled, !inner.lostID
	}
	return compiled, c.outputs(inner, compiled, parsed.StepFile)
}

func (c *stepCompiler) hasSteps(parsed stepFile, uses *schema.Node) bool {
	if parsed.IsDeclared() && !has(parsed.Origin, "steps") && !has(parsed.Origin, "outputs") && !parsed.Incomplete {
		c.problems.Add(uses.Span(), "%s has no steps", uses.Written()).Hint = `to call its functions, list it under "imports"`
		return false
	}
	return true
}

// pass makes a variable, whose name is a key of a map.
func (h *handover) pass(name string, in *schema.Node, compiled *template.Template, t *typecheck.Type, values ...*schema.Node) {
	h.bindings = append(h.bindings, program.Binding{Name: name, Value: compiled})
	h.variables = append(h.variables, template.Typed(name, t, values...).NamedIn(in))
}

// passAll makes a variable of each entry, for a file that declares no inputs.
func (h *handover) passAll() {
	for _, name := range slices.Sorted(maps.Keys(h.entries)) {
		n := h.entries[name]
		h.pass(name, h.written.With, h.caller.Binding(n, "with."+name), h.caller.BindingType(n), n)
	}
}

// passInputs makes a variable of each input. It reports false if a problem hides some of those.
func (h *handover) passInputs(file *schema.StepFile) (complete bool) {
	inputs, problems := &schema.Node{Kind: schema.Map}, h.caller.Problems
	if n, ok := given(file.Origin, "inputs"); ok {
		inputs = n
	}
	declared, complete := template.NamedValues(problems, inputs, "inputs", 0)
	complete = complete && !unsure(file.Origin, "inputs")
	names := slices.Sorted(maps.Keys(declared))
	misspelt := map[string]bool{}
	for name, n := range h.entries {
		if declared[name] != nil {
			continue
		}
		h.caller.Binding(n, "with."+name)
		if misspelt[spelling.Nearest(name, names)] = true; complete {
			problems.Add(keyIn(h.written.With, name), "%s has no input %q", h.written.Uses, name).Hint =
				spelling.Suggest(name, names)
		}
	}
	for _, name := range names {
		input, n := file.Inputs[name], h.entries[name]
		fallback, required := fallbackOf(h.caller, input)
		fallbackType := typecheck.Nil
		if input.Default != nil {
			fallbackType = h.caller.BindingType(input.Default)
		}
		switch {
		case n != nil:
			t := typecheck.Union(h.caller.BindingType(n), fallbackType)
			h.caller.Checker.NoteSpelling(name, keyIn(h.written.With, name))
			h.pass(name, inputs, h.caller.Binding(n, "with."+name).OrElse(fallback), t, n)
		case input.Default != nil:
			h.pass(name, inputs, template.Fixed(fallback, input.Default), fallbackType)
		default:
			h.pass(name, inputs, template.Fixed(nil, declared[name]), typecheck.Nil)
		}
		if n == nil && required && h.complete && !misspelt[name] {
			uses, _ := given(h.written.Origin, "uses")
			problems.Add(uses.Span(), "%s needs the input %q", h.written.Uses, name).Hint = input.Description
		}
	}
	return complete
}

// fallbackOf returns an input's default, and whether it is required.
func fallbackOf(caller template.Context, input schema.Input) (fallback any, required bool) {
	c := template.Context{Problems: caller.Problems, Fixed: expression.NewScope(caller.Fixed.Env())}
	c.UnknownHint = "a default is a fixed value; for any other, write optional: true and use ??"
	optional, _ := setting[bool](c, input.Optional, "optional")
	if fallback, _ = c.Constant(input.Default, "default"); value.IsNil(fallback) {
		fallback = nil
	}
	return fallback, !optional && input.Default == nil && input.Node != nil && !unsure(input.Origin, "default", "optional")
}

func keyIn(n *schema.Node, name string) schema.Span {
	i := slices.IndexFunc(n.Entries, func(entry schema.Entry) bool { return entry.Key.Written() == name })
	return n.Entries[i].Key.Span()
}

// outputs compiles those of a declared file, whose frame has ended, as a let after its steps. It reports false if a
// problem hides some of them.
func (c *stepCompiler) outputs(f *frame, file *program.File, written *schema.StepFile) (readable bool) {
	t := typecheck.WrittenMap(written.Node.Span())
	t.Declared = true
	n, ok := given(written.Origin, "outputs")
	if readable = !unsure(written.Origin, "outputs"); ok {
		outer := c.results.frame
		c.results.frame = f
		defer func() { c.results.frame = outer }()
		s := &program.Step{
			ID: program.OutputsKey, Key: program.OutputsKey, Label: label(f, "outputs", n.Span().Start()),
			Ordinal: c.limits.nextOrdinal(n.Span()), Written: &schema.Step{Origin: schema.Origin{Node: n}, Let: n},
		}
		endReader := c.results.beginReader(s)
		s.Let = compileLet(f, f.context, s.Written, "outputs", &c.results)
		endReader(c.limits.steps)
		file.Steps, readable = append(file.Steps, s), readable && n.Kind == schema.Map && len(s.Let.Bindings) == len(n.Entries)
		for _, output := range s.Let.Bindings {
			t.Put(output.Name, keyIn(n, output.Name), f.context.TypeOfVariable(output.Name))
		}
	}
	if readable {
		c.results.declared[file] = t
	}
	return readable
}
