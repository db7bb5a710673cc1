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

// Needs asks the step which calls it may make and what it gives, in a scope whose values are those of package partial.
// It reports false if the step is no step.Needer. It panics if the step does.
func (in *Input) Needs(scope *expression.Scope) (needs []plugin.Need, output any, says bool) {
	if in.template == nil {
		return in.needs(nil)
	}
	return in.needs(in.template.Estimate(scope))
}

func (in *Input) needs(with any) (needs []plugin.Need, output any, says bool) {
	var declared plugin.Declared
	variants := in.variants(with)
	for _, variant := range variants {
		needer, says := variant.(step.Needer)
		if !says {
			return nil, partial.Unknown, false
		}
		needer.Needs((*step.Needs)(plugin.NewNeeds(&declared)))
	}
	if len(variants) > 1 || len(declared.Outputs) != 1 {
		return declared.Needs, partial.Unknown, true
	}
	return declared.Needs, declared.Outputs[0], true
}

// Keeps reports whether the object of a declared apply is sure to be kept, and so is never pruned.
func Keeps(apply plugin.Need) bool {
	return apply.Options.Keep || partial.Text(apply.Body, "metadata", "annotations", object.KeepAnnotation) == "true"
}

// Applying is what a use of a step is known to do with Call.Apply.
type Applying struct {
	// May is false only if the step declares its needs, and no apply is among them.
	May bool
	// Prunable is true if it declares an apply of an object that is not kept.
	Prunable bool
}

// Applying asks the step, with its input as far as that is known at load. A step that panics is taken to apply.
func (in *Input) Applying() (a Applying) {
	defer func() {
		if recover() != nil {
			a = Applying{May: true}
		}
	}()
	declares := in.definition.OnlyApplies || len(in.Shape().Applies) > 0
	needs, _, says := in.needs(in.Outline())
	if !says {
		return Applying{May: true, Prunable: declares}
	}
	a.May = declares
	for _, need := range needs {
		if need.Action == plugin.Apply {
			a.May, a.Prunable = true, a.Prunable || !Keeps(need)
		}
	}
	return a
}

// Shape is the step's own, or empty if it is no step.Shaped.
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

func (in *Input) Names() []string { return in.shape.names() }

// Trace says which steps' results bear on each input. The scope's values are those of package influence.
func (in *Input) Trace(scope *expression.Scope) *influence.Value { return in.template.Trace(scope) }

// BuildNames is like Build, but of each object to apply it computes only the apiVersion, kind, namespace and name. It
// reports false if that cannot be done.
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
