package schema

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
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

func (d decoder) mismatch(n *Node, name, wanted string) *Diagnostic {
	if n.Kind == Null {
		return d.problems.Add(n.Span(), "%s is empty, and must be %s", name, wanted)
	}
	return d.problems.Add(n.Span(), "%s must be %s, not %s", name, wanted, n.describe())
}

func (d decoder) decodeStruct(n *Node, into reflect.Value, name string) bool {
	origin := Origin{Node: n, fields: map[string]Entry{}}
	defer func() { into.FieldByName("Origin").Set(reflect.ValueOf(origin)) }()
	fields, names := fieldsOf(into.Type())
	if n.Kind != Map {
		for fieldName, field := range fields {
			if field.Tag.Get("shorthand") != "" && n.Kind == Scalar {
				origin.fields[fieldName] = Entry{Key: n, Value: n}
				return d.decode(n, into.FieldByIndex(field.Index), name)
			}
		}
		d.mismatch(n, name, "a map").Hint = shapeHints[into.Type()]
		origin.Incomplete = true
		return false
	}
	for _, entry := range n.Entries {
		key := entry.Key.written
		if entry.Key.Kind == Invalid {
			d.report(entry.Key)
			origin.Incomplete = true
			continue
		}
		if slices.Contains(serverFields[into.Type()], key) {
			continue
		}
		reporter := d
		if _, known := fields[key]; !known {
			// Reading on as if the likely name had been written avoids the problems that would follow.
			key, reporter = d.unknownField(entry.Key, into.Type(), names), decoder{&Problems{}}
			if _, taken := origin.fields[key]; key == "" || taken || n.Get(key) != nil {
				origin.Incomplete = true
				continue
			}
		}
		if entry.Value.Kind == Null && mayBeEmpty(key, fields[key]) {
			continue
		}
		if !reporter.decodeField(entry, into.FieldByIndex(fields[key].Index), fields[key]) {
			entry.Value = &Node{file: n.file, start: entry.Value.start}
		}
		origin.fields[key] = entry
	}
	for _, required := range names {
		if _, given := origin.fields[required]; !given && !origin.Incomplete && fields[required].Tag.Get("required") != "" {
			d.problems.Add(n.Span(), "%s needs %q", name, required)
		}
	}
	return true
}

func (d decoder) decodeField(entry Entry, into reflect.Value, field reflect.StructField) bool {
	name := field.Tag.Get("json")
	if entry.Value.Kind == Null && len(entry.Value.traps) == 0 {
		d.problems.Add(entry.Key.Span(), "%s has no value", name).Hint = "check the indentation, or leave it out"
		return false
	}
	if !d.decode(entry.Value, into, name) {
		return false
	}
	if enum := field.Tag.Get("enum"); enum != "" && !slices.Contains(strings.Split(enum, ","), into.String()) {
		d.problems.Add(entry.Value.Span(), "unknown %s %q", name, into.String()).Hint = Suggest(into.String(), strings.Split(enum, ","))
		return false
	}
	return true
}

// mayBeEmpty reports whether a field with nothing after its colon means the same as none. An empty `if` or
// `selector` does not: leaving those out widens what the workflow acts on.
func mayBeEmpty(name string, field reflect.StructField) bool {
	return name == "with" || name == "description" || field.Type.Kind() == reflect.Slice || field.Type.Kind() == reflect.Map
}

func fieldsOf(t reflect.Type) (byName map[string]reflect.StructField, names []string) {
	byName = map[string]reflect.StructField{}
	for field := range t.Fields() {
		if name := field.Tag.Get("json"); name != "" {
			byName[name], names = field, append(names, name)
		}
	}
	return byName, names
}
