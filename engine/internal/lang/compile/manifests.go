package compile

import (
	"fmt"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// study reports what a step finds wrong in its files, and checks the objects that it makes of them.
func (c objectChecker) study(in *input.Input, problems *schema.Problems) {
	if !c.thorough || in == nil || in.PassedOn() != "" {
		return
	}
	output, mistakes := in.Study()
	for _, mistake := range mistakes {
		problems.Add(in.Span(), "%v", mistake)
	}
	objects := value.List(output)
	for _, o := range objects {
		if crd := value.Map(o); crd["kind"] == kinds.CRDs.Kind && partial.Known(crd["spec"]) {
			c.checker.Kinds.Add(crd)
		}
	}
	for _, o := range objects {
		// An object that is partly known is one that the step may make, perhaps only for some old cluster.
		if !partial.Known(o) || value.String(o, "kind") == "" {
			continue
		}
		for _, found := range c.checkMade(value.Map(o), in.Span()) {
			problems.Add(in.Span(), "%s: %s", step.Describe(value.Map(o)), found.Message).Hint = found.Hint
		}
	}
}

// checkMade has a checker of its own, so that the caller can say which object each problem is in.
func (c objectChecker) checkMade(o map[string]any, at schema.Span) []*schema.Diagnostic {
	id := kinds.ID{APIVersion: value.String(o, "apiVersion"), Kind: value.String(o, "kind")}
	checker := typecheck.NewChecker(c.checker.Kinds)
	if checker.CheckKind(id, at, at); id.Kind != kinds.CRDs.Kind {
		checker.CheckManifest(typeOfPlain(o, at), c.checker.Object(id), at)
	}
	var problems, warnings schema.Problems
	checker.Report(&problems, &warnings)
	return problems.Sorted()
}

// typeOfPlain is the type that a value would have if it were written out at a place.
func typeOfPlain(v any, at schema.Span) *typecheck.Type {
	switch v := v.(type) {
	case nil:
		return nil
	case map[string]any:
		t := typecheck.WrittenMap(at)
		for name, field := range v {
			t.Put(name, at, typeOfPlain(field, at))
		}
		return t
	case []any:
		items := make([]*typecheck.Type, len(v))
		for i, item := range v {
			items[i] = typeOfPlain(item, at)
		}
		t := typecheck.Tuple(items...)
		t.Literal.At = at
		return t
	}
	return &typecheck.Type{Sort: typecheck.SortOf(v), Literal: &typecheck.Literal{At: at, Text: fmt.Sprint(v)}}
}
