package step

import "flowd.dev/flowd/engine/internal/data/plugin"

// Lazy is an input that the step evaluates itself, with the variables named in the field's vars tag.
// A Lazy[bool] is a condition: nil counts as false.
type Lazy[T any] plugin.Lazy

// Given reports whether the workflow set this input.
func (l Lazy[T]) Given() bool { return plugin.EvaluatorOf(plugin.Lazy(l)) != nil }

// Uses reports whether the input mentions one of the variables that the step supplies.
func (l Lazy[T]) Uses(variable string) bool { return plugin.Uses(plugin.Lazy(l), variable) }

// Eval computes the input. One that was not given is T's zero value.
func (l Lazy[T]) Eval(vars map[string]any) (T, error) {
	var result T
	if !l.Given() {
		return result, nil
	}
	err := plugin.EvaluatorOf(plugin.Lazy(l))(vars, &result)
	return result, err
}

// File is an input that names a file beside the workflow. The name may use only params,
// since the file is read when the workflow is loaded. Name is empty if the input was not given.
type File struct{ Name, Text string }

// Finalizer is an input that names a finalizer, and thereby makes it the workflow's own: the engine releases it
// when the subject goes. The name may use only params.
type Finalizer string
