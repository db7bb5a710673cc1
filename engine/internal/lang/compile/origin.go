package compile

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
)

// traceOrigins follows values from where they are made to the inputs of steps. Each input learns which of its parts may
// come from a Secret, and text that reaches an input with a syntax is put together by that syntax's rules.
func traceOrigins(p *program.Program) {
	var self *influence.Value
	if slices.ContainsFunc(p.Watches, func(w program.Watch) bool { return secret.IsKind(w.APIVersion, w.Kind) }) {
		self = input.SecretObject
	}
	w := newOriginWalk(p, self)
	for _, connection := range p.Connections {
		connection.TraceOrigins(w.root, w.workflow.Seams)
	}
	program.Walk(w, program.Reconcile{Program: p})
	for _, cron := range p.Crons {
		program.Walk(w, cron)
	}
	for _, once := range slices.Backward(p.Recalled) {
		w.recalled = withPath(w.recalled, strings.Split(once.Once.Path, "/"), w.remembered[once])
	}
	w.steps = w.recalled
	program.Walk(w, program.Steps(p.Teardown))
	w.workflow.Seams.Finish()
}

func withPath(outputs *influence.Value, ids []string, output *influence.Value) *influence.Value {
	if len(ids) > 1 {
		output = withPath(outputs.Field(ids[0]), ids[1:], output)
	}
	return outputs.Set(ids[0], output.With(foreign))
}

var foreign = influence.Having(influence.Foreign)

// traceStoredOrigins does so for a stored finally. The steps before it are gone, so any variable may hold a secret.
func traceStoredOrigins(p *program.Program, variables, recalled []string) {
	unknown := influence.Of(influence.Having(influence.Secret | influence.Foreign | influence.Escaped))
	w := newOriginWalk(p, input.SecretObject)
	for _, name := range variables {
		w.scope = w.scope.With(name, unknown)
	}
	for _, id := range recalled {
		w.recalled = w.recalled.Set(id, unknown)
	}
	w.steps = unknown
	program.Walk(w, p)
	w.workflow.Seams.Finish()
}

// An originWalk holds what a step gets from the steps around it and before it. Each step and list gets a copy.
type originWalk struct {
	workflow input.Workflow
	// root is the scope that a file begins with.
	root, scope *expression.Scope
	// steps is that variable, and outputs the part of it that the list at hand has added.
	steps, outputs *influence.Value
	// shown is what the scope was last given as steps.
	shown *influence.Value
	// remembered gathers the output of each once, and recalled is what of those a teardown's files begin with as steps.
	remembered map[*program.Step]*influence.Value
	recalled   *influence.Value
}

func newOriginWalk(p *program.Program, self *influence.Value) *originWalk {
	writesSecret := func(s *program.Step) bool {
		return s.Plugin != nil && s.Plugin.Input != nil && s.Plugin.Input.MayWriteSecret()
	}
	workflow := input.Workflow{Seams: &template.Seams{}, WritesSecrets: slices.ContainsFunc(program.AllSteps(p), writesSecret)}
	root := expression.Origins().With("self", self.With(foreign)).With("request", influence.Of(foreign))
	return &originWalk{workflow: workflow, root: root, scope: root, remembered: map[*program.Step]*influence.Value{}}
}

func (w *originWalk) Visit(node program.Node, inside program.Inside[*influence.Value]) *influence.Value {
	inner := *w
	switch node := node.(type) {
	case *program.Step:
		w.record(node, inner.step(node, inside))
		return nil
	case *program.Plugin:
		if node.Input == nil {
			return nil
		}
		return node.Input.TraceOrigins(w.scope, w.workflow)
	case *program.Let:
		return w.bind(node.Bindings, true)
	case program.Status:
		inner.showSteps()
		for _, field := range node {
			field.Origin = field.Value.Origin(inner.scope, w.workflow.Seams)
		}
		return nil
	case *program.Finally:
		return inside(w)
	case *program.Cron:
		inner.scope = node.For.Origin(w.scope, w.workflow.Seams)
	case *program.File:
		inner.scope, inner.steps, inner.shown = withBindings(w.root, node.With, w.bind(node.With, false)), w.recalled, nil
	}
	inner.outputs = nil
	inside(&inner)
	if file, isFile := node.(*program.File); isFile && file.Declared {
		return inner.outputs.Field(program.OutputsKey)
	}
	return inner.outputs
}

// showSteps brings the variable steps up to date, unless one of the author's has the same name.
func (w *originWalk) showSteps() {
	if found := lookUp(w.scope, "steps"); found == w.shown {
		w.scope, w.shown = w.scope.With("steps", w.steps), w.steps
	}
}

func (w originWalk) step(s *program.Step, inside program.Inside[*influence.Value]) *influence.Value {
	w.showSteps()
	w.scope = s.For.Origin(w.scope, w.workflow.Seams)
	if s.Once != nil {
		wanted := s.Once.Value.Origin(w.scope, w.workflow.Seams)
		w.scope = w.scope.With("previous", influence.Either(lookUp(w.scope, "previous"), wanted).With(foreign))
	}
	output := inside(&w)
	if s.Once != nil {
		if w.remembered[s] = output; s.Once.InLoop {
			w.remembered[s] = influence.ListOf(output, nil)
		}
	}
	if s.For != nil {
		return influence.ListOf(output, nil)
	}
	return output
}

func lookUp(scope *expression.Scope, name string) *influence.Value {
	found, _ := scope.Lookup(name)
	origin, _ := found.(*influence.Value)
	return origin
}

// record shows a step's output to the steps after it.
func (w *originWalk) record(s *program.Step, output *influence.Value) {
	if s.Let != nil {
		w.scope = withBindings(w.scope, s.Let.Bindings, output)
	}
	if s.ID != "" {
		output = output.With(foreign)
		w.steps, w.outputs = w.steps.Set(s.ID, output), w.outputs.Set(s.ID, output)
	}
}

// bind gives the bindings as a map. If chained, each sees those before it.
func (w originWalk) bind(bindings []program.Binding, chained bool) (bound *influence.Value) {
	for _, binding := range bindings {
		origin := binding.Value.Origin(w.scope, w.workflow.Seams)
		if bound = bound.Set(binding.Name, origin); chained {
			w.scope = w.scope.With(binding.Name, origin)
		}
	}
	return bound
}

func withBindings(scope *expression.Scope, bindings []program.Binding, bound *influence.Value) *expression.Scope {
	for _, binding := range bindings {
		scope = scope.With(binding.Name, bound.Field(binding.Name))
	}
	return scope
}
