// Package input checks a step's `with` and fills the step's struct from it, as engine/step describes.
// It knows no particular step.
package input

import (
	"errors"
	"reflect"
	"sync"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/syntax"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// An Input is a compiled `with`. It is safe for concurrent use.
type Input struct {
	definition step.Definition
	shape      *shape
	// template is nil if there is no `with`.
	template *template.Template
	root     *location
	// calls is askOutline, which it calls only once.
	calls func() ([]sortOfCall, bool)
	// connections are those that it names.
	connections []*Connection
	// with and writes say where each part of the input, and of an object that the step writes, may come from.
	with, writes *influence.Value
	// readsSecrets means that the step may fetch some by itself.
	readsSecrets bool
	// outputSyntax is that of an input which the step's output may reach, if there is one.
	outputSyntax syntax.Syntax
}

// A Use is one use of a plugin in a workflow.
type Use struct {
	Definition step.Definition
	// With is nil if not given.
	With *schema.Node
	// At is where to report what concerns the input as a whole.
	At schema.Span
	// Once means that the step is in a tick or under once.
	Once bool
	// ReadFile gives the text of a step.File, and OwnFinalizer is told of each step.Finalizer.
	ReadFile     func(name string) (string, error)
	OwnFinalizer func(name string, at schema.Span)
	// ReadFiles gives the content of a step.Files.
	ReadFiles func(name, ignoreFile string) (map[string]string, error)
	// Connect compiles the connection that a step.Connection names.
	Connect func(name string, settings Settings) (*Connection, error)
}

// ErrReported is for a name that cannot be resolved, because of a problem that has been reported.
var ErrReported = errors.New("its cause has been reported")

// Compile checks all that can be known of the input at load. If it reports a problem, the result must not be used.
func Compile(c template.Context, use Use) *Input {
	defer func() {
		if cause := recover(); cause != nil {
			c.Problems.Add(use.At, "step %s panicked: %v", use.Definition.Name, cause)
		}
	}()
	described, err := describe(use.Definition)
	if err != nil {
		c.Problems.Add(use.At, "step %s cannot be used: %v", use.Definition.Name, err)
		return nil
	}
	in := &Input{
		definition: use.Definition, shape: described,
		root: &location{node: use.With, place: template.Place{Span: use.At, Path: "with"}},
	}
	in.calls = sync.OnceValues(in.askOutline)
	var sketch any
	if use.With != nil {
		in.template = c.Input(use.With, "with", guide{shape: described, use: &use, connections: &in.connections})
		sketch = in.template.Sketch()
		if err := handle(c.Fixed, sketch); err != nil {
			c.Problems.Add(use.At, "while loading, %v", err)
			return in
		}
	}
	d := &decoder{}
	filled, known := in.fill(d, sketch)
	if d.report(c.Problems); len(d.mistakes) > 0 || !known {
		return in
	}
	if !d.incomplete {
		if err := validate(filled, in.root.place); err != nil {
			template.Report(c.Problems, err)
			return in
		}
	}
	// A boolean that is not known yet may be the one that makes the step safe to repeat. The run checks again.
	if risky, ok := filled.(step.Unrepeatable); ok && !use.Once && !d.booleanUnknown {
		if what := risky.Unrepeatable(); what != "" {
			c.Problems.Add(use.At, "%s is allowed only in a tick or under once", what)
		}
	}
	return in
}

// handle charges for checking what is known of an input at load.
func handle(fixed *expression.Scope, sketch any) error {
	defer fixed.Env().Budget.Repay()
	return fixed.Env().Budget.Handle(sketch)
}

// Build makes the step for one run. It shares values with the scope. The error is Terminal.
func (in *Input) Build(scope *expression.Scope) (step.Step, error) {
	with, err := in.evaluate(scope)
	if in.giveKeys(with, scope.Env().Secrets); err != nil {
		return nil, err
	}
	d := &decoder{env: scope.Env()}
	filled, _ := in.fill(d, with)
	if err := d.err(); err != nil {
		return nil, err
	}
	if err := validate(filled, in.root.place); err != nil {
		return nil, err
	}
	return filled, nil
}

func (in *Input) evaluate(scope *expression.Scope) (any, error) {
	if in.template == nil {
		return nil, nil
	}
	with, err := in.template.Eval(scope)
	if err != nil {
		return nil, err
	}
	if err := scope.Env().Budget.Handle(with); err != nil {
		return nil, in.root.place.Errorf("%w", err)
	}
	return with, nil
}

func (in *Input) fill(d *decoder, with any) (filled step.Step, known bool) {
	if with == nil {
		with = map[string]any{}
	}
	filled = in.definition.New()
	return filled, d.decode(with, in.shape, reflect.ValueOf(filled).Elem(), in.root)
}

func validate(filled any, at template.Place) error {
	if validator, ok := filled.(step.Validator); ok {
		if err := validator.Validate(); err != nil {
			return at.Errorf("%w", err)
		}
	}
	return nil
}

// Span is the place of the step's name.
func (in *Input) Span() schema.Span { return in.root.place.Span }
