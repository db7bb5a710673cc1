package template

import (
	"slices"
	"strconv"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/schema"
)

// A Condition is a literal boolean or one expression. Nil counts as false.
type Condition struct {
	expression *embedded
	// settled means that it was computed at load, and truth is then the result.
	settled, truth bool
}

// Condition compiles the field called path.
func (c Context) Condition(n *schema.Node, path string) *Condition {
	c.Checker.Decides(n)
	condition := &Condition{expression: &embedded{}}
	if source, ok := c.conditionSource(n, path); ok {
		condition.expression = c.embed(n, source, path)
	}
	if e := condition.expression; c.Checker != nil && e.compiled != nil && !e.fixed {
		c.Checker.NeedCondition(e.place.Span, e.result)
	}
	if condition.expression.fixed {
		if truth, err := condition.Eval(c.Fixed); err == nil {
			condition.settled, condition.truth = true, truth
		} else if !c.Guarded {
			Report(c.Problems, err)
		}
	}
	return condition
}

func (c Context) conditionSource(n *schema.Node, path string) (piece, bool) {
	if n.Kind == schema.Invalid {
		return piece{}, false
	}
	if truth, ok := n.Value.(bool); ok {
		return piece{text: strconv.FormatBool(truth)}, true
	}
	text, isText := n.Text()
	pieces, closed := c.pieces(n, text)
	if source, ok := only(pieces); ok || !closed {
		return source, ok
	}
	problem := c.Problems.Add(n.Span(), "%s must be true, false or one ${{ }}", path)
	switch text = strings.Join(strings.Fields(text), " "); {
	case slices.ContainsFunc(pieces, func(p piece) bool { return p.isExpression }):
		problem.Hint = "put the whole condition inside one ${{ }}"
	case text == "true" || text == "false":
		problem.Hint = "remove the quotes"
	case isText && text != "":
		problem.Hint = "write ${{ " + text + " }}"
	}
	return piece{}, false
}

// Source returns the condition as an expression, without ${{ }}.
func (c *Condition) Source() string { return strings.TrimSpace(c.expression.compiled.Source()) }

// Eval tests the condition. Its error is Terminal.
func (c *Condition) Eval(scope *expression.Scope) (bool, error) {
	if c.settled {
		return c.truth, nil
	}
	result, err := c.expression.eval(scope)
	if err != nil {
		return false, err
	}
	truth, err := expression.Truth(result)
	if err != nil {
		return false, c.expression.place.Errorf("%s: %w", c.expression, err)
	}
	return truth, nil
}
