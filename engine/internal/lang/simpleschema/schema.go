// Package simpleschema reads kro's SimpleSchema, in which a field is written as `integer | default=2`, and gives the
// OpenAPI schema of a CRD. It refuses what an API server would, as far as that needs no CEL compiler. It knows no
// workflow and no expression.
package simpleschema

import (
	"encoding/json"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/kinds/structural"
	"flowd.dev/flowd/engine/internal/data/value"
)

// A Schema is a part of a CRD's openAPIV3Schema. Its parts may be shared, so one is changed only while it is being made.
// A nil *Schema stands for one whose mistake has been reported.
type Schema struct {
	Type        string `json:"type,omitempty"`
	Format      string `json:"format,omitempty"`
	Description string `json:"description,omitempty"`
	Default     any    `json:"default,omitempty"`
	Enum        []any  `json:"enum,omitempty"`

	Minimum   *float64 `json:"minimum,omitempty"`
	Maximum   *float64 `json:"maximum,omitempty"`
	MinLength *int64   `json:"minLength,omitempty"`
	MaxLength *int64   `json:"maxLength,omitempty"`
	Pattern   string   `json:"pattern,omitempty"`

	Items    *Schema  `json:"items,omitempty"`
	MinItems *int64   `json:"minItems,omitempty"`
	MaxItems *int64   `json:"maxItems,omitempty"`
	ListType string   `json:"x-kubernetes-list-type,omitempty"`
	ListKeys []string `json:"x-kubernetes-list-map-keys,omitempty"`

	Properties map[string]*Schema `json:"properties,omitempty"`
	Required   []string           `json:"required,omitempty"`
	Values     *Schema            `json:"additionalProperties,omitempty"`

	KeepsUnknown bool   `json:"x-kubernetes-preserve-unknown-fields,omitempty"`
	IntOrString  bool   `json:"x-kubernetes-int-or-string,omitempty"`
	Rules        []Rule `json:"x-kubernetes-validations,omitempty"`

	// required means that a field of this type must be given.
	required, immutable bool
	contents
}

// A Rule is in CEL, and is checked by the API server.
type Rule struct {
	Rule      string `json:"rule"`
	Message   string `json:"message,omitempty"`
	FieldPath string `json:"fieldPath,omitempty"`
}

// contents sum up a schema and all that is in it.
type contents struct {
	// size is about its length as JSON.
	size, depth int
	// demands means that a field is required or has a rule, and compares that a rule uses oldSelf.
	demands, compares, borrows bool
}

// partSize is about what a schema takes apart from its names and markers.
const partSize = 30

func (c *contents) include(part contents) {
	c.size, c.depth = c.size+part.size+partSize, max(c.depth, part.depth+1)
	c.demands, c.compares, c.borrows = c.demands || part.demands, c.compares || part.compares, c.borrows || part.borrows
}

// Any allows every value.
func Any() *Schema { return &Schema{KeepsUnknown: true} }

// AnyMap allows every map.
func AnyMap() *Schema { return &Schema{Type: "object", KeepsUnknown: true} }

// ListOf describes a list.
func ListOf(item *Schema) *Schema {
	list := &Schema{Type: "array", Items: item}
	list.include(item.contents)
	return list
}

func mapOf(values *Schema) *Schema {
	s := &Schema{Type: "object", Values: values}
	s.include(values.contents)
	return s
}

// Struct describes a map with these fields. If some have defaults, so has the map, unless a field must be given.
func Struct(fields map[string]*Schema) *Schema {
	s := &Schema{Type: "object", Properties: fields}
	var defaults, needsValue bool
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := fields[name]
		if field == nil {
			return nil
		}
		s.include(field.contents)
		s.size += len(name)
		defaults, needsValue = defaults || field.Default != nil, needsValue || field.mustBeGiven()
		if field.required {
			s.Required, s.demands = append(s.Required, name), true
		}
	}
	if defaults && !needsValue {
		s.Default = map[string]any{}
	}
	return s
}

// Root describes whole objects. The spec must be given if one of its fields must.
func Root(fields map[string]*Schema) *Schema {
	root := &Schema{Type: "object", Properties: fields}
	if spec := fields["spec"]; spec.Default == nil && len(spec.Required) > 0 {
		root.Required = []string{"spec"}
	}
	root.Rules = keepImmutable(root, nil, false)
	return root
}

func (s *Schema) mustBeGiven() bool { return s.required && s.Default == nil }

// IsRequired reports whether a field of this type must be there.
func (s *Schema) IsRequired() bool { return s.required }

// Borrows reports whether some of the schema is from Kubernetes, where a later version may have more fields.
func (s *Schema) Borrows() bool { return s.borrows }

// Parts is about how many schemas this one is made of.
func (s *Schema) Parts() int { return s.size / partSize }

// Plain gives the schema as a CRD holds it.
func (s *Schema) Plain() map[string]any {
	text, _ := json.Marshal(s) // It holds only plain values.
	plain, _ := value.FromJSON(string(text))
	s.fillDefaults(value.Map(plain))
	return value.Map(plain)
}

// fillDefaults writes the defaults of fields into those of the maps and lists around them. A server checks each
// default as it stands, so it would otherwise find a required field missing.
func (s *Schema) fillDefaults(plain map[string]any) {
	if s == nil {
		return
	}
	if s.Default != nil && s.demands {
		plain["default"], _ = structural.ConformValue(plain["default"], plain, "")
	}
	for name, field := range s.Properties {
		field.fillDefaults(value.Map(plain, "properties", name))
	}
	s.Items.fillDefaults(value.Map(plain, "items"))
	s.Values.fillDefaults(value.Map(plain, "additionalProperties"))
}

// Missing follows a path of fields as far as they are declared. It returns the index of the first that cannot exist
// and the names that can, or -1.
func (s *Schema) Missing(path []string) (index int, choices []string) {
	for i, name := range path {
		if s == nil || s.Properties == nil || s.KeepsUnknown {
			break
		}
		if s.Properties[name] == nil {
			return i, slices.Sorted(maps.Keys(s.Properties))
		}
		s = s.Properties[name]
	}
	return -1, nil
}
