package expression

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/internal/lazyregexp"
)

// Origin says where the text and numbers of the result may come from. Unlike Trace, it leaves out what only chooses
// among values. The scope's values are those of package influence. Their steps stand for pieces of text, and reach
// the result only if that may begin with such a piece. What randomString gives has the trait draw. If calling is set,
// it stands in for each Callee.
func (x *Expression) Origin(scope *Scope, draw influence.Traits, calling Calling) *influence.Value {
	tree, _ := parser.Parse(x.source) // The source has compiled.
	return originTracer{Expression: x, scope: scope, draw: draw, calling: calling}.trace(tree.Node)
}

// Origins is the scope that tracing begins with. A variable that it lacks is taken to be foreign.
func Origins() *Scope { return NewScope(nil).With("params", nil).With("workflow", nil) }

// A Calling gives the origin of a call's result.
type Calling func(call *Call, arguments []*influence.Value) *influence.Value

type originTracer struct {
	*Expression
	calling Calling
	scope   *Scope
	draw    influence.Traits
	// item is the current one, in a predicate.
	item *influence.Value
	// traits, if set, gains those of each node.
	traits map[ast.Node]influence.Traits
}

func (t originTracer) trace(node ast.Node) *influence.Value {
	origin := t.of(node)
	if t.traits != nil {
		t.traits[node] = origin.All().Traits()
	}
	return origin
}

func (t originTracer) of(node ast.Node) (origin *influence.Value) {
	if call := t.callAt(node); call != nil {
		_, args := callOf(node)
		if t.calling == nil {
			return call.Callee.Origin(t.all(args...))
		}
		return t.calling(call, t.all(args...))
	}
	switch n := node.(type) {
	case *ast.IdentifierNode:
		found, isKnown := t.scope.Lookup(n.Value)
		if origin, _ = found.(*influence.Value); !isKnown && n.Value != "omit" && n.Value != "null" {
			return influence.Of(influence.Having(influence.Foreign))
		}
	case *ast.PointerNode:
		if n.Name != "index" {
			origin = t.item
		}
	case *ast.ChainNode:
		return t.trace(n.Node)
	case *ast.MemberNode:
		if name, isName := n.Property.(*ast.StringNode); isName {
			return t.trace(n.Node).Field(name.Value)
		}
		return t.trace(n.Node).Element()
	case *ast.ArrayNode:
		return influence.ListOf(either(t.all(n.Nodes...)), nil)
	case *ast.MapNode:
		for pair := range slices.Chunk(keysAndValues(n), 2) {
			if name, isName := pair[0].(*ast.StringNode); isName {
				origin = origin.Set(name.Value, t.trace(pair[1]))
			} else {
				origin = origin.SetComputed(t.trace(pair[0]).All(), t.trace(pair[1]))
			}
		}
	case *ast.ConditionalNode:
		return either(t.all(n.Exp1, n.Exp2))
	case *ast.VariableDeclaratorNode:
		t.scope = t.scope.With(n.Name, t.trace(n.Value))
		return t.trace(n.Expr)
	case *ast.BinaryNode:
		return t.binary(n)
	case *ast.UnaryNode:
		if _, isSign := signs[n.Operator]; isSign {
			return t.trace(n.Node)
		}
	case *ast.SliceNode:
		return t.trace(n.Node)
	case *ast.SequenceNode:
		return t.trace(n.Nodes[len(n.Nodes)-1])
	case *ast.BuiltinNode:
		return t.call(n.Name, n.Arguments)
	case *ast.CallNode:
		if method, isMethod := n.Callee.(*ast.MemberNode); isMethod {
			return influence.Remade(append(t.all(n.Arguments...), t.trace(method.Node))...)
		}
		return t.call(n.Callee.String(), n.Arguments)
	}
	return origin
}

func (t originTracer) all(nodes ...ast.Node) (origins []*influence.Value) {
	for _, node := range nodes {
		origins = append(origins, t.trace(node))
	}
	return origins
}

func either(origins []*influence.Value) (united *influence.Value) {
	for _, origin := range origins {
		united = influence.Either(united, origin)
	}
	return united
}

