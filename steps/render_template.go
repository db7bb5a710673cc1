package steps

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/gotemplate"
)

var renderTemplateStep = step.Definition{
	Name:   "render-template",
	Doc:    "Builds a value, or text from a Go template with Sprig's repeatable functions.",
	Output: "The value or the text.",
	New:    func() step.Step { return &renderTemplate{} },
}

type renderTemplate struct {
	Template any            `json:"template" oneof:"source" doc:"A value, with expressions and directives."`
	Text     string         `json:"text" oneof:"source" doc:"A Go template. It sees .self, .params and .workflow, and each of vars."`
	File     step.File      `json:"file" oneof:"source" doc:"A file that holds a Go template, relative to this one."`
	Vars     map[string]any `json:"vars" doc:"Values for the Go template, as .name."`
	As       string         `json:"as" enum:"value,json,yaml" doc:"The output's form. Rendered text is first read as YAML or JSON. By default a template gives a value, and text stays as it is."`
}

func (s renderTemplate) source() (name, text string) {
	if s.File.Name != "" {
		return s.File.Name, s.File.Text
	}
	return "text", s.Text
}

func (s renderTemplate) Validate() error {
	if s.Template == nil {
		return gotemplate.Check(s.source())
	}
	if s.Vars != nil {
		return errors.New("vars are for text and file; for a template, name values with let")
	}
	return nil
}

// templateVariables are those that a Go template sees beside its vars.
var templateVariables = []string{"self", "params", "workflow"}

func (renderTemplate) Shape() step.Shape {
	return step.Shape{Template: step.Template{Text: "text", File: "file", Data: "vars", Variables: templateVariables}}
}

func (s renderTemplate) Needs(n *step.Needs) {
	if s.Template != nil && (s.As == "" || s.As == "value") {
		n.Output(s.Template)
	}
}

func (s renderTemplate) Run(ctx context.Context, call *step.Call) (any, error) {
	output, err := s.render(ctx, call)
	if err != nil {
		return nil, step.Terminal("", err)
	}
	return output, nil
}

func (s renderTemplate) render(ctx context.Context, call *step.Call) (any, error) {
	result := s.Template
	if result == nil {
		data := map[string]any{}
		for _, name := range templateVariables {
			data[name] = call.Variable(name)
		}
		maps.Copy(data, s.Vars)
		name, source := s.source()
		if join := call.Joiner(); s.As == "" && join != nil {
			pieces, err := gotemplate.RenderPieces(ctx, call, name, source, data)
			if err != nil {
				return nil, err
			}
			return join(pieces)
		}
		if s.As == "" {
			return gotemplate.Render(ctx, call, name, source, data)
		}
		text, embedded, err := gotemplate.RenderDocument(ctx, call, name, source, data)
		if err != nil {
			return nil, err
		}
		if err := affordParsing(call, text); err != nil {
			return nil, err
		}
		if result, err = step.FromYAML(text); err != nil {
			return nil, fmt.Errorf("what %s renders is not YAML: %w", name, err)
		}
		if err := concealEmbedded(call, embedded, data, result); err != nil {
			return nil, err
		}
	}
	encode := map[string]func(any) (string, error){"json": step.ToJSON, "yaml": step.ToYAML}[s.As]
	if encode == nil {
		return result, nil
	}
	return encode(result)
}
