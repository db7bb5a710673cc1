package expression

import (
	"cmp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/syntax"
)

// Pieces is text whose values have not been put into their syntax yet.
type Pieces []syntax.Piece

// Join puts the values into a syntax. What that makes of a secret is secret too.
func (pieces Pieces) Join(in syntax.Syntax, env *Env) (joined string, err error) {
	// Each value may be escaped to several times its size.
	const readSteps, escapedBytes = 50, 6
	if err := cmp.Or(env.Budget.Spend(pieces.size()*syntax.Passes(pieces)*readSteps), env.Budget.Keep(pieces.size()*escapedBytes)); err != nil {
		return "", err
	}
	texts, secrets := syntax.Texts(pieces), env.Secrets
	if len(pieces) > 1 {
		if texts, err = in(pieces); err != nil {
			return "", err
		}
	}
	for i, text := range texts {
		if text != pieces[i].Text && secrets.In(pieces[i].Text) {
			secrets.Add(text)
		}
		joined = secrets.Join(joined, text)
	}
	return joined, nil
}

// A Joining says which of an expression's text has a syntax.
type Joining struct {
	// Result means that where the expression gives text, it is to give Pieces: they tell the author's strings from the
	// values that +, join and replace put between them.
	Result bool
	// Inner, unless it is nil, is for text that those join on the way to the result, as for the items of a list.
	Inner syntax.Syntax
	// Arguments has the same for the arguments of the workflow's functions.
	Arguments map[Argument]syntax.Syntax
}

// InPieces returns the same expression, but it puts text together as it is told. The scope is as for Origin.
func (x *Expression) InPieces(how Joining, scope *Scope) *Expression {
	tree, _ := parser.Parse(x.source) // The source has compiled, and so it does again below.
	p := x.repatcher()
	p.traits, p.arguments = map[ast.Node]influence.Traits{}, how.Arguments
	originTracer{Expression: x, scope: scope, traits: p.traits}.trace(tree.Node)
	if how.Inner != nil {
		p.carry(how.Inner, tree.Node)
	}
	if how.Result {
		tree.Node = p.pieces(tree.Node)
	} else {
		tree.Node = p.patch(tree.Node)
	}
	if compiled, err := p.finish(tree); err == nil {
		return compiled
	}
	return x
}

// A cutter is what a patcher needs to compile text as Pieces. It is zero for an ordinary expression.
type cutter struct {
	traits    map[ast.Node]influence.Traits
	arguments map[Argument]syntax.Syntax
	// carried has the syntax of each node whose text may end up, as it is, where there is one.
	carried map[ast.Node]syntax.Syntax
}

// keepingText are the functions whose result may hold the text of their arguments, and begin as that does.
var keepingText = strings.Fields(`map filter find findLast sortBy first last take reverse sort uniq concat flatten
	merge dropKeys values fromPairs string trim trimPrefix trimSuffix lower replace replacePattern reveal`)

func (c cutter) carry(in syntax.Syntax, nodes ...ast.Node) {
	for _, node := range nodes {
		c.carried[node] = in
		switch n := node.(type) {
		case *ast.ArrayNode:
			c.carry(in, n.Nodes...)
		case *ast.MapNode:
			c.carry(in, n.Pairs...)
		case *ast.PairNode:
			c.carry(in, n.Value)
		case *ast.MemberNode:
			c.carry(in, n.Node)
		case *ast.ConditionalNode:
			c.carry(in, n.Exp1, n.Exp2)
		case *ast.VariableDeclaratorNode:
			c.carry(in, n.Value, n.Expr)
		case *ast.PredicateNode:
			c.carry(in, n.Node)
		case *ast.BinaryNode:
			switch n.Operator {
			case "??":
				c.carry(in, n.Left, n.Right)
			case "+":
				c.carry(in, n.Left)
			}
		}
		switch name, args := callOf(node); {
		case name == "map" || name == "concat" || name == "merge":
			c.carry(in, args...)
		case name == "reduce":
			c.carry(in, args[1:]...)
		case slices.Contains(keepingText, name) && len(args) > 0:
			c.carry(in, args[0])
		}
	}
}

// callOf returns no name unless the node calls a function.
func callOf(node ast.Node) (name string, args []ast.Node) {
	switch n := node.(type) {
	case *ast.BuiltinNode:
		return n.Name, n.Arguments
	case *ast.CallNode:
		return n.Callee.String(), n.Arguments
	}
	return "", nil
}

// joinInner patches a + or a join whose text goes into a syntax.
func (p *patcher) joinInner(n ast.Node) ast.Node {
	in := p.carried[n]
	return p.hook(func(e *evaluation, args []any) (any, error) {
		if pieces, isText := args[0].(Pieces); isText {
			return pieces.Join(in, e.env)
		}
		return args[0], nil
	}, p.pieces(n))
}

