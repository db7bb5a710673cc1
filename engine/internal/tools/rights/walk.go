package rights

import (
	"cmp"
	"maps"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
)

// mostVisits bounds the work on nested loops. Past it, each loop is looked at once, with unknown items.
const mostVisits = 100_000

// A walk follows every way that a run for one subject may take. Its values are those of package partial.
type walk struct {
	*analysis
	self subject
	// root is the scope that a file begins with.
	root *expression.Scope
	// remote means that the steps at hand surely act on another cluster.
	remote bool
	// ordinal is the position of the step at hand.
	ordinal int
}

func (a *analysis) runsOf(self subject, ticks bool) {
	w := walk{analysis: a, self: self}
	a.firstApply = 0
	w.root = a.program.Scope(&expression.Env{Budget: &expression.Budget{}}).With("self", self.value()).With("tick", partial.Unknown).With("previous", partial.Unknown)
	w.list(a.program.Steps, w.top(w.root), nil)
	if self.Kind != "" {
		w.list(a.program.Teardown, w.top(w.root), nil)
	}
	for _, cron := range a.program.Crons {
		timers, _ := w.items(cron.For, w.root)
		for _, scope := range timers {
			if may, _ := cron.If.Estimate(scope); may && ticks {
				w.list(cron.Steps, w.top(scope), nil)
			}
		}
	}
}

func (s subject) value() any {
	if s.Kind == "" {
		return nil
	}
	metadata := map[string]any{"namespace": nil}
	if s.Namespaced {
		metadata["namespace"] = s.namespace
	}
	return partial.Open(map[string]any{"apiVersion": s.GroupVersion().String(), "kind": s.Kind, "metadata": partial.Open(metadata)})
}

// A position is what a step sees. The scope's `steps` reads outputs, which the lists change as they go.
type position struct {
	scope   *expression.Scope
	outputs *map[string]any
}

// top begins a list that sees no other steps.
func (w walk) top(scope *expression.Scope) position {
	outputs := new(partial.Open(map[string]any{}))
	return position{scope.WithFunc("steps", func() any { return *outputs }).With("errors", partial.Unknown), outputs}
}

// list returns the steps' outputs by id.
func (w walk) list(steps []*program.Step, at position, finally *program.Finally) any {
	outer := *at.outputs
	defer func() { *at.outputs = outer }()
	own, atEnd := map[string]any{}, at
	for _, s := range steps {
		output := w.step(s, at)
		if s.Let != nil {
			for _, binding := range s.Let.Bindings {
				at.scope = at.scope.With(binding.Name, partial.Field(output, binding.Name))
				atEnd.scope = atEnd.scope.With(binding.Name, partial.Unknown)
			}
		}
		if s.ID != "" {
			own[s.ID] = output
			*at.outputs = maps.Clone(*at.outputs)
			(*at.outputs)[s.ID] = output
		}
	}
	if finally != nil {
		// The group may have ended at any step.
		*at.outputs = outer
		w.list(finally.Steps, atEnd, nil)
		return partial.Open(own)
	}
	return own
}

func (w walk) items(loop *template.Loop, scope *expression.Scope) (items []*expression.Scope, exact bool) {
	switch {
	case loop == nil:
		return []*expression.Scope{scope}, true
	case w.visits > mostVisits:
		return loop.EstimateAny(scope), false
	}
	return loop.Estimate(scope)
}

func (w walk) step(s *program.Step, at position) any {
	items, exact := w.items(s.For, at.scope)
	outputs := []any{}
	for _, at.scope = range items {
		w.visits++
		may, must := s.If.Estimate(at.scope)
		if !may {
			continue
		}
		output := w.perform(s, at)
		if !exact || !must || s.Continue || s.After != nil {
			output = partial.Perhaps(output)
		}
		outputs = append(outputs, output)
	}
	switch {
	case s.For != nil:
		return outputs
	case len(outputs) == 0:
		return nil
	}
	return outputs[0]
}

func (w walk) perform(s *program.Step, at position) any {
	if w.ordinal = s.Ordinal; s.Once != nil {
		at.scope = at.scope.With("previous", partial.Unknown)
	}
	if s.Cluster != nil {
		w.remote = w.allowKubeconfig(s.Cluster, at.scope) || w.remote
	}
	switch {
	case s.Let != nil:
		values := map[string]any{}
		for _, binding := range s.Let.Bindings {
			values[binding.Name] = binding.Value.Estimate(at.scope)
			at.scope = at.scope.With(binding.Name, values[binding.Name])
		}
		return values
	case s.Group != nil:
		return w.list(s.Group.Steps, at, s.Group.Finally)
	case s.File != nil:
		inner := w.top(w.root)
		for _, binding := range s.File.With {
			inner.scope = inner.scope.With(binding.Name, binding.Value.Estimate(at.scope))
		}
		return w.list(s.File.Steps, inner, nil)
	}
	return w.plugin(s.Plugin, at.scope)
}

// allowKubeconfig allows reading the Secret that a step's `cluster` names, and reports whether it surely names one.
func (w walk) allowKubeconfig(cluster *template.Template, scope *expression.Scope) (certain bool) {
	written := cluster.Estimate(scope)
	if value.IsNil(written) {
		return false
	}
	secret := partial.Field(partial.Present(written), "secret")
	call{w, plugin.Need{Action: plugin.Read, Query: plugin.Query{
		APIVersion: "v1", Kind: "Secret", Name: partial.Text(secret, "name"),
		Namespace: cmp.Or(partial.Text(secret, "namespace"), w.self.namespace, w.program.Namespace),
	}}, cluster.Span()}.allowAll()
	_, isMap := written.(map[string]any)
	computed, _ := cluster.Sketch().(template.Unknown)
	return isMap || computed.Present
}

func (w walk) plugin(p *program.Plugin, scope *expression.Scope) (output any) {
	at := p.Input.Span()
	defer func() {
		if cause := recover(); cause != nil {
			output = partial.Unknown
			w.notes.Add(at, "step %s panicked when asked for its needs: %v", p.Definition.Name, cause).Hint = addByHand
		}
	}()
	needs, output, says := p.Input.Needs(scope)
	if !says {
		w.notes.Add(at, "step %s does not say what it needs", p.Definition.Name).Hint = addByHand
	}
	for _, need := range needs {
		c := call{w, need, at}
		if !w.remote || need.Kind == "" {
			c.allowAll()
		}
		if w.remote && need.Action == plugin.Apply && !input.Keeps(need) {
			c.allowHolding()
		}
	}
	return output
}
