package template

import (
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
)

// Blank reports whether the template is text with an expression in it that gives nil, for which Eval fails.
func (t *Template) Blank(scope *expression.Scope) bool {
	text, _ := t.root.(joined)
	return slices.ContainsFunc(text.expressions, func(e *embedded) bool {
		result, err := e.eval(scope)
		return err == nil && value.IsNil(result)
	})
}
