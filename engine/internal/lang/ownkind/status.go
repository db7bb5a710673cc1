package ownkind

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/simpleschema"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

const typeKey, valueKey = "$type", "$value"

// A Value is a status field that flowd keeps up.
type Value struct {
	// Path begins below status.
	Path []string
	Node *schema.Node
	// Type is nil if it is left to be inferred.
	Type *simpleschema.Schema
	// inferred then stands in the status schema.
	inferred *simpleschema.Schema
}

// Values are in the order in which they are written.
func (k *Kind) Values() []Value {
	if k == nil {
		return nil
	}
	return k.values
}

// Infers reports whether the CRD is still to be given types by [Kind.Infer].
func (k *Kind) Infers() bool {
	return k.crd != nil && slices.ContainsFunc(k.values, func(v Value) bool { return v.Type == nil })
}

func (k *Kind) readStatus() {
	k.status = simpleschema.Struct(map[string]*simpleschema.Schema{})
	if n := k.written.Status; k.reader.IsMap(n, "status") {
		k.status = k.statusFields(n, nil)
	}
	if k.status != nil {
		k.status.Properties["conditions"] = conditions()
	}
}

func (k *Kind) statusFields(n *schema.Node, path []string) *simpleschema.Schema {
	return k.reader.Fields(n, func(entry schema.Entry) *simpleschema.Schema {
		switch name := entry.Key.Written(); {
		case isDirective(entry):
			k.refuse(entry.Key, "use it in the value of one field", "the fields of status are fixed, so it takes no %s", name)
		case name == "conditions" && path == nil:
			k.refuse(entry.Key, "leave it out; set-status sets conditions of your own", "status.conditions comes by itself")
		default:
			s := k.statusField(entry.Value, append(slices.Clone(path), name))
			if s == nil || !s.IsRequired() {
				return s
			}
			k.refuse(entry.Key, "leave out required=true", "a status field cannot be required, as a run may stop before it is set")
		}
		return nil
	})
}

func isDirective(entry schema.Entry) bool { return strings.HasPrefix(entry.Key.Written(), "$") }

// statusField reads a type, a value, both, or a map of more fields.
func (k *Kind) statusField(n *schema.Node, path []string) *simpleschema.Schema {
	text, isText := n.Text()
	switch {
	case n.Kind == schema.Invalid:
		return nil
	case n.Get(typeKey) != nil:
		return k.typedValue(n, path)
	case n.Kind == schema.Map && !slices.ContainsFunc(n.Entries, isDirective):
		return k.statusFields(n, path)
	case !isText || strings.Contains(text, "${{"):
		v := Value{Path: path, Node: n, inferred: simpleschema.Any()}
		k.values = append(k.values, v)
		return v.inferred
	case strings.Contains(text, "${"):
		k.refuse(n, "write it as in ${{ steps.deployment.status.readyReplicas }}", "an expression is written in ${{ }}")
		return nil
	}
	return k.reader.Field(n)
}

func (k *Kind) typedValue(n *schema.Node, path []string) *simpleschema.Schema {
	s := k.reader.Field(n.Get(typeKey))
	if n.Get(valueKey) == nil || len(n.Entries) != 2 {
		k.refuse(n, "", "%s goes with %s, and nothing else", typeKey, valueKey)
		return nil
	}
	k.values = append(k.values, Value{Path: path, Node: n.Get(valueKey), Type: s, inferred: simpleschema.Any()})
	return s
}

var scalarTypes = map[typecheck.Sort]string{
	typecheck.String: "string", typecheck.Whole: "integer", typecheck.Fraction: "number", typecheck.Number: "number",
	typecheck.Boolean: "boolean",
}

// schemaOf leaves a map's fields open, since a cluster's kinds may have more than flowd knows.
func schemaOf(t *typecheck.Type) *simpleschema.Schema {
	switch {
	case t == nil:
	case scalarTypes[t.Sort] != "":
		return &simpleschema.Schema{Type: scalarTypes[t.Sort]}
	case t.Sort == typecheck.Map:
		return simpleschema.AnyMap()
	case t.Sort == typecheck.List:
		return simpleschema.ListOf(schemaOf(t.Element()))
	}
	return simpleschema.Any()
}

func conditions() *simpleschema.Schema {
	text := &simpleschema.Schema{Type: "string"}
	return &simpleschema.Schema{Type: "array", ListType: "map", ListKeys: []string{"type"}, Items: &simpleschema.Schema{
		Type: "object", Required: []string{"status", "type"},
		Properties: map[string]*simpleschema.Schema{
			"type": text, "status": {Type: "string", Enum: []any{"True", "False", "Unknown"}}, "reason": text, "message": text,
			"observedGeneration": {Type: "integer"}, "lastTransitionTime": {Type: "string", Format: "date-time"},
		},
	}}
}
