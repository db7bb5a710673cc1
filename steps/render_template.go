package steps

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/gotemplate"
)

var renderTemplateStep = step.Definition{
	Name:   "render-template",
	Doc:    "Builds a value, or text from a Go template with Sprig's repeatable functions.",
	Output: "The value, the text or the list of objects.",
	New:    func() step.Step { return &renderTemplate{} },
}

type renderTemplate struct {
	Template any            `json:"template" oneof:"source" doc:"A value, with expressions and directives."`
	Text     string         `json:"text" oneof:"source" doc:"A Go template. It sees .self, .params and .workflow, and each of vars."`
	File     step.File      `json:"file" oneof:"source" doc:"A file that holds a Go template, relative to this one."`
	Vars     map[string]any `json:"vars" doc:"Values for the Go template, as .name."`
	Literal  bool           `json:"literal" doc:"Take the text or the file as it is, and not as a Go template."`
	As       string         `json:"as" enum:"value,json,yaml,documents" doc:"The output's form. Rendered text is first read as YAML or JSON; with documents, as any number of Kubernetes objects, which make a list. By default a template gives a value, and text stays as it is."`
}

func (s renderTemplate) source() (name, text string) {
	if s.File.Name != "" {
		return s.File.Name, s.File.Text
	}
	return "text", s.Text
}

func (s renderTemplate) Validate() error {
	switch {
	case s.Template != nil && s.Vars != nil:
		return errors.New("vars are for text and file; for a template, name values with let")
	case s.Template != nil && s.Literal:
		return errors.New("literal is for text and file")
	case s.Template != nil && s.As == asDocuments:
		return errors.New("as: documents is for text and file; a template can be a list of objects as it is")
	case s.Literal && s.Vars != nil:
		return errors.New("a literal text has no use for vars")
	case s.Template != nil, s.Literal:
		return nil
	}
	return gotemplate.Check(s.source())
}

const asDocuments = "documents"

// templateVariables are those that a Go template sees beside its vars.
var templateVariables = []string{"self", "params", "workflow"}

func (renderTemplate) Shape() step.Shape {
	return step.Shape{Template: step.Template{Text: "text", File: "file", Literal: "literal", Data: "vars", Variables: templateVariables}}
}

func (s renderTemplate) Needs(n *step.Needs) {
	if s.Template != nil && (s.As == "" || s.As == "value") {
		n.Output(s.Template)
	}
	name, source := s.source()
	if s.As != asDocuments || !n.Thorough() || !step.Known(source) {
		return
	}
	if !s.Literal && strings.Contains(source, "{{") {
		n.Output(asList(gotemplate.Sketch{Sources: map[string]string{name: source}}.Objects(name)))
	} else if objects, err := s.documents(name, source); err != nil {
		n.Mistake(err)
	} else {
		n.Output(asList(objects))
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
	if name, source := s.source(); s.Literal && s.As == "" {
		return source, nil
	} else if s.Literal {
		var err error
		if result, err = s.parse(call, name, source); err != nil {
			return nil, err
		}
		call.Conceal(result, source)
	} else if result == nil {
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
		if result, err = s.parse(call, name, text); err != nil {
			return nil, err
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

func (s renderTemplate) parse(call *step.Call, name, text string) (any, error) {
	if err := affordParsing(call, text); err != nil {
		return nil, err
	}
	if !s.Literal {
		name = "what " + name + " renders"
	}
	if s.As == asDocuments {
		objects, err := s.documents(name, text)
		return asList(objects), err
	}
	result, err := step.FromYAML(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not YAML: %w", name, err)
	}
	return result, nil
}

// documents takes a literal file with no object for a download that has failed, which must prune nothing.
func (s renderTemplate) documents(name, text string) ([]step.Object, error) {
	objects, err := step.Documents(name, text)
	if err == nil && len(objects) == 0 && s.Literal && s.File.Name != "" {
		err = fmt.Errorf("%s holds no object", name)
	}
	return objects, err
}