func (t originTracer) binary(n *ast.BinaryNode) *influence.Value {
	switch _, calculates := calculations[n.Operator]; {
	case n.Operator == "??":
		return either(t.all(n.Left, n.Right))
	case n.Operator == "+":
		left, right := t.trace(n.Left), t.trace(n.Right)
		// The right side leads too if it goes straight on from a value, as a path does from a base.
		switch n.Left.(type) {
		case *ast.StringNode, *ast.BinaryNode:
			right = influence.Remade(right)
		}
		return influence.Computed(left, right).With(influence.Having(influence.Composed))
	case calculates:
		return influence.Remade(t.all(n.Left, n.Right)...)
	}
	return nil // A boolean.
}

// givenTraits are those that a function gives to its result.
var givenTraits = map[string]influence.Traits{
	"urlEscape": influence.PercentEscaped,
	"urlPath":   influence.PercentEscaped | influence.Path,
	"toJSON":    influence.BackslashEscaped,
}

func (t originTracer) call(name string, nodes []ast.Node) *influence.Value {
	if slices.Contains(loops, name) && len(nodes) > 1 {
		return t.loop(name, t.trace(nodes[0]), nodes[1].(*ast.PredicateNode).Node, t.all(nodes[2:]...))
	}
	args := t.all(nodes...)
	switch name {
	case "len", "isEmpty", "count", "type", "ready", "reached", "selects", "hasPrefix", "hasSuffix", "inNetwork", "isKeyPair":
		return nil
	case "randomString":
		return influence.Of(influence.Having(influence.Secret | t.draw))
	case "reveal":
		return influence.Of(args[0].All().Without(influence.Secret))
	case "verbatim", "take", "reverse", "sort", "uniq", "knownFields", "dropKeys":
		return args[0]
	case "merge", "concat":
		return either(args)
	case "first", "last", "get":
		return args[0].Element()
	case "keys":
		return influence.Of(args[0].Members())
	case "values":
		return influence.ListOf(args[0].Element(), nil)
	case "flatten":
		return influence.ListOf(args[0].Innermost(), nil)
	case "toPairs":
		return influence.ListOf(influence.ListOf(influence.Either(influence.Of(args[0].Members()), args[0].Element()), nil), nil)
	case "fromPairs":
		// The key and the value are not told apart, but a key can only be a scalar.
		half := args[0].Item().Item()
		return (*influence.Value)(nil).SetComputed(half.Whole(), half)
	case "condition":
		return args[0].Field("status", "conditions").Element()
	case "withConditions":
		return either(args[:2])
	case "join":
		return influence.Remade(args...).With(influence.Having(influence.Composed))
	case "string", "trim", "trimPrefix", "trimSuffix", "lower":
		return influence.Computed(args[0], influence.Remade(args...))
	case "replace", "replacePattern":
		return influence.Computed(args[0], influence.Remade(args...)).With(influence.Having(escapesIn(nodes[2])))
	case "fromJSON", "fromYAML", "fromBase64":
		return influence.Of(influence.Having(args[0].All().Traits() & (influence.Secret | influence.Foreign | influence.Draws)))
	}
	return influence.Remade(args...).With(influence.Having(givenTraits[name]))
}

func (t originTracer) loop(name string, list *influence.Value, predicate ast.Node, rest []*influence.Value) *influence.Value {
	if t.item = list.Element(); name == "reduce" {
		t.item = influence.Computed(append(rest, list)...)
	}
	switch each := t.trace(predicate); name {
	case "map":
		return influence.ListOf(each, nil)
	case "filter", "sortBy":
		return list
	case "find", "findLast":
		return t.item
	case "groupBy":
		return (*influence.Value)(nil).SetComputed(each.All(), list)
	case "reduce", "sum":
		return influence.Computed(each, t.item)
	}
	return nil // A boolean, a count or a position.
}

var percentEscape = lazyregexp.New(`^(%[0-9A-Fa-f]{2})+$|^\+$`)

// escapesIn recognises the replacement with which an author escapes a value by hand.
func escapesIn(replacement ast.Node) influence.Traits {
	switch literal, isLiteral := replacement.(*ast.StringNode); {
	case !isLiteral:
	case percentEscape.MatchString(literal.Value):
		return influence.PercentEscaped
	case literal.Value == "~0" || literal.Value == "~1":
		return influence.TildeEscaped
	case strings.HasPrefix(literal.Value, `\`):
		return influence.BackslashEscaped
	case strings.HasPrefix(literal.Value, "&") && strings.HasSuffix(literal.Value, ";"):
		return influence.EntityEscaped
	}
	return 0
}
