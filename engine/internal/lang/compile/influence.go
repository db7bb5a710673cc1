package compile

import (
	"math"
	"slices"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// A tracing follows the results of a reconcile's steps, to find what bears on which objects it applies.
type tracing struct {
	*compiler
	// root is the scope that a file begins with.
	root *expression.Scope
	// self holds what steps have written to the subject, which later ones see at once.
	self, steps, errors *influence.Value
	plugins             []*program.Step
	// deciding bears on which objects are applied.
	deciding *influence.Cause
	// written is what a later run finds in self. The token writer bears on each write that is added to it.
	written *influence.Value
	writer  int
	// keys has a token for each key of a step's output, and tokens counts all that have been given out.
	keys   map[outputKey]int
	tokens int
	// again means that the steps have been traced before, so there is nothing new to report.
	again bool
}

type outputKey struct {
	step *program.Step
	name string
}

// token gives a number that no step has, to follow something other than a step's result.
func (t *tracing) token() int {
	t.tokens++
	return math.MaxInt - t.tokens
}

// surroundings are what the steps around a step, and before it, give it.
type surroundings struct {
	scope *expression.Scope
	// gate bears on whether the step runs, how often and in which cluster.
	gate *influence.Cause
	// cluster is the last of those alone.
	cluster *influence.Cause
	// pruneMeant means that the step, or one around it, has prune: true.
	once, pruneMeant bool
}

// traceInfluence fills in Decides and Unsteady for the steps of a reconcile, and refuses deletes that follow readiness.
func (c *compiler) traceInfluence() {
	if c.exhausted() {
		return
	}
	t := &tracing{compiler: c, keys: map[outputKey]int{}}
	t.writer = t.token()
	t.root = expression.NewScope(nil).
		WithFunc("self", func() any { return t.self }).
		WithFunc("steps", func() any { return t.steps }).
		WithFunc("errors", func() any { return t.errors })
	t.list(c.program.Steps, surroundings{scope: t.root})
	t.traceFeedback()
	deciding := t.deciding.Steps()
	for _, s := range t.plugins {
		s.Decides = deciding[s.Ordinal]
	}
	for key, token := range t.keys {
		if deciding[token] {
			key.step.DecidingKeys = append(key.step.DecidingKeys, key.name)
		}
	}
}

// list returns the steps' outputs by id, and what bears on their failing.
func (t *tracing) list(steps []*program.Step, at surroundings) (outputs *influence.Value, failing *influence.Cause) {
	outerSteps, outerErrors := t.steps, t.errors
	defer func() { t.steps, t.errors = outerSteps, outerErrors }()
	for _, s := range steps {
		output, its := t.step(s, at)
		failing = influence.Join(failing, its)
		if s.Let != nil {
			for _, binding := range s.Let.Bindings {
				at.scope = at.scope.With(binding.Name, output.Field(binding.Name))
			}
		}
		if s.ID != "" {
			outputs, t.steps, t.errors = outputs.Set(s.ID, output), t.steps.Set(s.ID, output), t.errors.Set(s.ID, influence.Of(its))
		}
	}
	return outputs, failing
}

func (t *tracing) step(s *program.Step, at surroundings) (output *influence.Value, failing *influence.Cause) {
	var items *influence.Cause
	items, at.scope = s.For.Trace(at.scope)
	condition := s.If.Trace(at.scope)
	// This bears on what the step gives, and takes no object away.
	timing := s.After.Trace(at.scope)
	if s.Once != nil {
		wanted := s.Once.Value.Trace(at.scope).All().WithoutReadiness()
		timing, at.once = influence.Join(timing, wanted), true
		if _, hidden := at.scope.Lookup("previous"); !hidden {
			at.scope = at.scope.With("previous", influence.Of(wanted))
		}
	}
	cluster := s.Cluster.Trace(at.scope).All()
	gate := influence.Join(items, condition, cluster)
	at.gate, at.cluster = influence.Join(at.gate, gate), influence.Join(at.cluster, cluster)
	if at.pruneMeant = at.pruneMeant || t.pruneMeant[s]; s.Applies && !at.once && !at.pruneMeant && !t.again {
		s.Unsteady.If, s.Unsteady.For = condition.Unsteady(), items.Unsteady()
	}

	output, failing = t.perform(s, at)
	failing = influence.Join(failing, gate, timing, s.Timeout.Trace(at.scope).All()).WithoutReadiness()
	if output = output.With(influence.Join(condition, cluster, timing.WithoutReadiness())); s.Continue && s.Let == nil {
		output = output.With(failing)
	}
	if s.For != nil {
		output = influence.ListOf(output, influence.Join(items, output.Whole()))
	}
	return output, failing
}

func (t *tracing) perform(s *program.Step, at surroundings) (output *influence.Value, failing *influence.Cause) {
	switch {
	case s.Let != nil:
		for _, binding := range s.Let.Bindings {
			bound := binding.Value.Trace(at.scope)
			if s.Continue {
				// It is nil if any part of it fails.
				bound = bound.With(bound.All())
			}
			output, at.scope = output.Set(binding.Name, bound), at.scope.With(binding.Name, bound)
		}
		return output, output.All()
	case s.Group != nil:
		steps := s.Group.Steps
		if s.Group.Finally != nil {
			steps = slices.Concat(steps, s.Group.Finally.Steps)
		}
		return t.list(steps, at)
	case s.File != nil:
		return t.file(s.File, at)
	case s.Plugin != nil && s.Plugin.Input != nil:
		return t.plugin(s, at)
	}
	return nil, nil
}

func (t *tracing) file(file *program.File, at surroundings) (*influence.Value, *influence.Cause) {
	scope := t.root
	var with *influence.Cause
	for _, binding := range file.With {
		bound := binding.Value.Trace(at.scope)
		scope, with = scope.With(binding.Name, bound), influence.Join(with, bound.All())
	}
	outerSteps, outerErrors := t.steps, t.errors
	defer func() { t.steps, t.errors = outerSteps, outerErrors }()
	at.scope, t.steps, t.errors = scope, nil, nil
	output, failing := t.list(file.Steps, at)
	return output, influence.Join(failing, with)
}
