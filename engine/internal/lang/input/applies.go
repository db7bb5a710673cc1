package input

import (
	"slices"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/step"
)

// Applying is what a use of a step is known to do with Call.Apply.
type Applying struct {
	// May is false only if the step has said that it does not apply.
	May bool
	// Prunable means that it has said that it does, and not only objects that are kept.
	Prunable bool
}

// Applying asks the step. One that panics has not said.
func (in *Input) Applying() (a Applying) {
	defer func() {
		if recover() != nil {
			a = Applying{May: true}
		}
	}()
	declares := in.definition.OnlyApplies || len(in.Shape().Applies) > 0
	if _, says := in.definition.New().(step.Needer); !says {
		return Applying{May: true, Prunable: declares}
	}
	var declared plugin.Declared
	for _, variant := range in.variants(in.Outline()) {
		variant.(step.Needer).Needs((*step.Needs)(plugin.NewNeeds(&declared)))
	}
	a.May = declares
	for _, need := range declared.Needs {
		if need.Action == plugin.Apply {
			kept := need.Options.Keep || partial.Text(need.Body, "metadata", "annotations", object.KeepAnnotation) == "true"
			a.May, a.Prunable = true, a.Prunable || !kept
		}
	}
	return a
}

// Shape is empty for a step that gives none.
func (in *Input) Shape() (shape step.Shape) {
	defer func() { _ = recover() }() // One that panics has given none.
	if shaped, ok := in.definition.New().(step.Shaped); ok {
		shape = shaped.Shape()
	}
	return shape
}

// Manifests names the inputs that hold all that the step applies. It is empty if the step may apply anything else.
func (in *Input) Manifests() []string {
	if !in.definition.OnlyApplies {
		return nil
	}
	return in.Shape().Applies
}

// Outline is the input as far as it is known at load, in the values of package partial.
func (in *Input) Outline() any {
	if in.template == nil {
		return map[string]any{}
	}
	return in.template.Outline()
}

// Names are those of the step's inputs.
func (in *Input) Names() []string { return in.shape.names() }

// Trace is Build for what bears on each input, in a scope whose values are those of package influence.
func (in *Input) Trace(scope *expression.Scope) *influence.Value { return in.template.Trace(scope) }

// BuildNames is Build with no more of each object to apply than says which it is. It reports false if that cannot be done.
func (in *Input) BuildNames(scope *expression.Scope) (step.Step, bool) {
	manifests := in.Manifests()
	if len(manifests) == 0 || in.template == nil {
		return nil, false
	}
	narrowed := *in
	narrowed.template = in.template.Without(func(path []string) bool {
		return slices.Contains(manifests, path[0]) && !slices.ContainsFunc(influence.IdentityPaths, func(identity []string) bool {
			shared := min(len(identity), len(path)-1)
			return slices.Equal(identity[:shared], path[1:][:shared])
		})
	})
	built, err := narrowed.Build(scope)
	return built, err == nil
}
