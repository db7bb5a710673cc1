// Package eval computes one expression outside any run, for `flowd eval`.
package eval

import (
	"cmp"
	"crypto/rand"
	"errors"
	"time"

	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/tools/preview"
	"flowd.dev/flowd/schema"
)

// A Setting is what an expression sees. Self and Workflow may be nil.
type Setting struct {
	Self     map[string]any
	Workflow *program.Program
	Now      time.Time
}

// absent explains the variables that only some settings have, or only a run.
var absent = map[string]string{
	"params":   "params are a workflow's; give --workflow",
	"workflow": "there is no workflow; give --workflow",
	"steps":    "no step has run; flowd render shows what steps would do",
	"errors":   "no step has run; flowd render shows what steps would do",
	"request":  "there is no delivery; flowd render --webhook shows what one would do",
	"tick":     "no tick is running; flowd render --tick shows what one would do",
}

// Evaluate returns a plain value or value.Omit, with secrets masked. Its error holds diagnostics.
func Evaluate(source string, s Setting) (any, error) {
	env := &expression.Env{Now: func() time.Time { return s.Now }, Random: random, Secrets: &secret.Set{}, Budget: &expression.Budget{}}
	c, scope := template.Context{Problems: &schema.Problems{}, Fixed: expression.NewScope(nil)}, expression.NewScope(env)
	if s.Workflow != nil {
		c, scope = s.Workflow.Context(), s.Workflow.Scope(env)
	}
	env.Secrets.AddObject(s.Self)
	c, scope = c.Declare(subjectVariable(s.Self != nil, c.Problems)), scope.With("self", s.Self)
	c.Absent, c.Refused, c.Guarded = absent, nil, true
	compiled := c.Expression(schema.NewText("expression", source))
	if err := c.Problems.Err(); err != nil {
		return nil, err
	}
	result, err := compiled.Eval(scope)
	if err != nil {
		return nil, located(err, env.Secrets)
	}
	if _, err := env.Budget.Weigh(result); err != nil || result == value.Omit {
		return value.Omit, err
	}
	if value.IsNil(result) {
		return nil, nil
	}
	return preview.Mask(env.Secrets, value.Plain(result)), nil
}

// subjectVariable refuses each use if there is no subject, where a nil would pass for an absent field.
func subjectVariable(given bool, problems *schema.Problems) template.Variable {
	return template.Variable{Name: "self", Check: func(use template.Use) bool {
		if !given {
			problems.Add(use.Span(0), "there is no subject").Hint = "name one as KIND/NAME, or give --objects"
		}
		return given
	}}
}

// located gives a failure as a diagnostic, so that it is shown with its line.
func located(err error, secrets *secret.Set) error {
	for _, heading := range template.Headings(err) {
		secrets.AddPhrase(heading)
	}
	problems := &schema.Problems{}
	template.Report(problems, err)
	for _, d := range problems.Sorted() {
		d.Message = secrets.Mask(d.Message)
	}
	return cmp.Or(problems.Err(), errors.New(secrets.Mask(err.Error())))
}

func random(n int) []byte {
	bytes := make([]byte, n)
	_, _ = rand.Read(bytes) // It never fails.
	return bytes
}
