package typecheck

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr/ast"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/schema"
)

// results are the functions that always give one sort. What this file does not name gives an unknown type.
var results = map[Sort][]string{
	Boolean: strings.Fields("all any one none isEmpty hasPrefix hasSuffix selects ready reached inNetwork isKeyPair"),
	Whole:   strings.Fields("len count findIndex findLastIndex indexOf lastIndexOf int"),
	Number:  strings.Fields("float quantity"),
	String: strings.Fields(`string type upper lower trim trimPrefix trimSuffix join replace repeat randomString
		toJSON toYAML toBase64 fromBase64 sha256 shorten semver dnsName urlEscape urlPath verbatim replacePattern formatNumber`),
}

// LabelSelector is the type of a selector, as a string or a map.
var LabelSelector = sync.OnceValue(func() *Type {
	return Union(Of(String), fromGo(reflect.TypeFor[metav1.LabelSelector](), "a selector", nil))
})

// usualCondition is open, since a kind may give its conditions more fields.
var usualCondition = sync.OnceValue(func() *Type {
	condition := fromGo(reflect.TypeFor[metav1.Condition](), "a condition", nil)
	condition.Open = true
	return condition
})

func (w *walker) call(node ast.Node, name string, nodes []ast.Node) *Type {
	if name == "reduce" && len(nodes) > 1 {
		return w.reduce(nodes)
	}
	args := w.arguments(name, nodes)
	if t, body := w.Expression.Call(name, withoutNones(nodes, args)); body != nil {
		w.parts[node] = &part{of: []*schema.Node{body}}
		w.reading.parts = append(w.reading.parts, w.parts[node])
		return t
	}
	if len(args) == 0 {
		return nil
	}
	if t, isFollowed := w.reshaped(name, args); isFollowed {
		return t
	}
	switch name {
	case "dropKeys":
		for _, dropped := range Union(args[1:]...).flattened().choices() {
			if key, _, isPlain := dropped.PlainText(); isPlain {
				w.use(args[0], key)
			}
		}
		return (&Type{Sort: Map}).Merging(args[0])
	case "condition":
		return w.conditionOf(args[0])
	case "withConditions":
		w.Offer(args[min(1, len(args)-1)], ListOf(usualCondition()))
		return ListOf(Union(args[0].items(), args[min(1, len(args)-1)].items(), nil))
	case "knownFields":
		w.OfferObjects(args[0], true)
		return w.AnyObject()
	case "unlistedFields":
		w.offerListed(args[len(args)-1], args[0])
		return ListOf(Of(String))
	case "selects":
		w.Offer(args[0], LabelSelector())
		w.Escape(args[len(args)-1])
	case "type":
		for _, t := range args[0].choices() {
			w.typeAsked[t] = true
			w.ruledOut[t] = w.ruledOut[t] || t.isAuthorsScalar()
		}
	case "isEmpty":
		w.ruleOut(args[0], String, "")
	case "all", "any", "one", "none", "count", "findIndex", "findLastIndex", "sum", "len":
	default:
		for _, arg := range args {
			w.Escape(arg)
		}
	}
	for sort, names := range results {
		if slices.Contains(names, name) {
			return Of(sort)
		}
	}
	return nil
}

// withoutNones makes "" and false unknown among the types of some arguments, as they are for a variable.
func withoutNones(nodes []ast.Node, args []*Type) []*Type {
	return lo.Map(args, func(t *Type, i int) *Type {
		text, isText := nodes[i].(*ast.StringNode)
		truth, isBoolean := nodes[i].(*ast.BoolNode)
		return lo.Ternary(isText && text.Value == "" || isBoolean && !truth.Value, nil, t)
	})
}

// reshaped returns the result of a function that only picks, joins or rearranges the parts of its arguments.
func (w *walker) reshaped(function string, args []*Type) (_ *Type, isOne bool) {
	switch function {
	case "filter", "sort", "sortBy", "reverse", "take", "uniq":
		return ListOf(args[0].items()), true
	case "reveal":
		return args[0], true
	case "find", "findLast", "first", "last":
		return args[0].items(), true
	case "map":
		return ListOf(args[len(args)-1]), true
	case "concat":
		return ListOf(Union(args...).items()), true
	case "flatten":
		return ListOf(args[0].items().flattened()), true
	case "groupBy":
		return &Type{Sort: Map, Open: true, Item: ListOf(args[0].items())}, true
	case "merge":
		// The values of a key are a union, which for a read is as good as their deep merge.
		return (&Type{Sort: Map}).Merging(args...), true
	case "fromPairs":
		return args[0].fromPairs(), true
	case "split", "splitAfter", "addressesIn":
		return ListOf(Of(String)), true
	case "keys":
		w.ListKeys(args[0])
		return ListOf(Of(String)), true
	case "values":
		w.ListKeys(args[0])
		return ListOf(args[0].Element()), true
	case "toPairs":
		w.ListKeys(args[0])
		pair := Tuple(Of(String), args[0].Element())
		pair.pairOf = args[0]
		return ListOf(pair), true
	}
	return nil, false
}

func (w *walker) conditionOf(object *Type) *Type {
	w.noteRead(object, "status")
	w.Escape(object)
	status, _ := object.Field("status")
	conditions, _ := status.Field("conditions")
	if entry := conditions.items(); len(entry.FieldNames()) > 0 {
		return entry
	}
	return Union(usualCondition(), nil)
}

// arguments returns the types of a call's arguments. That of a predicate is its result for an item of the first.
func (w *walker) arguments(function string, nodes []ast.Node) []*Type {
	args := make([]*Type, len(nodes))
	for i, node := range nodes {
		if predicate, isPredicate := node.(*ast.PredicateNode); isPredicate {
			args[i] = w.overItems(function, nodes[0]).typeOf(predicate.Node)
		} else {
			args[i] = w.typeOf(node)
		}
	}
	return args
}

// overItems returns the walker for a predicate on a list's items.
func (w *walker) overItems(function string, list ast.Node) *walker {
	t := w.typeOf(list)
	w.Need(w.span(list), t, List, function+" takes a list, not %s", "for a map, use keys(), values() or toPairs()")
	inner := *w
	if inner.item = t.items(); t.Never(List) {
		inner.item = nil
	}
	return &inner
}

// rounds is how often a reduce is followed. The later ones see the keys that the earlier have added.
const rounds = 3

// nodeWork is the work of visiting a node of an expression again, apart from its shapes.
const nodeWork = 100

func (w *walker) reduce(nodes []ast.Node) *Type {
	inner := w.overItems("reduce", nodes[0])
	predicate, isPredicate := nodes[1].(*ast.PredicateNode)
	if !isPredicate {
		return nil
	}
	if inner.accumulated = inner.item; len(nodes) > 2 {
		inner.accumulated = w.typeOf(nodes[2])
	}
	for range rounds {
		inner.types = map[ast.Node]*Type{}
		if inner.accumulated = Union(inner.accumulated, inner.typeOf(predicate.Node)); !w.spend(nodeWork * len(inner.types)) {
			return nil
		}
	}
	return inner.accumulated
}
