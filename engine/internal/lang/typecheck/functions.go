package typecheck

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// results are the functions that always give one sort. What this file does not name gives an unknown type.
var results = map[Sort][]string{
	Boolean: strings.Fields("all any one none isEmpty hasPrefix hasSuffix selects ready reached"),
	Whole:   strings.Fields("len count findIndex findLastIndex indexOf lastIndexOf int"),
	Number:  strings.Fields("float quantity"),
	String: strings.Fields(`string type upper lower trim trimPrefix trimSuffix join replace repeat randomString
		toJSON toYAML toBase64 fromBase64 sha256 shorten semver dnsName urlEscape urlPath verbatim replacePattern formatNumber`),
}

func (w *walker) call(name string, nodes []ast.Node) *Type {
	if len(nodes) == 0 {
		return nil
	}
	args := w.arguments(name, nodes)
	switch name {
	case "filter", "sort", "sortBy", "reverse", "take", "uniq":
		return rearranged(args[0])
	case "reveal":
		return args[0]
	case "find", "findLast", "first", "last":
		return args[0].Element()
	case "map":
		return ListOf(args[len(args)-1])
	case "concat":
		return ListOf(Union(args...).Element())
	case "values":
		return ListOf(args[0].Element())
	case "toPairs":
		return ListOf(&Type{Sort: List, pairOf: args[0]})
	case "fromPairs":
		return args[0].fromPairs()
	case "dropKeys":
		return &Type{Sort: Map, Open: true}
	case "groupBy":
		return &Type{Sort: Map, Open: true, Item: rearranged(args[0])}
	case "keys", "split", "splitAfter":
		return ListOf(Of(String))
	case "condition":
		w.noteRead(args[0], "status")
		status, _ := args[0].Field("status")
		if conditions, possible := status.Field("conditions"); possible {
			return conditions.Element()
		}
	case "type":
		for _, t := range args[0].choices() {
			w.typeAsked[t] = true
		}
	}
	for sort, names := range results {
		if slices.Contains(names, name) {
			return Of(sort)
		}
	}
	return nil
}

// arguments returns the types of a call's arguments. That of a predicate is its result for an item of the first.
func (w *walker) arguments(function string, nodes []ast.Node) []*Type {
	args := make([]*Type, len(nodes))
	for i, node := range nodes {
		predicate, isPredicate := node.(*ast.PredicateNode)
		if !isPredicate {
			args[i] = w.typeOf(node)
			continue
		}
		w.Need(w.span(nodes[0]), args[0], List, function+" takes a list, not %s", "for a map, use keys(), values() or toPairs()")
		inner := *w
		inner.item = args[0].Element()
		if args[0].Never(List) {
			inner.item = nil
		}
		args[i] = inner.typeOf(predicate.Node)
	}
	return args
}

// rearranged is the type of some of a list's items, in any order.
func rearranged(list *Type) *Type {
	if !list.Never(^List) {
		return nil
	}
	return ListOf(list.Element())
}
