package input

import (
	"fmt"
	"reflect"
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/step"
)

// A Field describes one input of a step, for a reference.
type Field struct {
	Name, Doc string
	// Type is a word or a few, such as "string", "condition" or "list of strings".
	Type     string
	Required bool
	// Shorthand means that a string in place of the map around this field is this field.
	Shorthand bool
	// OneOf and AnyOf name the groups that the field is in, if any.
	OneOf, AnyOf string
	Enum         []string
	// Vars are the variables that the step supplies to the field.
	Vars []string
	// Default is nil if New leaves the field zero.
	Default any
	// Fields are those of a map with fixed keys, or of the items of a list of them.
	Fields []Field
}

// Fields lists a step's inputs in the order of its struct. A definition that fails [Check] has none.
func Fields(definition step.Definition) []Field {
	if Check(definition) != nil {
		return nil
	}
	root, _ := describe(definition)
	return fieldsOf(root, reflect.ValueOf(definition.New()).Elem(), nil)
}

// Check says why a definition's input cannot be filled in.
func Check(definition step.Definition) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its New panicked: %v", cause)
		}
	}()
	_, err = describe(definition)
	return err
}

// fieldsOf takes the defaults from a struct, which may be the zero Value.
func fieldsOf(s *shape, defaults reflect.Value, enclosing []*shape) []Field {
	if s.kind == connection {
		return nil // The step has only its name.
	}
	for s.element != nil && !slices.Contains(enclosing, s) {
		s, enclosing = s.element, append(enclosing, s)
	}
	if slices.Contains(enclosing, s) {
		return nil
	}
	var fields []Field
	for _, f := range s.fields {
		var preset reflect.Value
		if defaults.IsValid() && defaults.Type() == s.typ {
			preset = defaults.FieldByIndex(f.index)
		}
		described := f.Field
		described.Type = f.shape.word()
		described.Fields = fieldsOf(f.shape, reflect.Indirect(preset), append(enclosing, s))
		if preset.IsValid() && !preset.IsZero() && f.shape.pointee().kind != record {
			normal, _ := value.Normalize(reflect.Indirect(preset).Interface()) // What has no JSON form shows none.
			described.Default = value.Plain(normal)
		}
		fields = append(fields, described)
	}
	return fields
}

var words = map[kind]string{
	anything: "any", text: "string", boolean: "boolean", integer: "integer", number: "number", duration: "duration",
	list: "list", dictionary: "map", record: "map", custom: "any", lazy: "any", file: "file", finalizer: "finalizer",
	connection: "connection", files: "string",
}

func (s *shape) word() string {
	s = s.pointee()
	switch {
	case s.typ == selectorType:
		return "selector"
	case s.kind == connection:
		return words[connection]
	case s.kind == record && s.shorthand() != nil:
		return "string or map"
	case s.element != nil && s.element.kind == record && s.element.shorthand() != nil:
		return words[s.kind] + " of strings or maps"
	case s.kind == lazy && s.element.kind == boolean:
		return "condition"
	case s.kind == lazy:
		return s.element.word()
	case s.element != nil && words[s.element.pointee().kind] != "any":
		return words[s.kind] + " of " + words[s.element.pointee().kind] + "s"
	}
	return words[s.kind]
}
