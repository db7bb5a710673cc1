package schema

import (
	"fmt"
	"reflect"
)

// A decoder fills the document types from nodes, and goes on after a mistake.
type decoder struct{ problems *Problems }

var nodeType = reflect.TypeFor[*Node]()

// decode reports false if the node as a whole was refused. Messages call it name.
func (d decoder) decode(n *Node, into reflect.Value, name string) bool {
	if into.Type() == nodeType {
		d.vetValue(n)
		into.Set(reflect.ValueOf(n))
		return n.Kind != Invalid
	}
	if d.vet(n); n.Kind == Invalid {
		return false
	}
	switch kind := into.Kind(); {
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.decode(n, into.Elem(), name)
	case kind == reflect.Struct:
		return d.decodeStruct(n, into, name)
	case kind == reflect.Slice && n.Kind == List:
		into.Set(reflect.MakeSlice(into.Type(), len(n.Items), len(n.Items)))
		for i, item := range n.Items {
			d.decode(item, into.Index(i), "an item of "+name)
		}
	case kind == reflect.Slice:
		d.mismatch(n, name, "a list").Hint = `begin each item with "- "`
		return false
	case kind == reflect.Map && n.Kind == Map:
		into.Set(reflect.MakeMap(into.Type()))
		for _, entry := range n.Entries {
			element := reflect.New(into.Type().Elem()).Elem()
			if d.report(entry.Key); entry.Key.Kind != Invalid {
				d.decode(entry.Value, element, name+"."+entry.Key.written)
				into.SetMapIndex(reflect.ValueOf(entry.Key.written), element)
			}
		}
	case kind == reflect.Map:
		d.mismatch(n, name, "a map")
		return false
	default:
		text, ok := n.Text()
		if !ok {
			if problem := d.mismatch(n, name, "a string"); n.Kind == Scalar {
				problem.Hint = fmt.Sprintf("write %q", n.written)
			}
		}
		into.SetString(text)
		return ok
	}
	return true
}

func (d decoder) mismatch(n *Node, name, wanted string) *Recorded {
	if n.Kind == Null {
		return d.problems.Add(n.Span(), "%s is empty, and must be %s", name, wanted)
	}
	return d.problems.Add(n.Span(), "%s must be %s, not %s", name, wanted, n.describe())
}

// report adds what kubectl would refuse or misread in the node itself.
func (d decoder) report(n *Node) {
	d.problems.found = append(append(d.problems.found, n.faults...), n.traps...)
}

// vet reports a node, and makes a misread scalar Invalid so that nothing more is said about it.
func (d decoder) vet(n *Node) {
	d.report(n)
	if len(n.traps) > 0 && (n.Kind == Scalar || n.Kind == Null) {
		n.Kind = Invalid
	}
}

// vetValue vets all of a value, where a null would be lost too.
func (d decoder) vetValue(n *Node) {
	if n.Kind == Null && len(n.traps) == 0 {
		if n.written == "" {
			n.trap(n.Span(), "this value is empty, and kubectl would drop it").Hint = `check the indentation, or write "", {}, [] or ${{ null }}`
		} else {
			n.trap(n.Span(), "kubectl drops a bare null").Hint = "write ${{ null }}, or leave it out"
		}
	}
	d.vet(n)
	for _, item := range n.Items {
		d.vetValue(item)
	}
	for _, entry := range n.Entries {
		if d.report(entry.Key); entry.Key.Kind != Invalid {
			d.vetValue(entry.Value)
		}
	}
}
