package expression

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"

	"flowd.dev/flowd/engine/internal/data/value"
)

// maxPatched stops the growth of nested a ?: b and a < b < c, whose operands the parser repeats.
const maxPatched = 50_000

// patcher rewrites a parsed tree. expr keeps the control flow: let, branches and loops.
// Nothing that the author wrote reaches expr's reflection, environment or built-in functions.
type patcher struct {
	*Expression
	names []string
	// parameters is the Vocabulary's. It is nil when a source is compiled again, since its calls are known by then.
	parameters func(string) ([]string, bool)
	config     *conf.Config
	cutter

	locals  []string // Declared by the enclosing lets.
	loop    string   // The function whose predicate this is.
	patched int
	// tests are the patched nodes that always give a boolean and always charge the budget.
	tests map[ast.Node]bool
	err   *Error
}

func (p *patcher) patch(node ast.Node) ast.Node {
	if p.patched++; p.patched > maxPatched {
		return p.fail(node, tooLong)
	}
	switch n := node.(type) {
	case *ast.NilNode:
		return n
	case *ast.BoolNode:
		return constant(n.Value)
	case *ast.IntegerNode:
		return constant(int64(n.Value))
	case *ast.FloatNode:
		number, _ := value.Normalize(n.Value) // The parser refuses what is not finite.
		return constant(number)
	case *ast.StringNode:
		return constant(n.Value)
	case *ast.BytesNode:
		return constant(string(n.Value))
	case *ast.ArrayNode:
		return p.hook(buildList, &ast.ArrayNode{Nodes: p.patchAll(n.Nodes...)})
	case *ast.MapNode:
		return p.hook(buildMap, p.patchAll(keysAndValues(n)...)...)
	case *ast.IdentifierNode, *ast.MemberNode, *ast.ChainNode:
		return p.read(node, nil)
	case *ast.PointerNode:
		return p.pointer(n)
	case *ast.SliceNode:
		return p.apply("[:]", slice, p.patchAll(n.Node, n.From, n.To)...)
	case *ast.UnaryNode:
		return p.unary(n)
	case *ast.BinaryNode:
		return p.binary(n)
	case *ast.BuiltinNode:
		return p.call(n, n.Name, n.Arguments)
	case *ast.CallNode:
		return p.callOrMethod(n)
	case *ast.ConditionalNode:
		return &ast.ConditionalNode{Cond: p.condition("", p.patch(n.Cond)), Exp1: p.patch(n.Exp1), Exp2: p.patch(n.Exp2)}
	case *ast.SequenceNode:
		return &ast.SequenceNode{Nodes: p.patchAll(n.Nodes...)}
	case *ast.VariableDeclaratorNode:
		return p.let(n, p.patch)
	}
	return p.fail(node, "this syntax is not supported")
}

// patchAll patches each node. An absent one becomes nil.
func (p *patcher) patchAll(nodes ...ast.Node) []ast.Node {
	out := make([]ast.Node, len(nodes))
	for i, node := range nodes {
		if node == nil {
			node = &ast.NilNode{}
		}
		out[i] = p.patch(node)
	}
	return out
}

func keysAndValues(n *ast.MapNode) []ast.Node {
	var nodes []ast.Node
	for _, node := range n.Pairs {
		pair := node.(*ast.PairNode)
		nodes = append(nodes, pair.Key, pair.Value)
	}
	return nodes
}

// read patches node followed by the fields in path, so that self.a.b is one call and one Reference.
func (p *patcher) read(node ast.Node, path []string) ast.Node {
	switch n := node.(type) {
	case *ast.ChainNode:
		return p.read(n.Node, path) // Every read is optional already.
	case *ast.MemberNode:
		if field, ok := n.Property.(*ast.StringNode); ok {
			return p.read(n.Node, append([]string{field.Value}, path...))
		}
		return p.fields(p.apply("[]", index, p.patch(n.Node), p.patch(n.Property)), path)
	case *ast.IdentifierNode:
		return p.variable(n, path)
	}
	return p.fields(p.patch(node), path)
}

