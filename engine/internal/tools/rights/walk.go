package rights

import (
	"cmp"
	"maps"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
)

// maxVisits bounds the work on nested loops. Past it, each loop is looked at once, with unknown items.
const maxVisits = 100_000

// A walk follows every way that a run for one subject may take. Its values are those of package partial.
// Each list of steps, and each item of a step, gets a copy.
type walk struct {
	*analysis
	self place
	// remote is true if the steps at hand are sure to act on another cluster.
	remote bool
	// ordinal is the position of the step at hand.
	ordinal int

	// root is the scope that a file begins with, and scope that of the step at hand.
	root, scope *expression.Scope
	// visible is the value of the variable `steps`, and outputs holds those of this list alone.
	visible *map[string]any
	outputs map[string]any
	// A finally may follow any step of its group, so it can count only on this much of scope and visible.
	finallyScope   *expression.Scope
	finallyVisible map[string]any
}

// runsOf allows all that the runs for a subject may do. That includes the crons' steps only if ticks is true.
func (a *analysis) runsOf(self place, ticks bool) {
	a.firstApply = 0
	root := a.program.Scope(&expression.Env{Budget: &expression.Budget{}}).
		With("self", self.asSelf()).With("tick", partial.Unknown).With("request", partial.Unknown).With("previous", partial.Unknown)
	w := walk{analysis: a, self: self, root: root}
	// A connection that no step names may still be needed, to remove what an earlier version made by it.
	for _, connection := range a.program.Connections {
		for _, need := range connection.Needs(root) {
			call{w, need, connection.Span()}.allowAll()
		}
	}
	program.Walk(w.top(root), program.Steps(a.program.Steps))
	if self.Kind != "" {
		program.Walk(w.top(root), program.Steps(a.program.Teardown))
	}
	for _, cron := range a.program.Crons {
		timers, _ := a.items(cron.For, root)
		for _, scope := range timers {
			if may, _ := cron.If.Estimate(scope); may && ticks {
				program.Walk(w.top(scope), cron)
			}
		}
	}
}

// top begins a list that sees no other steps.
func (w walk) top(scope *expression.Scope) *walk {
	visible := new(partial.Open(map[string]any{}))
	w.visible = visible
	w.scope = scope.WithFunc("steps", func() any { return *visible }).With("errors", partial.Unknown)
	return &w
}

// Visit allows what a node needs, and returns its output.
func (w *walk) Visit(node program.Node, inside program.Inside[any]) any {
	switch node := node.(type) {
	case *program.Step:
		w.record(node, w.step(node, inside))
		return nil
	case *program.Plugin:
		return w.plugin(node)
	case *program.Let:
		values := map[string]any{}
		for _, binding := range node.Bindings {
			values[binding.Name] = binding.Value.Estimate(w.scope)
			w.scope = w.scope.With(binding.Name, values[binding.Name])
		}
		return values
	case *program.File:
		inner := w.top(w.root)
		for _, binding := range node.With {
			inner.scope = inner.scope.With(binding.Name, binding.Value.Estimate(w.scope))
		}
		if node.Declared {
			return partial.Field(inner.list(inside), program.OutputsKey)
		}
		return inner.list(inside)
	case *program.Finally:
		w.scope, *w.visible = w.finallyScope, w.finallyVisible
		partial.Open(w.outputs)
	}
	return w.list(inside)
}

// list returns the steps' outputs by id.
func (w walk) list(inside program.Inside[any]) any {
	w.outputs, w.finallyScope, w.finallyVisible = map[string]any{}, w.scope, *w.visible
	inside(&w)
	*w.visible = w.finallyVisible
	return w.outputs
}

// record shows a step's output to the steps after it.
func (w *walk) record(s *program.Step, output any) {
	if s.Let != nil {
		for _, binding := range s.Let.Bindings {
			w.scope = w.scope.With(binding.Name, partial.Field(output, binding.Name))
			w.finallyScope = w.finallyScope.With(binding.Name, partial.Unknown)
		}
	}
	if s.ID != "" {
		*w.visible = maps.Clone(*w.visible)
		w.outputs[s.ID], (*w.visible)[s.ID] = output, output
	}
}

func (a *analysis) items(loop *template.Loop, scope *expression.Scope) (items []*expression.Scope, exact bool) {
	switch {
	case loop == nil:
		return []*expression.Scope{scope}, true
	case a.visits > maxVisits:
		return loop.EstimateAny(scope), false
	}
	return loop.Estimate(scope)
}

func (w walk) step(s *program.Step, inside program.Inside[any]) any {
	scopes, exact := w.items(s.For, w.scope)
	outputs := []any{}
	for _, scope := range scopes {
		w.visits++
		may, must := s.If.Estimate(scope)
		if !may {
			continue
		}
		item := w
		if item.ordinal, item.scope = s.Ordinal, scope; s.Once != nil {
			item.scope = scope.With("previous", partial.Unknown)
		}
		if s.Cluster != nil {
			item.remote = item.allowKubeconfig(s.Cluster) || w.remote
		}
		output := inside(&item)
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

func (s place) asSelf() any {
	if s.Kind == "" {
		return nil
	}
	metadata := map[string]any{"namespace": nil}
	if s.Namespaced {
		metadata["namespace"] = s.namespace
	}
	return partial.Open(map[string]any{"apiVersion": s.GroupVersion().String(), "kind": s.Kind, "metadata": partial.Open(metadata)})
}

// allowKubeconfig allows reading the Secret that a step's `cluster` names, and reports whether it surely names one.
func (w walk) allowKubeconfig(cluster *template.Template) (certain bool) {
	written := cluster.Estimate(w.scope)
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

func (w walk) plugin(p *program.Plugin) (output any) {
	at := p.Input.Span()
	defer func() {
		if cause := recover(); cause != nil {
			output = partial.Unknown
			w.notes.Add(at, "step %s panicked when asked for its needs: %v", p.Definition.Name, cause).Hint = addByHand
		}
	}()
	study := plugin.Study{Dial: dialer.Anywhere, Namespace: cmp.Or(w.self.namespace, w.program.Namespace)}
	if w.self.GroupKind() == kube.Namespaces.GroupKind() {
		study.Namespace = partial.Unknown
	}
	needs, output, says := p.Input.Needs(w.scope, &study)
	for _, mistake := range study.Mistakes {
		w.notes.Add(at, "%v", mistake)
	}
	for _, doubt := range study.Doubts {
		w.notes.Add(at, "%s", doubt)
	}
	w.learnKinds(needs)
	if !says {
		w.notes.Add(at, "step %s does not say what it needs", p.Definition.Name).Hint = addByHand
	}
	for _, need := range needs {
		c := call{w, need, at}
		if !w.remote || need.Kind == "" || need.AtHome {
			c.allowAll()
		}
		if w.remote && need.Action == plugin.Apply && !input.Keeps(need) {
			c.allowFinalizerAndProbe()
		}
	}
	return output
}

// learnKinds reads the CRDs that a step applies, since it may apply objects of their kinds too.
func (a *analysis) learnKinds(needs []plugin.Need) {
	for _, need := range needs {
		if need.Action == plugin.Apply && need.Kind == kube.CRDs.Kind && partial.Known(need.Body["spec"]) {
			a.catalog.Add(need.Body)
		}
	}
}
