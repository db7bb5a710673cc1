package compile

import (
	"regexp"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/schema"
)

// kindOf returns which of uses, steps and let the step is, or "" if a problem leaves that open.
func kindOf(problems *schema.Problems, written *schema.Step) string {
	kinds := []string{"uses", "steps", "let"}
	kinds = slices.DeleteFunc(kinds, func(name string) bool { return !has(written.Origin, name) })
	switch {
	case len(kinds) > 1:
		problems.Add(keySpan(written.Origin, kinds[1]), "a step has only one of uses, steps and let, and this has %s",
			strings.Join(kinds, " and ")).Hint = `begin another step with "- "`
		return ""
	case len(kinds) == 0:
		if !written.Incomplete {
			problems.Add(written.Node.Span(), "a step needs one of uses, steps and let")
		}
		return ""
	case kinds[0] != "steps" && has(written.Origin, "finally"):
		problems.Add(keySpan(written.Origin, "finally"), "finally goes with steps, not with %s", kinds[0]).Hint =
			"put the step in a group"
	case kinds[0] != "uses" && has(written.Origin, "with"):
		problems.Add(keySpan(written.Origin, "with"), "with goes with uses, not with %s", kinds[0])
	}
	if _, sound := given(written.Origin, kinds[0]); !sound {
		return ""
	}
	return kinds[0]
}

var validID = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,62}$`)

func checkID(problems *schema.Problems, f *frame, written *schema.Step) {
	id, ok := given(written.Origin, "id")
	switch {
	case !ok:
	case !validID.MatchString(written.ID):
		problems.Add(id.Span(), "%q is not a valid id", written.ID).Hint =
			`use at most 63 letters, digits, "_" and "-", and begin with a letter`
	case f.find(written.ID) != nil:
		problems.Add(id.Span(), "an earlier step already has the id %q", written.ID)
	}
}

// applies reports whether a step that has been compiled, or one inside it, may apply objects.
func applies(s *program.Step) bool {
	if s.Plugin != nil && s.Plugin.Input != nil {
		return s.Plugin.Input.Applying().May
	}
	if _, isGroup := s.Nested(); isGroup {
		return slices.ContainsFunc(program.AllSteps(s), func(inner *program.Step) bool { return inner.Applies })
	}
	return s.Let == nil
}

// refuseApplyFields reports the fields that mean nothing on a step that applies no object.
func refuseApplyFields(problems *schema.Problems, s *program.Step) {
	written := s.Written
	why := written.Uses + " applies none"
	if s.Let != nil {
		why = "a let applies none"
	} else if s.Group != nil {
		why = "no step of this group does"
	}
	for field, hint := range map[string]string{"after": "to skip the step, write if", "prune": "leave it out"} {
		if _, ok := given(written.Origin, field); ok {
			problems.Add(keySpan(written.Origin, field),
				"%s is for a step that applies objects, and %s", field, why).Hint = hint
		}
	}
}
