package expression

import "github.com/expr-lang/expr/ast"

func (p *patcher) unary(n *ast.UnaryNode) ast.Node {
	operand := p.patch(n.Node)
	if sign, ok := signs[n.Operator]; ok {
		return p.apply(n.Operator, sign, operand)
	}
	return p.test(&ast.UnaryNode{Operator: "!", Node: p.condition(n.Operator, operand)})
}

func (p *patcher) binary(n *ast.BinaryNode) ast.Node {
	left, right := p.patch(n.Left), p.patch(n.Right)
	switch n.Operator {
	case "&&", "and", "||", "or":
		left, right = p.condition(n.Operator, left), p.condition(n.Operator, right)
		return p.test(&ast.BinaryNode{Operator: n.Operator, Left: left, Right: right})
	case "??":
		left = p.hook(func(_ *evaluation, args []any) (any, error) { return sentinelAsNil(args[0]), nil }, left)
		return &ast.BinaryNode{Operator: "??", Left: left, Right: right}
	case "+":
		return p.plus(left, right)
	case "matches":
		if literal, ok := n.Right.(*ast.StringNode); ok {
			compiled, err := compilePattern(literal.Value)
			if err != nil {
				return p.fail(literal, "%v", err)
			}
			return p.test(p.apply(n.Operator, matchesConstant(compiled), left, right))
		}
	}
	if comparison, ok := comparisons[n.Operator]; ok {
		return p.test(p.apply(n.Operator, comparison, left, right))
	}
	return p.apply(n.Operator, calculations[n.Operator], left, right)
}

func (p *patcher) plus(operands ...ast.Node) ast.Node {
	joining, adding := newSite("+", joinText, operands), newSite("+", calculations["+"], operands)
	return p.hook(func(e *evaluation, args []any) (any, error) {
		if _, _, areText := both[string](args[0], args[1]); areText {
			return joining.call(e, args)
		}
		return adding.call(e, args)
	}, operands...)
}

// condition makes a patched node give a boolean. user is the operator or function that needs one, for the error.
func (p *patcher) condition(user string, node ast.Node) ast.Node {
	if p.tests[node] {
		return node
	}
	return p.hook(func(_ *evaluation, args []any) (any, error) {
		truth, err := Truth(args[0])
		if err != nil && user != "" {
			err = named(user, err)
		}
		return truth, err
	}, node)
}

func (p *patcher) test(node ast.Node) ast.Node {
	p.tests[node] = true
	return node
}
