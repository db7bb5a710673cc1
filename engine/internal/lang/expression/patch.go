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
	names  []string
	config *conf.Config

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
		return p.let(n)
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
		return e.readPath(v, path)
	})
}

func (p *patcher) fields(node ast.Node, path []string) ast.Node {
	if len(path) == 0 {
		return node
	}
	return p.hook(func(e *evaluation, args []any) (any, error) { return e.readPath(args[0], path) }, node)
}

func (p *patcher) let(n *ast.VariableDeclaratorNode) ast.Node {
	if err := CheckName(n.Name); err != nil {
		return p.fail(n, "%v", err)
	}
	bound := p.patch(n.Value)
	p.locals = append(p.locals, n.Name)
	body := p.patch(n.Expr)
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
