// Package step is flowd's plugin API. A step is a struct whose fields are its input: the engine checks and
// fills them from the workflow's `with`, calls Run, and does all retrying, waking and reporting.
//
// Fields may be strings, booleans, numbers, time.Duration, any, pointers, slices, maps with string keys, structs, types that
// implement json.Unmarshaler, and this package's [Lazy], [File], [Files], [Finalizer] and [Connection]. The fields of an embedded struct
// count as the step's own. These tags describe a field:
//
//	json:"name"       its name in `with`
//	doc:"…"           one sentence for the reference
//	required:"true"   it must be given
//	nonempty:"true"   if it is given, it is not the empty string
//	enum:"a,b"        the strings that it may be
//	oneof:"group"     exactly one field of the group must be given
//	anyof:"group"     at least one field of the group must be given
//	syntax:"url"      values that a workflow puts into its text are escaped for a url, a body or a JSON pointer;
//	                  on a map, or a list of them, write key=syntax for each such key
//	nulls:"kept"      a null that is written in its maps arrives as [Null], and not as nil
//	written:"true"    its key must be in the workflow's text, so that no outsider's value can bring it
//	shorthand:"true"  a string in place of the struct is this field
//	ignore:"name"     on a Files, the file in the folder whose patterns, as in .helmignore, say what to leave out
//	vars:"a,b"        on a Lazy, the variables that the step supplies
package step

import (
	"context"
	"errors"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
)

// A Step does one thing. A reconcile runs it again and again, so it must change nothing the second time.
type Step interface {
	// Run returns the step's output, which is a plain value or something that marshals to JSON.
	// An error from [Wait] or [Terminal] rests the run until something that it read changes;
	// any other is retried with back-off. Return errors from call as they are, or wrapped with %w.
	Run(ctx context.Context, call *Call) (any, error)
}

// A Definition makes a step known to the engine.
type Definition struct {
	// Name is what a workflow writes after `uses`. Steps of other authors are named domain/name.
	Name string
	// Doc and Output say what the step does and gives, in a sentence each.
	Doc, Output string
	// New returns a pointer to a struct that holds the input's defaults.
	New func() Step
	// OnlyApplies declares that the step's only effect is one call of [Call.Apply]. A refusal then
	// hides no other object from the engine, so a run that continues past it may still prune.
	OnlyApplies bool
	// NewThing is for a step that calls [Call.Own]. It returns a pointer into which a stored [Thing] can be decoded.
	NewThing func() Thing
}

// A Validator is a step with rules that tags cannot state. Validate is called before Run,
// and when the workflow is loaded if the input is known by then.
type Validator interface{ Validate() error }

// An Unrepeatable is a step that may change the world each time it runs, which a plain reconcile must not.
type Unrepeatable interface {
	// Unrepeatable names what makes it so, as in "a JSON patch that appends", or is empty if this input is safe.
	// It is also called when the workflow is loaded, with just the fields that are known by then.
	Unrepeatable() string
}

// Wait says that the step cannot finish yet. The run holds no worker, and starts again when something that
// it read changes or at a time given to [Call.WakeAt]. The reason is a CamelCase word; a workflow may override it.
func Wait(reason, message string) error {
	return &outcome.Error{Kind: outcome.Waiting, Reason: reason, Err: errors.New(message)}
}

// Terminal says that the step failed and that trying again will not help until something that the run read changes.
// The reason is a CamelCase word, or empty to leave it to the workflow.
func Terminal(reason string, err error) error {
	return &outcome.Error{Kind: outcome.Terminal, Reason: reason, Err: err}
}

// Retry gives a reason to an error that may pass. The run is tried again with back-off, as for a plain error.
func Retry(reason string, err error) error {
	return &outcome.Error{Kind: outcome.Retry, Reason: reason, Err: err}
}

// Combine folds the results of work on several objects into one error, or nil. A failure outweighs a wait.
func Combine(errs []error) error { return outcome.Combine(errs) }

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

// Files is an input that names a folder or a file of any sort beside the workflow, or else is a URL. A path may use only
// params. A URL may use anything after its "://", and has no Content.
type Files struct {
	Name string
	// Content has the bytes of each file, by its path in the folder. A file that is named itself has the empty path.
	Content map[string]string
}

// IsURL reports whether the input is a URL, which is for the step to fetch.
func (f Files) IsURL() bool { return f.Content == nil }

// Finalizer is an input that names a finalizer, and thereby makes it the workflow's own: the engine releases it
// when the subject goes. The name may use only params.
type Finalizer string

// A Shaped step says where Kubernetes objects and Go templates are in its input and output, so that `flowd validate` can
// check them. Its objects are those that it applies, or else those at its [Address]. In its [Lazy] inputs
// the variable object must be one of them, and objects the list.
type Shaped interface {
	// Shape is called on the step as New returns it.
	Shape() Shape
}

// A Shape names inputs as `with` does. Any of it may be left out.
type Shape struct {
	// Applies names the inputs that hold an object to apply, or a list of them.
	Applies []string
	// Owns names the inputs that decide which thing it gives to [Call.Own]. A change to any other is no cause of a prune.
	Owns []string
	// Patch names an input that is merged into its objects, and Status one that is merged into their status.
	Patch, Status string
	// Fields names an input that is given to [Call.SetFields], and Paths one that lists paths in its objects.
	Fields, Paths string
	Output        Output
	// Keys are all those of an output that is a map of the step's own making.
	Keys []string
	// If the output is a list of such maps, ItemKeys are all those of each. If it is a list of objects of one kind that
	// the input does not name, ItemKind has their APIVersion and Kind.
	ItemKeys []string
	ItemKind Address
	// OutputVariable names a variable of its [Lazy] inputs that has the shape of the output.
	OutputVariable string
	// Template is for a step that renders a Go template.
	Template Template
}

// A Template says where a step's Go template and its data come from, so that the fields which it reads are checked.
type Template struct {
	// Text names an input that holds the template, and File one that is a [File].
	Text, File string
	// Literal names a boolean input. If that is given and is not false, the text is no template.
	Literal string
	// The keys of the data are those of the map in the input named Data, and these Variables of the workflow.
	Data      string
	Variables []string
}

// An Output says which of its objects a step gives.
type Output int

const (
	// OutputOther is anything else.
	OutputOther Output = iota
	// OutputObject is one of them, or nil.
	OutputObject
	// OutputList is a list of them.
	OutputList
	// OutputAsNamed is one object if the input holds or names just one, and otherwise a list.
	OutputAsNamed
	// OutputManifests is a list of objects of any kinds, which the step makes for another to apply.
	OutputManifests
)
