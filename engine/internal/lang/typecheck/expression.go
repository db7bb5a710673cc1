package typecheck

import (
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/schema"
)

// An Expression is the source of one, and what it needs of its surroundings.
type Expression struct {
	Source string
	// In is the node whose string holds it.
	In *schema.Node
	// Variable gives the type of a name, and Values what the author may have bound it to.
	Variable func(name string) *Type
	Values   func(name string) []*schema.Node
	// Call gives the type of a call of a function, and its body, which is nil unless the workflow defines it.
	Call func(function string, arguments []*Type) (*Type, *schema.Node)
	// Shared means that it is in a file of steps, which other workflows may use on other kinds.
	Shared bool
	// Within gives the place of a part of the source, by byte offsets.
	Within func(from, to int) schema.Span
}

// Check returns the type of an expression's result, and records what is wrong in it.
func (c *Checker) Check(e Expression) *Type {
	if c.trees[e.Source] == nil {
		c.trees[e.Source], _ = parser.Parse(e.Source) // The source has compiled.
	}
	tree := c.trees[e.Source]
	if c.readings[e.In] == nil {
		c.readings[e.In] = &reading{kinds: map[kinds.ID]bool{}}
	}
	w := &walker{Checker: c, Expression: e, types: map[ast.Node]*Type{}, absent: map[ast.Node]string{}}
	w.locals, w.reading, w.parts = expression.NewScope(nil), c.readings[e.In], map[ast.Node]*part{}
	for offset := range e.Source + " " {
		w.offsets = append(w.offsets, offset)
	}
	t := w.typeOf(tree.Node)
	if p := w.parts[tree.Node]; p != nil {
		p.whole = true
	}
	return t
}

type walker struct {
	*Checker
	Expression
	// offsets holds that of each character of the source, and of its end.
	offsets []int
	// locals holds the type of each name that a let around the node at hand declares.
	locals *expression.Scope
	// item and accumulated are the types of # and #acc in the predicate at hand.
	item, accumulated *Type
	// types holds those worked out, since the parser shares the operands of a ?: b and a < b < c.
	types map[ast.Node]*Type
	// absent names the missing field that a node reads, or reads through.
	absent map[ast.Node]string

	reading *reading
	// parts holds the nodes that are a variable of the author's, or a path from one.
	parts map[ast.Node]*part
}

func (w *walker) typeOf(node ast.Node) *Type {
	t, done := w.types[node]
	if !done && node != nil {
		t = w.visit(node)
		if w.spendOn(t); w.exhausted() {
			t = nil
		}
		w.types[node] = t
	}
	return t
}

func (w *walker) visit(node ast.Node) *Type {
	switch n := node.(type) {
	case *ast.NilNode:
		return Nil
	case *ast.BoolNode:
		return Of(Boolean)
	case *ast.IntegerNode:
		return Of(Whole)
	case *ast.FloatNode:
		return Of(Number)
	case *ast.StringNode:
		w.NoteText(n.Value)
		return &Type{Sort: String, Literal: &Literal{Text: n.Value, At: w.span(n)}}
	case *ast.ArrayNode:
		list := Tuple(w.all(n.Nodes...)...)
		list.Literal.Steady = !strings.Contains(w.Source, "omit")
		w.CompareItems(list)
		return list
	case *ast.MapNode:
		return w.mapping(n)
	case *ast.IdentifierNode:
		return w.variable(n)
	case *ast.PointerNode:
		return map[string]*Type{"": w.item, "acc": w.accumulated}[n.Name]
	case *ast.ChainNode:
		t := w.typeOf(n.Node)
		w.absent[n], w.parts[n] = w.absent[n.Node], w.parts[n.Node]
		return t
	case *ast.MemberNode:
		return w.member(n)
	case *ast.SliceNode:
		w.all(n.From, n.To)
		return w.typeOf(n.Node).sliced()
	case *ast.UnaryNode:
		return w.unary(n)
	case *ast.BinaryNode:
		return w.binary(n)
	case *ast.BuiltinNode:
		return w.call(n, n.Name, n.Arguments)
	case *ast.CallNode:
		if method, isMethod := n.Callee.(*ast.MemberNode); isMethod {
			w.all(append([]ast.Node{method.Node}, n.Arguments...)...)
			return nil
		}
		return w.call(n, n.Callee.String(), n.Arguments)
	case *ast.ConditionalNode:
		w.condition(n.Cond)
		return Union(w.all(n.Exp1, n.Exp2)...)
	case *ast.SequenceNode:
		return w.all(n.Nodes...)[len(n.Nodes)-1]
	case *ast.VariableDeclaratorNode:
		inner := *w
		inner.locals = w.locals.With(n.Name, w.typeOf(n.Value))
		return inner.typeOf(n.Expr)
	}
	return nil
}

func (w *walker) all(nodes ...ast.Node) []*Type {
	return lo.Map(nodes, func(node ast.Node, _ int) *Type { return w.typeOf(node) })
}

func (w *walker) variable(n *ast.IdentifierNode) *Type {
	name := n.Value
	if name == "omit" || name == "null" {
		return Nil
	}
	if t, isLocal := w.locals.Lookup(name); isLocal {
		return t.(*Type)
	}
	if values := w.Values(name); len(values) > 0 {
		w.parts[n] = &part{of: values}
		w.reading.parts = append(w.reading.parts, w.parts[n])
	}
	return w.Variable(name)
}

func (w *walker) mapping(n *ast.MapNode) *Type {
	t := WrittenMap(schema.Span{})
	var computed []*Type
	for _, node := range n.Pairs {
		pair := node.(*ast.PairNode)
		w.typeOf(pair.Key)
		field := w.typeOf(pair.Value)
		if key, isText := pair.Key.(*ast.StringNode); isText {
			t.Put(key.Value, w.span(key), field)
		} else {
			computed = append(computed, field)
		}
	}
	return w.Finish(t, computed)
}

// span returns the place of a node's own token: a name, a literal, an operator, or the last field of a path.
func (w *walker) span(node ast.Node) schema.Span {
	switch n := node.(type) {
	case *ast.ChainNode:
		return w.span(n.Node)
	case *ast.MemberNode:
		return w.span(n.Property)
	case *ast.CallNode:
		return w.span(n.Callee)
	}
	offset := func(characters int) int { return w.offsets[min(max(characters, 0), len(w.offsets)-1)] }
	return w.Within(offset(node.Location().From), offset(node.Location().To))
}
