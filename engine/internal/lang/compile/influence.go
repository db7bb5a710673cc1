package compile

import (
	"math"
	"slices"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/schema"
)

// An influenceAnalysis follows the results of a reconcile's steps, to find those that bear on which objects it applies.
type influenceAnalysis struct {
	problems *schema.Problems
	// root is the scope that a file begins with.
	root *expression.Scope
	// self holds what steps have written to the subject, which later steps see at once.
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
	// again is true once the steps have been traced, so that there is nothing new to report.
	again bool
}

type outputKey struct {
	step *program.Step
	name string
}

// token gives a number that no step has, to follow something other than a step's result.
func (t *influenceAnalysis) token() int {
	t.tokens++
	return math.MaxInt - t.tokens
}

// traceInfluence fills in the program's Feedback, and Decides and Unsteady for the steps of a reconcile. It refuses
// deletes that follow readiness.
func traceInfluence(p *program.Program, problems *schema.Problems) {
	t := &influenceAnalysis{problems: problems, keys: map[outputKey]int{}}
	t.writer = t.token()
	t.root = expression.NewScope(nil).
		WithFunc("self", func() any { return t.self }).
		WithFunc("steps", func() any { return t.steps }).
		WithFunc("errors", func() any { return t.errors })
	t.trace(program.Reconcile{Program: p}, false)
	p.Feedback = t.traceFeedback(p)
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

// An effect holds what bears on the output of one or more steps, and on their failing.
type effect struct {
	output  *influence.Value
	failing *influence.Cause
}

// An influenceWalk holds what a step gets from the steps around it and before it. Each step and list gets a copy.
type influenceWalk struct {
	*influenceAnalysis
	scope *expression.Scope
	// gate bears on whether the step runs, how often and in which cluster. cluster bears on the last of these alone.
	gate, cluster *influence.Cause
	// pruneMeant is true if the step, or one around it, has prune: true.
	once, pruneMeant bool
	// current is the step at hand, and sofar the effect of those before it in its list.
	current *program.Step
	sofar   effect
}

func (t *influenceAnalysis) trace(node program.Node, once bool) {
	program.Walk(&influenceWalk{influenceAnalysis: t, scope: t.root, once: once}, node)
}

func (w *influenceWalk) Visit(node program.Node, inside program.Inside[effect]) effect {
	switch node := node.(type) {
	case *program.Step:
		w.record(node, w.step(node, inside))
		return effect{}
	case *program.Plugin:
		return w.plugin(w.current)
	case *program.Let:
		return w.let(node)
	case *program.File:
		return w.file(node, inside)
	case program.Status:
		w.status(node)
		return effect{}
	case *program.Finally:
		// Its steps count as the last of the group's.
		return inside(w)
	}
	return w.list(inside)
}

// list gives the steps' outputs by id.
func (w influenceWalk) list(inside program.Inside[effect]) effect {
	steps, errors := w.steps, w.errors
	w.sofar = effect{}
	inside(&w)
	w.steps, w.errors = steps, errors
	return w.sofar
}

// record shows a step's effect to the steps after it.
func (w *influenceWalk) record(s *program.Step, e effect) {
	w.sofar.failing = influence.Join(w.sofar.failing, e.failing)
	if s.Let != nil {
		for _, binding := range s.Let.Bindings {
			w.scope = w.scope.With(binding.Name, e.output.Field(binding.Name))
		}
	}
	if s.ID != "" {
		w.sofar.output = w.sofar.output.Set(s.ID, e.output)
		w.steps, w.errors = w.steps.Set(s.ID, e.output), w.errors.Set(s.ID, influence.Of(e.failing))
	}
}

func (w influenceWalk) step(s *program.Step, inside program.Inside[effect]) effect {
	var items *influence.Cause
	items, w.scope = s.For.Trace(w.scope)
	condition := s.If.Trace(w.scope)
	// after and once bear on the step's output, but never on which objects exist.
	timing := s.After.Trace(w.scope)
	if s.Once != nil {
		wanted := s.Once.Value.Trace(w.scope).All().WithoutReadiness()
		timing, w.once = influence.Join(timing, wanted), true
		if _, hidden := w.scope.Lookup("previous"); !hidden {
			w.scope = w.scope.With("previous", influence.Of(wanted))
		}
	}
	cluster := s.Cluster.Trace(w.scope).All()
	gate := influence.Join(items, condition, cluster)
	w.gate, w.cluster = influence.Join(w.gate, gate), influence.Join(w.cluster, cluster)
	if w.pruneMeant = w.pruneMeant || s.PruneMeant; s.Applies && !w.once && !w.pruneMeant && !w.again {
		s.Unsteady.If, s.Unsteady.For = condition.Unsteady(), items.Unsteady()
	}

	w.current = s
	e := inside(&w)
	failing := influence.Join(e.failing, gate, timing, s.Timeout.Trace(w.scope).All()).WithoutReadiness()
	output := e.output.With(influence.Join(condition, cluster, timing.WithoutReadiness()))
	if s.Continue && s.Let == nil {
		output = output.With(failing)
	}
	if s.For != nil {
		output = influence.ListOf(output, influence.Join(items, output.Whole()))
	}
	return effect{output, failing}
}

func (w influenceWalk) let(let *program.Let) effect {
	var output *influence.Value
	for _, binding := range let.Bindings {
		bound := binding.Value.Trace(w.scope)
		if w.current.Continue {
			// It is nil if any part of it fails.
			bound = bound.With(bound.All())
		}
		output, w.scope = output.Set(binding.Name, bound), w.scope.With(binding.Name, bound)
	}
	return effect{output, output.All()}
}

func (w influenceWalk) file(file *program.File, inside program.Inside[effect]) effect {
	scope, steps, errors := w.root, w.steps, w.errors
	var with *influence.Cause
	for _, binding := range file.With {
		bound := binding.Value.Trace(w.scope)
		scope, with = scope.With(binding.Name, bound), influence.Join(with, bound.All())
	}
	w.scope, w.steps, w.errors = scope, nil, nil
	e := w.list(inside)
	w.steps, w.errors = steps, errors
	if file.Declared {
		e.output = e.output.Field(program.OutputsKey)
	}
	return effect{e.output, influence.Join(e.failing, with)}
}

// status notes what the api's status values write to the subject, for a later run to find.
func (w influenceWalk) status(status program.Status) {
	for _, field := range status {
		change := influence.Of(influence.Join(field.Value.Trace(w.scope).All(), influence.Step(w.writer)).WithoutReadiness())
		for _, name := range slices.Backward(append([]string{"status"}, field.Path...)) {
			change = (*influence.Value)(nil).Set(name, change)
		}
		w.written = influence.Either(w.written, change)
	}
}

// maxHops is through how many runs a value is followed, as each copies it from one field of the subject to another.
const maxHops = 3

// traceFeedback traces the steps again with a self that holds what reconciles and ticks have written to it, and adds
// what then decides which objects are applied. The first trace must have ended.
func (t *influenceAnalysis) traceFeedback(p *program.Program) program.Feedback {
	firstRun, byRun, ticks := t.writer, t.written, t.token()
	t.again, t.writer, t.written = true, ticks, nil
	before := len(t.plugins)
	for _, cron := range p.Crons {
		t.trace(cron, true)
	}
	byTicks, tickSteps := t.written, slices.Clone(t.plugins[before:])
	if byRun == nil && byTicks == nil {
		return program.Feedback{}
	}

	all := t.deciding
	for hop := 1; ; hop++ {
		t.self, t.written, t.deciding, t.writer = influence.Either(byRun, byTicks), nil, nil, t.token()
		t.trace(program.Reconcile{Program: p}, false)
		if byRun, all = t.written, influence.Join(all, t.deciding); !t.deciding.Steps()[firstRun] {
			break
		}
		if hop == maxHops {
			// It may go round for ever, so all that is written is taken to bear.
			all = influence.Join(all, byRun.All())
			break
		}
	}
	t.deciding = all
	deciding := all.Steps()
	return program.Feedback{
		Present: deciding[firstRun] || deciding[ticks], FromTicks: deciding[ticks],
		FromTicksReads: slices.ContainsFunc(tickSteps, func(s *program.Step) bool { return deciding[s.Ordinal] }),
	}
}