func (p *patcher) variable(n *ast.IdentifierNode, path []string) ast.Node {
	name := n.Value
	switch {
	case name == "omit" || name == "null":
		return p.fields(constant(value.Sentinel(name)), path)
	case slices.Contains(p.locals, name):
		return p.fields(&ast.IdentifierNode{Value: name}, path)
	case !slices.Contains(p.names, name):
		return p.unknown(n, "variable", name)
	}
	p.references = append(p.references, Reference{Name: name, Path: path, Offset: byteOffset(p.source, n.Location().From)})
	return p.hook(func(e *evaluation, _ []any) (any, error) {
		v, _ := e.scope.Lookup(name)
		gapped, hasGaps := v.(Gapped)
		if !hasGaps {
			return e.readPath(v, path)
		}
		v, rest, err := gapped.Reach(name, path)
		if err != nil {
			return nil, err
		}
		return e.readPath(v, rest)
	})
}

func (p *patcher) fields(node ast.Node, path []string) ast.Node {
	if len(path) == 0 {
		return node
	}
	return p.hook(func(e *evaluation, args []any) (any, error) { return e.readPath(args[0], path) }, node)
}

func (p *patcher) let(n *ast.VariableDeclaratorNode, patchBody func(ast.Node) ast.Node) ast.Node {
	if err := CheckName(n.Name); err != nil {
		return p.fail(n, "%v", err)
	}
	bound := p.patch(n.Value)
	p.locals = append(p.locals, n.Name)
	body := patchBody(n.Expr)
	p.locals = p.locals[:len(p.locals)-1]
	return &ast.VariableDeclaratorNode{Name: n.Name, Value: bound, Expr: body}
}

// hook returns a node that calls run with the values of patched nodes.
func (p *patcher) hook(run body, args ...ast.Node) ast.Node {
	name := "$" + strconv.Itoa(len(p.config.Functions))
	p.config.Functions[name] = &builtin.Function{Name: name, Func: func(args ...any) (any, error) {
		e := args[0].(*evaluation)
		if err := e.spend(callSteps); err != nil {
			return nil, err
		}
		return run(e, args[1:])
	}}
	return &ast.CallNode{
		Callee:    &ast.IdentifierNode{Value: name},
		Arguments: append([]ast.Node{&ast.IdentifierNode{Value: "$env"}}, args...),
	}
}

func constant(v any) ast.Node {
	return &ast.ConstantNode{Value: v}
}

func (p *patcher) unknown(node ast.Node, what, name string) ast.Node {
	if p.err == nil {
		p.fail(node, "unknown %s %q", what, name)
		p.err.Unknown = name
	}
	return &ast.NilNode{}
}

// fail keeps the first mistake, and returns a node to go on with.
func (p *patcher) fail(node ast.Node, format string, args ...any) ast.Node {
	if p.err == nil {
		p.err = errorAt(p.source, node.Location(), fmt.Sprintf(format, args...))
	}
	return &ast.NilNode{}
}

func (p *patcher) unary(n *ast.UnaryNode) ast.Node {
	operand := p.patch(n.Node)
	if sign, ok := signs[n.Operator]; ok {
		return p.apply(n.Operator, sign, operand)
	}
	return p.test(&ast.UnaryNode{Operator: "!", Node: p.condition(n.Operator, operand)})
}

func (p *patcher) binary(n *ast.BinaryNode) ast.Node {
	if n.Operator == "+" && p.carried[n] != nil {
		return p.joinInner(n)
	}
	left, right := p.patch(n.Left), p.patch(n.Right)
	switch n.Operator {
	case "&&", "and", "||", "or":
		left, right = p.condition(n.Operator, left), p.condition(n.Operator, right)
		return p.test(&ast.BinaryNode{Operator: n.Operator, Left: left, Right: right})
	case "??":
		return p.orElse(left, right)
	case "+":
		return p.plus(left, right)
	case "matches":
		if literal, ok := n.Right.(*ast.StringNode); ok {
			compiled, err := compilePattern(literal.Value)
			if err != nil {
				return p.fail(literal, "%v", err)
			}
			matches := func(e *evaluation, text, _ string) (bool, error) { return compiled.match(e, text) }
			return p.test(p.apply(n.Operator, textTest(matches), left, right))
		}
	}
	if comparison, ok := comparisons[n.Operator]; ok {
		return p.test(p.apply(n.Operator, comparison, left, right))
	}
	return p.apply(n.Operator, calculations[n.Operator], left, right)
}

func (p *patcher) orElse(left, right ast.Node) ast.Node {
	left = p.hook(func(_ *evaluation, args []any) (any, error) { return sentinelAsNil(args[0]), nil }, left)
	return &ast.BinaryNode{Operator: "??", Left: left, Right: right}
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
