package typecheck

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"flowd.dev/flowd/internal/spelling"
)

func (w *walker) condition(node ast.Node) {
	w.NeedCondition(w.span(node), w.typeOf(node))
}

func (w *walker) unary(n *ast.UnaryNode) *Type {
	if n.Operator == "!" || n.Operator == "not" {
		w.condition(n.Node)
		return Of(Boolean)
	}
	w.typeOf(n.Node)
	return nil
}

func (w *walker) binary(n *ast.BinaryNode) *Type {
	left, right := w.typeOf(n.Left), w.typeOf(n.Right)
	switch n.Operator {
	case "??":
		w.noteTest(n.Left)
		w.absent[n] = w.absent[n.Right]
		return Union(left, right)
	case "||", "or":
		for _, operand := range []ast.Node{n.Left, n.Right} {
			w.Need(w.span(operand), w.typeOf(operand), Boolean, n.Operator+" takes true or false, not %s",
				"compare it; for a default, write a ?? b")
			if left.Never(Boolean) {
				break
			}
		}
	case "&&", "and":
		w.condition(n.Left)
		w.condition(n.Right)
	case "==", "!=":
		w.equality(n.Left, n.Right)
		w.equality(n.Right, n.Left)
	case "in", "contains", "startsWith", "endsWith", "matches":
		w.noteChoice(n.Left)
		if key, isText := n.Left.(*ast.StringNode); isText && n.Operator == "in" && right != nil {
			w.tested[absence(right, key.Value)], w.tested[keyTest(key.Value)] = true, true
			w.use(right, key.Value)
		} else if n.Operator == "in" {
			w.ListKeys(right)
		}
	case "<", "<=", ">", ">=":
		w.mixed(n, left, right, "convert the string with int(…) or quantity(…)")
	case "..":
		return ListOf(Of(Whole))
	default:
		return w.arithmetic(n, left, right)
	}
	return Of(Boolean)
}

func (w *walker) arithmetic(n *ast.BinaryNode, left, right *Type) *Type {
	if n.Operator == "+" {
		w.mixed(n, left, right, "convert one with string(…) or int(…)")
	}
	if left.Never(^Number) && right.Never(^Number) {
		return Of(Number)
	}
	if n.Operator == "+" && left.Never(^String) && right.Never(^String) {
		return Of(String)
	}
	// A string may stand for a time or a duration.
	return nil
}

// mixed refuses an operator between a string and a number.
func (w *walker) mixed(n *ast.BinaryNode, left, right *Type, hint string) {
	var answer *finding
	if left.Never(^String) && right.Never(^Number) || left.Never(^Number) && right.Never(^String) {
		answer = &finding{
			message: fmt.Sprintf("%s cannot take %s and %s", n.Operator, left.Sort, right.Sort), hint: hint,
			of: slices.Concat(left.choices(), right.choices()),
		}
	}
	w.judge(w.span(n), "operands", answer)
}

// equality warns of a field that is compared with a literal which it can never equal.
func (w *walker) equality(field, other ast.Node) {
	w.noteChoice(field)
	t, sort := w.typeOf(field), Number
	switch other.(type) {
	case *ast.StringNode, *ast.BoolNode:
		sort = w.typeOf(other).Sort
	case *ast.IntegerNode, *ast.FloatNode:
	default:
		if w.typeOf(other) == Nil {
			w.noteTest(field)
		} else {
			w.Escape(t)
		}
		return
	}
	var answer *finding
	text, isText := other.(*ast.StringNode)
	if isText {
		w.ruleOut(t, sort, text.Value)
	} else {
		w.ruleOut(t, sort, other.String())
	}
	switch values := t.Values(); {
	case t == nil || t.title() == "":
	case t.Never(sort):
		answer = &finding{message: fmt.Sprintf("%s is %s, so it never equals %s", t.title(), t.Sort, sort), doubtful: true}
		if t.Sort == String {
			answer.hint = "quote the value"
		}
	case isText && text.Value != "" && values != nil && !slices.Contains(values, text.Value):
		answer = &finding{message: fmt.Sprintf("%s is never %q", t.title(), text.Value), doubtful: true}
		answer.hint = spelling.Suggest(text.Value, values)
	}
	w.judge(w.span(other), "equality", answer)
}

// ruleOut notes that a value is tested for being a certain scalar. A boolean of an expression has no text to go by.
func (c *Checker) ruleOut(t *Type, sort Sort, text string) {
	for _, choice := range t.choices() {
		isSame := choice.Literal != nil && choice.Literal.Text == text || choice.Literal == nil && sort == Boolean
		if isSame && choice.isAuthorsScalar() && !choice.Never(sort) {
			c.ruledOut[choice] = true
		}
	}
}
