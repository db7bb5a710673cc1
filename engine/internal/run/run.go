// Package run interprets a list of steps once. It has no goroutine or clock of its own, reaches the cluster only
// through the door that it is given, and leaves it to the caller to act on the result.
package run

import (
	"context"
	"maps"
	"time"

	"flowd.dev/flowd/engine/internal/expression"
	"flowd.dev/flowd/engine/internal/outcome"
	"flowd.dev/flowd/engine/internal/plugin"
	"flowd.dev/flowd/engine/internal/program"
)

// A Result is how a run ended.
type Result struct {
	// Ending is that of the step that stopped the run, else that of the errors which it continued past.
	Ending
	// ReachedEnd is true if no step stopped the run.
	ReachedEnd bool
	// Proven means that the run named every object that should exist, so the rest may be pruned.
	Proven bool
	// Retry is true if any error on the way may pass.
	Retry bool
	// WakeAt is the earliest time that a step asked to run again at, or zero.
	WakeAt time.Time
}

type interpreter struct {
	ctx     context.Context
	cluster plugin.Cluster
	env     *expression.Env
	// root is the scope in which the workflow's steps, and those of each file, begin.
	root    *expression.Scope
	visible results
	// continued are the failures that the run went on from.
	continued []Ending
	wakeAt    time.Time
}

// results are the variables steps and errors. Expressions may hold on to them, so they are replaced, not changed.
type results struct{ steps, errors map[string]any }

func with(m map[string]any, key string, v any) map[string]any {
	copied := make(map[string]any, len(m)+1)
	maps.Copy(copied, m)
	copied[key] = v
	return copied
}

// Steps runs some steps of a program: its main ones or its teardown.
func Steps(ctx context.Context, p *program.Program, steps []*program.Step, cluster plugin.Cluster, env *expression.Env) Result {
	r := &interpreter{ctx: ctx, cluster: cluster, env: env}
	r.root = p.Scope(env).
		WithFunc("self", r.self).
		WithFunc("steps", func() any { return r.visible.steps }).
		WithFunc("errors", func() any { return r.visible.errors })
	_, stop := r.list(steps, r.root, noResults)

	result := Result{Ending: stop, ReachedEnd: stop.Kind == outcome.Finished, Retry: stop.Kind == outcome.Retry, WakeAt: r.wakeAt}
	passed := combine(r.continued)
	result.Retry = result.Retry || passed.Kind == outcome.Retry
	if result.ReachedEnd {
		result.Ending = passed
		result.Proven = passed.Kind == outcome.Finished || passed.excused
	}
	return result
}

var noResults = results{map[string]any{}, map[string]any{}}

func (r *interpreter) self() any {
	if self := r.cluster.Self(); self != nil {
		return self
	}
	return nil
}

// list runs steps in order, with these results visible, and returns their outputs by id.
func (r *interpreter) list(steps []*program.Step, scope *expression.Scope, visible results) (map[string]any, Ending) {
	outer := r.visible
	defer func() { r.visible = outer }()
	r.visible = visible
	outputs := map[string]any{}
	for i, s := range steps {
		output, caught, stop := r.step(s, scope)
		if stop.Kind != outcome.Finished {
			// The steps that are skipped might have applied something.
			stop.excused = stop.excused && i == len(steps)-1
			return nil, stop
		}
		if s.Let != nil {
			values, _ := output.(map[string]any)
			scope = bind(scope, s.Let.Bindings, values)
		}
		if s.ID == "" {
			continue
		}
		outputs[s.ID] = output
		r.visible.steps = with(r.visible.steps, s.ID, output)
		if caught.Kind != outcome.Finished {
			r.visible.errors = with(r.visible.errors, s.ID, r.env.Secrets.Mask(caught.Err.Error()))
		}
	}
	return outputs, Ending{}
}

func bind(scope *expression.Scope, bindings []program.Binding, values map[string]any) *expression.Scope {
	for _, binding := range bindings {
		scope = scope.With(binding.Name, values[binding.Name])
	}
	return scope
}
