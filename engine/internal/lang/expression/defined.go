package expression

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"flowd.dev/flowd/engine/internal/lang/influence"
)

// A Vocabulary is what an expression may name, beside the built-in functions.
type Vocabulary struct {
	Variables []string
	// Parameters returns those of a function that the workflow defines. It may be nil.
	Parameters func(function string) (names []string, defined bool)
}

// A Call is one place where an expression calls a function that the workflow defines.
type Call struct {
	Name string
	// Offset is that of the name, in bytes, in the source.
	Offset int
	// Repeats is more than one for an operand that the parser repeats, as in a ?: b.
	Repeats int
	// Callee must be set before the expression is evaluated or traced.
	Callee Callee
}

// A Callee is the body of a function, compiled for one call.
type Callee interface {
	// Eval must not keep the slice.
	Eval(env *Env, arguments []any) (any, error)
	// Trace and Origin are those of an Expression, and change nothing.
	Trace(arguments []*influence.Value) *influence.Value
	Origin(arguments []*influence.Value) *influence.Value
}

// An Argument is one of a call's.
type Argument struct {
	Call  *Call
	Index int
}

// Calls returns the calls of the workflow's own functions.
func (x *Expression) Calls() []*Call {
	return slices.SortedFunc(maps.Values(x.calls), func(a, b *Call) int { return a.Offset - b.Offset })
}

// callAt returns the Call that a node of the source stands for, or nil. The node may be nil.
func (x *Expression) callAt(node ast.Node) *Call {
	if node == nil || len(x.calls) == 0 {
		return nil
	}
	if call := x.calls[node.Location().From]; call != nil {
		if name, _ := callOf(node); name == call.Name {
			return call
		}
	}
	return nil
}

// definedCall patches a call, if it is of a function that the workflow defines.
func (p *patcher) definedCall(n ast.Node, name string, args []ast.Node) (_ ast.Node, defined bool) {
	call := p.callAt(n)
	if p.parameters != nil {
		parameters, defined := p.parameters(name)
		switch {
		case !defined:
			return nil, false
		case len(args) != len(parameters):
			takes := function{params: make([]param, len(parameters))}.arity(0)
			return p.fail(n, "%s(%s) takes %s, not %d", name, strings.Join(parameters, ", "), takes, len(args)), true
		case call == nil:
			call = &Call{Name: name, Offset: byteOffset(p.source, n.Location().From)}
			p.calls[n.Location().From] = call
		}
		call.Repeats++
	}
	if call == nil {
		return nil, false
	}
	for i, arg := range args {
		if in := p.arguments[Argument{call, i}]; in != nil {
			p.carry(in, arg)
		}
	}
	return p.hook(call.eval, p.patchAll(args...)...), true
}

func (c *Call) eval(e *evaluation, args []any) (_ any, err error) {
	for i, arg := range args {
		if args[i], err = normal(arg); err != nil {
			return nil, err
		}
	}
	if e.env.Budget == nil {
		// Each expression of a body has limits of its own, so only a budget bounds them together.
		env := *e.env
		env.Budget, e.env = &Budget{}, &env
	}
	return e.env.Budget.within(e, func() (any, error) { return c.Callee.Eval(e.env, args) })
}

// within runs a function that an evaluation calls. What the evaluation has used so far counts meanwhile, though it is
// charged only at its end. The function's memory is given back unless its result can hold some.
func (b *Budget) within(e *evaluation, run func() (any, error)) (any, error) {
	kept := b.bytes
	b.steps, b.bytes = b.steps+e.steps, b.bytes+e.bytes
	result, err := run()
	b.steps, b.bytes = b.steps-e.steps, b.bytes-e.bytes
	if err == nil && size(result) == 0 {
		b.bytes = kept
	}
	return result, err
}

// Results returns the calls whose results become the expression's, or parts of it, with nothing that tests them between.
func (x *Expression) Results() map[*Call]bool {
	tree, _ := parser.Parse(x.source) // The source has compiled.
	results := map[*Call]bool{}
	x.addResults(results, tree.Node)
	return results
}

func (x *Expression) addResults(results map[*Call]bool, nodes ...ast.Node) {
	for _, node := range nodes {
		switch n := node.(type) {
		case *ast.ConditionalNode:
			if n.Exp1 != n.Cond {
				x.addResults(results, n.Exp1)
			}
			x.addResults(results, n.Exp2)
		case *ast.ArrayNode:
			x.addResults(results, n.Nodes...)
		case *ast.MapNode:
			x.addResults(results, n.Pairs...)
		case *ast.PairNode:
			x.addResults(results, n.Value)
		case *ast.VariableDeclaratorNode:
			x.addResults(results, n.Expr)
		case *ast.PredicateNode:
			x.addResults(results, n.Node)
		case *ast.BinaryNode:
			if n.Operator == "??" {
				x.addResults(results, n.Right)
			}
		}
		switch name, args := callOf(node); {
		case x.callAt(node) != nil:
			results[x.callAt(node)] = true
		case name == "concat" || name == "merge" || name == "flatten":
			x.addResults(results, args...)
		case name == "map":
			x.addResults(results, args[1])
		}
	}
}

// A WholeCall is an expression that is one call of a function that the workflow defines, and maybe a path into its result.
type WholeCall struct {
	Call *Call
	// Arguments can be evaluated and taken apart, but not traced.
	Arguments []*Expression
	Path      []string
}

// AsCall takes the expression apart, if it is such.
func (x *Expression) AsCall() (whole WholeCall, is bool) {
	switch {
	case len(x.calls) == 0:
		return whole, false
	case x.part != nil:
		return x.takeApart(x.part)
	}
	tree, _ := parser.Parse(x.source) // The source has compiled.
	return x.takeApart(tree.Node)
}

func (x *Expression) takeApart(node ast.Node) (whole WholeCall, is bool) {
	switch n := node.(type) {
	case *ast.ChainNode:
		return x.takeApart(n.Node)
	case *ast.MemberNode:
		field, isName := n.Property.(*ast.StringNode)
		if whole, is = x.takeApart(n.Node); !is || !isName {
			return whole, false
		}
		whole.Path = append(whole.Path, field.Value)
		return whole, true
	}
	if whole.Call = x.callAt(node); whole.Call == nil {
		return whole, false
	}
	_, args := callOf(node)
	for _, arg := range args {
		p := x.repatcher()
		p.part = arg
		compiled, _ := p.finish(&parser.Tree{Node: p.patch(arg)}) // It has compiled as a part.
		whole.Arguments = append(whole.Arguments, compiled)
	}
	return whole, true
}

// CheckFunctionName says why an author may not give a function this name.
func CheckFunctionName(name string) error {
	if err := CheckName(name); err != nil {
		return errors.New(strings.Replace(err.Error(), "a variable", "a function", 1))
	}
	if slices.Contains(Functions(), name) {
		return fmt.Errorf("%s is a built-in function", name)
	}
	return nil
}
