package compile

import (
	"slices"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/internal/spelling"
)

// baseContext holds the variables that a step sees, other than steps and errors.
func baseContext(p *program.Program, env *expression.Env, params *params, objects objectChecker) template.Context {
	c := template.Context{
		Problems: params.problems,
		Checker:  objects.checker,
		Fixed:    p.Scope(env),
		Absent: map[string]string{
			"tick":     "tick exists only in the steps of a cron, and in its every",
			"previous": "previous exists only under once",
		},
		Refused: map[string]string{"randomString": "randomString is allowed only in a tick or under once"},
	}
	self := func() *typecheck.Type { return objects.self }
	checkWorkflow := checkFields(c, "workflow", "name", "namespace")
	return c.Declare(
		template.Variable{Name: "self", BuiltIn: true, Subject: true, Type: self},
		params.variable(),
		template.Variable{Name: "workflow", BuiltIn: true, Fixed: true, Check: checkWorkflow},
	)
}

// checkFields refuses a field that a built-in variable lacks.
func checkFields(c template.Context, variable string, fields ...string) func(template.Use) bool {
	return func(use template.Use) bool {
		if len(use.Path) == 0 || slices.Contains(fields, use.Path[0]) {
			return true
		}
		c.Problems.Add(use.Span(1), "%s has no field %q", variable, use.Path[0]).Hint =
			spelling.Suggest(use.Path[0], fields)
		return false
	}
}

// withTick declares tick, unless an author's variable hides it.
func withTick(context template.Context, check func(template.Use) bool) template.Context {
	if _, hidden := context.Lookup("tick"); hidden {
		return context
	}
	return context.Declare(template.Variable{Name: "tick", BuiltIn: true, Subject: true, Check: check})
}

// warnOfSelf gives a context in which each read of a field of self gets a warning, for a workflow with no subjects.
func warnOfSelf(c template.Context) template.Context {
	return c.Observed(func(variable template.Variable, use template.Use) {
		if variable.BuiltIn && variable.Name == "self" && len(use.Path) > 0 {
			c.Checker.Warn(use.Span(0), "self is always nil here").Hint = "only a watch without coalesce has a subject"
		}
	})
}
