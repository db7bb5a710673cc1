package expression

import (
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/influence"
)

// loops are the functions that take a predicate. The parser checks how many arguments they have.
var loops = []string{
	"all", "any", "count", "filter", "find", "findIndex", "findLast", "findLastIndex",
	"groupBy", "map", "none", "one", "reduce", "sortBy", "sum",
}

func (p *patcher) callOrMethod(n *ast.CallNode) ast.Node {
	member, isMethod := n.Callee.(*ast.MemberNode)
	if !isMethod {
		return p.call(n, n.Callee.String(), n.Arguments)
	}
	name := member.Property.(*ast.StringNode).Value
	method, ok := methods[name]
	switch {
	case !ok && slices.Contains(Functions(), name):
		return p.fail(n, "%s is a function, not a method: write %[1]s(x)", name)
	case !ok:
		return p.fail(n, "unknown method %q; only times and durations have methods: %s",
			name, strings.Join(slices.Sorted(maps.Keys(methods)), ", "))
	case !method.takes(1 + len(n.Arguments)):
		return p.fail(n, "%s takes %s", name, method.arity(1))
	}
	args := p.patchAll(append([]ast.Node{member.Node}, n.Arguments...)...)
	site := newSite(name, method, args)
	site.isMethod = true
	return p.hook(func(e *evaluation, args []any) (any, error) {
		if value.IsNil(args[0]) {
			return nil, nil
		}
		return site.call(e, args)
	}, args...)
}

func (p *patcher) call(n ast.Node, name string, args []ast.Node) ast.Node {
	if patched, defined := p.definedCall(n, name, args); defined {
		return patched
	}
	if slices.Contains(loops, name) {
		return p.loopCall(name, args)
	}
	if p.carried[n] != nil && isPlainJoin(name, args) {
		return p.joinInner(n)
	}
	if p.carried[n] != nil && name == "replace" && functions[name].takes(len(args)) && p.traits[args[2]]&influence.Foreign != 0 {
		return p.fillIn(p.carried[n], args)
	}
	fn, ok := functions[name]
	if !ok {
		return p.unknown(n, "function", name)
	}
	if !fn.takes(len(args)) {
		return p.fail(n, "%s takes %s", name, fn.arity(0))
	}
	if name == "replacePattern" {
		return p.replacePattern(p.carried[n], args)
	}
	if slices.Contains(ChangingFunctions, name) {
		offset := byteOffset(p.source, n.Location().From)
		if first, called := p.changing[name]; !called || offset < first {
			p.changing[name] = offset
		}
	}
	return p.apply(name, fn, p.patchAll(args...)...)
}

// apply returns a node that calls fn, under the name that the author knows, with patched arguments.
func (p *patcher) apply(name string, fn function, args ...ast.Node) ast.Node {
	return p.hook(newSite(name, fn, args).call, args...)
}

func (p *patcher) loopCall(name string, args []ast.Node) ast.Node {
	list := p.apply(name, loopInput(name == "reduce" && len(args) == 2), p.patch(args[0]))
	var item ast.Node = &ast.PointerNode{}
	if len(args) > 1 {
		item = args[1].(*ast.PredicateNode).Node
	}
	predicate := p.predicate(name, item)
	rest := p.patchAll(args[min(2, len(args)):]...)

	switch name {
	case "map":
		return p.hook(buildList, loop("map", list, predicate))
	case "reduce":
		return loop(name, list, predicate, rest...)
	case "sum":
		return p.apply(name, sum, loop("map", list, predicate))
	case "groupBy", "sortBy":
		// expr's own are unstable or give maps with keys of any type, so it only computes the keys.
		items := &ast.IdentifierNode{Value: "$items"}
		keyed := append([]ast.Node{items, loop("map", items, predicate)}, rest...)
		return &ast.VariableDeclaratorNode{Name: items.Value, Value: list, Expr: p.apply(name, byKey[name], keyed...)}
	case "filter":
		return p.hook(chargeResult, loop(name, list, p.condition(name, predicate)))
	default:
		return p.hook(ofFirst(normal), loop(name, list, p.condition(name, predicate)))
	}
}

// predicate patches the body of a loop, so that each item is charged for the size of that body.
func (p *patcher) predicate(name string, node ast.Node) ast.Node {
	outer, before := p.loop, p.patched
	p.loop = name
	patched := p.patch(node)
	p.loop = outer
	steps := (p.patched - before) * nodeSteps
	if _, isCall := patched.(*ast.CallNode); (isCall || p.tests[patched]) && steps <= callSteps {
		return patched // The call that it is sure to make pays for it.
	}
	return p.hook(func(e *evaluation, args []any) (any, error) { return args[0], e.spend(steps) }, patched)
}

func loop(name string, list, predicate ast.Node, rest ...ast.Node) ast.Node {
	return &ast.BuiltinNode{Name: name, Arguments: append([]ast.Node{list, &ast.PredicateNode{Node: predicate}}, rest...)}
}

func (p *patcher) pointer(n *ast.PointerNode) ast.Node {
	switch {
	case n.Name == "index":
		return p.hook(ofFirst(normal), n)
	case n.Name == "", n.Name == "acc" && p.loop == "reduce":
		return n
	case n.Name == "acc":
		return p.fail(n, "#acc exists only directly inside reduce")
	}
	return p.fail(n, "unknown name #%s; a field of the current item is .%[1]s", n.Name)
}
