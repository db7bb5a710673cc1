package expression

import (
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/schema"
)

// Trace says which steps' results bear on the result. The scope's values are those of package influence, and at is
// where the expression is written.
func (x *Expression) Trace(scope *Scope, at schema.Span) *influence.Value {
	tree, _ := parser.Parse(x.source) // The source has compiled.
	return tracer{Expression: x, scope: scope, at: at}.trace(tree.Node)
}

type tracer struct {
	*Expression
	scope *Scope
	at    schema.Span
	// item is the current one, in a predicate.
	item *influence.Value
}

func (t tracer) trace(node ast.Node) *influence.Value {
	if call := t.callAt(node); call != nil {
		_, args := callOf(node)
		return call.Callee.Trace(t.traceAll(args...))
	}
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if n.Value == "omit" {
			return influence.Omit
		}
		found, _ := t.scope.Lookup(n.Value)
		v, _ := found.(*influence.Value)
		return v
	case *ast.PointerNode:
		return t.item
	case *ast.ChainNode:
		return t.trace(n.Node)
	case *ast.MemberNode:
		from := t.trace(n.Node)
		if name, isName := n.Property.(*ast.StringNode); isName {
			return from.Field(name.Value)
		}
		return from.Element().With(influence.Join(from.Members(), t.trace(n.Property).All()))
	case *ast.ArrayNode:
		var list *influence.Value
		for _, item := range n.Nodes {
			list = influence.Either(list, influence.ListOf(t.trace(item), nil))
		}
		return list
	case *ast.MapNode:
		return t.entries(n)
	case *ast.ConditionalNode:
		return influence.Either(t.trace(n.Exp1), t.trace(n.Exp2)).With(t.trace(n.Cond).All().TestedAt(t.at))
	case *ast.VariableDeclaratorNode:
		t.scope = t.scope.With(n.Name, t.trace(n.Value))
		return t.trace(n.Expr)
	case *ast.BinaryNode:
		return t.binary(n)
	case *ast.UnaryNode:
		return influence.Computed(t.trace(n.Node))
	case *ast.SliceNode:
		return influence.Computed(t.traceAll(n.Node, n.From, n.To)...)
	case *ast.SequenceNode:
		return influence.Computed(t.traceAll(n.Nodes...)...)
	case *ast.BuiltinNode:
		return t.call(n.Name, n.Arguments)
	case *ast.CallNode:
		if method, isMethod := n.Callee.(*ast.MemberNode); isMethod {
			return influence.Computed(append(t.traceAll(n.Arguments...), t.trace(method.Node))...)
		}
		return t.call(n.Callee.String(), n.Arguments)
	}
	return nil // A literal.
}

func (t tracer) traceAll(nodes ...ast.Node) []*influence.Value {
	return lo.Map(nodes, func(node ast.Node, _ int) *influence.Value { return t.trace(node) })
}

func (t tracer) entries(n *ast.MapNode) (entries *influence.Value) {
	for _, node := range n.Pairs {
		pair := node.(*ast.PairNode)
		if name, isName := pair.Key.(*ast.StringNode); isName {
			entries = entries.Set(name.Value, t.trace(pair.Value))
		} else {
			entries = entries.SetComputed(t.trace(pair.Key).All(), t.trace(pair.Value))
		}
	}
	return entries
}

func (t tracer) binary(n *ast.BinaryNode) *influence.Value {
	left, right := t.trace(n.Left), t.trace(n.Right)
	switch _, withNil := n.Right.(*ast.NilNode); {
	case n.Operator == "??":
		return influence.Either(left, right)
	case withNil && (n.Operator == "==" || n.Operator == "!="):
		return influence.Of(left.Whole())
	}
	return influence.Computed(left, right)
}

// call follows the parts of a value through the functions that manifests are commonly built with.
func (t tracer) call(name string, nodes []ast.Node) *influence.Value {
	if len(nodes) > 1 {
		if predicate, loops := nodes[1].(*ast.PredicateNode); loops {
			return t.loop(name, t.trace(nodes[0]), predicate, t.traceAll(nodes[2:]...))
		}
	}
	args := t.traceAll(nodes...)
	switch name {
	case "ready":
		return influence.Of(influence.Computed(args...).All().WithReadiness(t.at))
	case "dropKeys":
		return args[0].With(influence.Computed(args[1:]...).All())
	case "merge", "concat":
		var all *influence.Value
		for _, arg := range args {
			all = influence.Either(all, arg)
		}
		return all
	}
	return influence.Computed(args...)
}

func (t tracer) loop(name string, list *influence.Value, predicate *ast.PredicateNode, rest []*influence.Value) *influence.Value {
	t.item = list.Element()
	each := t.trace(predicate.Node)
	switch name {
	case "map":
		return influence.ListOf(each, list.Members())
	case "filter":
		return influence.ListOf(t.item, influence.Join(list.Members(), each.All()))
	case "sortBy":
		order := influence.Computed(append(rest, each)...).All()
		return influence.ListOf(t.item, influence.Join(list.Members(), order.WithoutReadiness()))
	}
	return influence.Computed(append(rest, list, each)...)
}
