package compile

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// followInput follows the values that a step is given: into its inputs, and into its Go templates, which may be among
// the files that it names. It returns the type of the step's output, if that is one of the inputs.
func followInput(context template.Context, in *input.Input, with *schema.Node, files []*schema.Node) *typecheck.Type {
	if context.Checker == nil || in == nil || with == nil {
		return nil
	}
	shape, passedOn := in.Shape(), in.PassedOn()
	given, wanted := context.TypeOf(in.Eager()), in.Type()
	// These are followed further than to the step.
	for _, name := range slices.Concat(shape.Applies, []string{shape.Patch, shape.Status, shape.Fields, shape.Template.Data, passedOn}) {
		if _, isInput := wanted.Fields[name]; isInput {
			wanted.Fields[name] = typecheck.Nil
		}
	}
	context.Checker.Offer(given, wanted)
	followTemplates(context, shape.Template, with, given, files)
	if passedOn == "" {
		return nil
	}
	if given.IsWrittenMap() && with.Get(passedOn) != nil {
		return given.Fields[passedOn]
	}
	output, _ := given.Field(passedOn)
	return output
}

func followTemplates(context template.Context, shape step.Template, with *schema.Node, given *typecheck.Type, files []*schema.Node) {
	if shape.Data == "" && len(shape.Variables) == 0 {
		return
	}
	variables := &typecheck.Type{Sort: typecheck.Map, Fields: map[string]*typecheck.Type{}}
	for _, name := range shape.Variables {
		variables.Fields[name] = context.TypeOfVariable(name)
	}
	values, _ := given.Field(shape.Data)
	var sources []*schema.Node
	if text, isText := with.Get(shape.Text).Text(); isText && !strings.Contains(text, "${{") {
		sources = append(sources, with.Get(shape.Text))
	}
	if with.Get(shape.File) != nil && len(files) == 1 {
		sources = append(sources, files...)
	}
	if literal := with.Get(shape.Literal); literal != nil && literal.Value != false {
		sources = nil
	}
	if len(sources) == 0 {
		context.Checker.Escape(values)
	}
	for _, source := range sources {
		context.Checker.CheckGoTemplate(source, variables.Merging(values))
	}
}