// fillIn patches a replace that puts a value in the place of a word, as in https://host/teams/{team}.
func (p *patcher) fillIn(in syntax.Syntax, nodes []ast.Node) ast.Node {
	operands := slices.Concat(p.patchAll(nodes[:2]...), []ast.Node{p.pieces(nodes[2])}, p.patchAll(nodes[3:]...))
	replacing := newSite("replace", functions["replace"], operands)
	return p.hook(func(e *evaluation, args []any) (any, error) {
		filling, isText := args[2].(Pieces)
		if isText {
			args[2] = strings.Join(syntax.Texts(filling), "")
		}
		// The plain call checks the arguments, and pays for the text.
		if plain, err := replacing.call(e, args); err != nil || args[1] == "" {
			return plain, err
		}
		text, parts := args[0].(string), -1
		if limit := optionalArg[int64](args, 3, -1); limit >= 0 && limit < int64(len(text)) {
			parts = int(limit) + 1
		}
		var all Pieces
		for i, around := range strings.SplitN(text, args[1].(string), parts) {
			if err := e.allocate(entryBytes * (1 + len(filling))); err != nil {
				return nil, err
			}
			if i > 0 {
				all = append(all, filling...)
			}
			all = append(all, syntax.Piece{Text: around})
		}
		filled, err := all.Join(in, e.env)
		if e.env.Secrets.In(text) {
			e.env.Secrets.Add(filled) // Its pieces are no longer known for parts of a secret.
		}
		return filled, err
	}, operands...)
}

// valueOf is the piece that a node gives, without its text.
func (c cutter) valueOf(node ast.Node) syntax.Piece {
	traits, traced := c.traits[node]
	return syntax.Piece{Source: sourceOf(node), Traits: traits, Own: traced && traits&influence.Foreign == 0}
}

// sourceOf names a value in messages. Spelling out each of many that lie inside one another would take cubic time.
func sourceOf(node ast.Node) string {
	var size nodeCounter
	if ast.Walk(&node, &size); size > 100 {
		return "a value"
	}
	return node.String()
}

type nodeCounter int

func (c *nodeCounter) Visit(*ast.Node) { *c++ }

// pieces patches a node so that it gives Pieces in place of a string.
func (p *patcher) pieces(node ast.Node) ast.Node {
	switch n := node.(type) {
	case *ast.StringNode:
		return p.piece(n, syntax.Piece{})
	case *ast.ConditionalNode:
		return &ast.ConditionalNode{Cond: p.condition("", p.patch(n.Cond)), Exp1: p.pieces(n.Exp1), Exp2: p.pieces(n.Exp2)}
	case *ast.VariableDeclaratorNode:
		return p.let(n, p.pieces)
	case *ast.BinaryNode:
		switch n.Operator {
		case "??":
			return p.orElse(p.pieces(n.Left), p.pieces(n.Right))
		case "+":
			return p.joinPieces(p.pieces(n.Left), p.pieces(n.Right))
		}
	}
	switch name, args := callOf(node); {
	case name == "verbatim":
		return p.piece(node, syntax.Piece{})
	case isPlainJoin(name, args):
		return p.joinItems(args[0], args[1].(*ast.StringNode).Value)
	}
	return p.piece(node, p.valueOf(node))
}

// isPlainJoin reports whether a call is one of join, with a separator that is written out.
func isPlainJoin(name string, args []ast.Node) (plain bool) {
	if name == "join" && len(args) == 2 {
		_, plain = args[1].(*ast.StringNode)
	}
	return plain
}

// joinItems patches a join, in which each item is a value unless it is written out.
func (p *patcher) joinItems(list ast.Node, separator string) ast.Node {
	like := p.valueOf(list)
	like.Source = "an item of " + like.Source
	var items ast.Node
	if written, isWritten := list.(*ast.ArrayNode); isWritten {
		items = p.hook(buildList, &ast.ArrayNode{Nodes: lo.Map(written.Nodes, func(item ast.Node, _ int) ast.Node { return p.pieces(item) })})
	} else {
		items = p.patch(list)
	}
	return p.hook(func(e *evaluation, args []any) (any, error) {
		items, isList := aList.convert(args[0])
		if !isList {
			return nil, named("join", wrongType("argument 1", aList.name, args[0]))
		}
		all := Pieces{}
		for i, item := range items.([]any) {
			pieces, isText := item.(Pieces)
			if !isText {
				text, err := value.Text(item)
				if err != nil {
					return nil, named("join", wrongType("each item", aScalar.name, item))
				}
				pieces = Pieces{like.WithText(text)}
			}
			if i > 0 {
				all = append(all, syntax.Piece{Text: separator})
			}
			all = append(all, pieces...)
		}
		return all, e.allocate(all.size())
	}, items)
}

func (pieces Pieces) size() int {
	return lo.SumBy(pieces, func(p syntax.Piece) int { return entryBytes + len(p.Text) })
}

func (p *patcher) piece(node ast.Node, like syntax.Piece) ast.Node {
	return p.hook(func(_ *evaluation, args []any) (any, error) {
		if text, isText := args[0].(string); isText {
			return Pieces{like.WithText(text)}, nil
		}
		return args[0], nil
	}, p.patch(node))
}

func (p *patcher) joinPieces(operands ...ast.Node) ast.Node {
	adding := newSite("+", calculations["+"], operands)
	return p.hook(func(e *evaluation, args []any) (any, error) {
		if left, right, areText := both[Pieces](args[0], args[1]); areText {
			all := slices.Concat(left, right)
			return all, e.allocate(all.size())
		}
		for i, arg := range args {
			if pieces, isText := arg.(Pieces); isText {
				args[i] = strings.Join(syntax.Texts(pieces), "")
			}
		}
		return adding.call(e, args)
	}, operands...)
}
