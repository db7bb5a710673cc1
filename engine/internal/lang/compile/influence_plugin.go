package compile

import (
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/step"
)

// plugin takes all of a step's input to bear on all of its result, unless the step's Shape says otherwise.
func (w influenceWalk) plugin(s *program.Step) effect {
	if s.Plugin.Input == nil {
		return effect{}
	}
	w.plugins = append(w.plugins, s)
	in, own := s.Plugin.Input, influence.Step(s.Ordinal)
	with := in.Trace(w.scope)
	result := influence.Join(own, with.All().WithoutReadiness())
	w.self = influence.Either(w.self, changeOfSelf(in, with, w.gate))
	w.written = influence.Either(w.written, changeOfSelf(in, with, influence.Join(w.gate, influence.Step(w.writer))))
	if !s.Applies {
		return effect{w.keyed(s, influence.Either(influence.Of(result), readinessIn(in, with))), result}
	}

	output := influence.Of(result)
	names := influence.Join(identities(in, with), result)
	if owns := in.Shape().Owns; len(owns) > 0 {
		names = identities(in, with)
		for _, name := range owns {
			names = influence.Join(names, with.Field(name).All())
		}
	} else if manifests := in.Manifests(); len(manifests) > 0 {
		names = influence.Join(identities(in, with), otherInputs(in, with, manifests...))
		if in.Shape().Output != step.OutputOther {
			object := influence.Object(result)
			output = influence.Either(object, influence.ListOf(object, nil)).
				With(influence.Join(own.Steady(), names.WithoutReadiness()))
		}
	}
	// What a once applies is never pruned.
	if !w.once {
		w.deciding = influence.Join(w.deciding, w.gate, names)
	}
	if !w.once && !w.pruneMeant && !w.again {
		s.Unsteady.Names = names.Unsteady() || w.cluster.Unsteady()
		w.refuseReadiness(in, influence.Join(w.gate, names))
	}
	return effect{output, result}
}

// readinessIn is the part of a step's output that follows a ready() in its input: a value that the step passes on, or
// which objects it lists. A Namespace is ready for as long as it is not being deleted, so that is no passing state.
func readinessIn(in *input.Input, with *influence.Value) *influence.Value {
	if name := in.PassedOn(); name != "" {
		return with.Field(name)
	}
	if in.Shape().Output == step.OutputList && partial.Text(in.Outline(), "kind") != "Namespace" {
		return influence.ListOf(nil, with.Field("where").Whole())
	}
	return nil
}

// keyed gives each key of a step's output a token, so that it can be followed by itself.
func (t *influenceAnalysis) keyed(s *program.Step, output *influence.Value) *influence.Value {
	for _, name := range s.Plugin.Input.Shape().Keys {
		key := outputKey{s, name}
		if t.keys[key] == 0 {
			t.keys[key] = t.token()
		}
		output = output.Set(name, influence.Of(influence.Step(t.keys[key])))
	}
	return output
}

// refuseReadiness reports a step whose objects would come and go with a ready().
func (t *influenceAnalysis) refuseReadiness(in *input.Input, which *influence.Cause) {
	if at, follows := which.Readiness(); follows && in.Applying().Prunable {
		t.problems.Add(at, "this chooses objects by ready(), so a passing change of readiness would delete them").Hint =
			`for "not yet", give the step after: instead; if deleting is meant, add prune: true`
	}
}

func identities(in *input.Input, with *influence.Value) (cause *influence.Cause) {
	for _, name := range in.Shape().Applies {
		cause = influence.Join(cause, with.Field(name).Identity())
	}
	return cause
}

func otherInputs(in *input.Input, with *influence.Value, except ...string) (cause *influence.Cause) {
	for _, name := range in.Names() {
		if !slices.Contains(except, name) {
			cause = influence.Join(cause, with.Field(name).All())
		}
	}
	return cause.WithoutReadiness()
}

// changeOfSelf is what a step may write to the subject.
func changeOfSelf(in *input.Input, with *influence.Value, gate *influence.Cause) (all *influence.Value) {
	shape := in.Shape()
	inputs, isMap := in.Outline().(map[string]any)
	if _, addressed := inputs["kind"]; addressed || shape.Status == "" && shape.Patch == "" {
		return nil
	}
	if !isMap {
		inputs = partial.Open(map[string]any{})
	}
	for _, name := range in.Names() {
		outline := partial.Field(inputs, name)
		if outline == nil {
			continue
		}
		var change *influence.Value
		_, isMap := outline.(map[string]any)
		switch cause := influence.Join(with.Field(name).All(), gate).WithoutReadiness(); {
		case name == shape.Status:
			change = change.Set("status", patched(outline, with.Field(name), gate))
		case name == shape.Patch && isMap:
			change = patched(outline, with.Field(name), gate)
		case shape.Patch == "":
			// A status step's other inputs can only set conditions.
			change = change.Set("status", change.Set("conditions", influence.Of(cause)))
		default:
			change = influence.Object(cause)
		}
		all = influence.Either(all, change)
	}
	return all
}

// patched is the change that a merge patch makes. The gate bears on each field that it sets, and on no other.
func patched(outline any, patch *influence.Value, gate *influence.Cause) (change *influence.Value) {
	entries, isMap := outline.(map[string]any)
	if !isMap || partial.IsOpen(entries) {
		return influence.Of(influence.Join(patch.All(), gate).WithoutReadiness())
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		change = change.Set(name, patched(entries[name], patch.Field(name), gate))
	}
	return change
}
