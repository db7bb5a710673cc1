package reference

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/step"
)

// opening is the pattern of a string or a key that holds an expression.
const opening = `\$\{\{`

// orExpression matches a value of a JSON type, or a string that computes one.
func orExpression(jsonType, words string) *rule {
	return &rule{Type: []string{jsonType, "string"}, Pattern: opening, PatternError: "Write " + words + ", or a ${{ }}."}
}

func expression() *rule { return &rule{Type: []string{"string"}, Pattern: opening} }

// valueOf describes a value that may be computed, by the words of [input.Field.Type].
func valueOf(f input.Field) *rule {
	if f.Type == "string or map" {
		either := record(f.Fields)
		either.Pattern, either.PatternError = "", ""
		return either
	}
	container, element, _ := strings.Cut(f.Type, " of ")
	inner := input.Field{Type: strings.TrimSuffix(strings.Replace(element, "s or ", " or ", 1), "s"), Enum: f.Enum, Fields: f.Fields}
	switch container {
	case "string", "file", "finalizer", "connection":
		if f.Enum != nil {
			return &rule{AnyOf: []*rule{{Enum: f.Enum}, expression()}}
		}
		return ofType("string")
	case "boolean", "condition":
		return orExpression("boolean", "true or false")
	case "integer":
		return orExpression("integer", "a whole number")
	case "number":
		return orExpression("number", "a number")
	case "duration":
		return &rule{Type: []string{"string"}, Pattern: `^[-+]?(0|([0-9.]+[a-zµμ]+)+)$|` + opening,
			PatternError: "Write a duration such as 30s, 5m or 1d, or a ${{ }}."}
	case "loop":
		const head = `^\s*[^\s,]+(\s*,\s*[^\s,]+)?\s+in\s`
		return &rule{Type: []string{"string", "array"}, Pattern: head, PatternError: "Write x in EXPR, or k, v in EXPR.",
			Items: &rule{Type: []string{"string"}, Pattern: head,
				PatternError: "Write x in EXPR, or k, v in EXPR. Inside [ ], quote a head that holds a comma."}}
	case "names":
		return ofType("object")
	case "selector":
		return ref("selector")
	case "list":
		list := orExpression("array", "a list")
		if element != "" {
			list.Items = orDirected(inner)
		}
		return list
	case "map":
		if element == "" && f.Fields != nil {
			return record(f.Fields)
		}
		entries := orExpression("object", "a map")
		if element != "" {
			entries.PatternProperties, entries.Others = computedKeys(), orDirected(inner)
		}
		return entries
	}
	return &rule{}
}

// orDirected describes a value inside an input, which a map with $value may stand for.
func orDirected(f input.Field) *rule {
	r := valueOf(f)
	if r.Ref == "" && r.AnyOf == nil && (r.Type == nil || slices.Contains(r.Type, "object")) {
		return r
	}
	return &rule{If: ref("directed"), Else: r}
}

// computedKeys lets a map have directives, and keys that are expressions.
func computedKeys() map[string]*rule {
	return map[string]*rule{`^\$(if|for|merge|let|value)$|` + opening: {}}
}

func directives() *rule {
	return &rule{Properties: map[string]*rule{
		"$if":    valueOf(input.Field{Type: "condition"}).described("Unless this is true, the map is left out."),
		"$for":   valueOf(input.Field{Type: "loop"}).described("Repeats this list item: x in EXPR, k, v in EXPR, or a list of such heads."),
		"$let":   {Type: []string{"object"}, Description: "Names values for the rest of this map."},
		"$value": {Description: "Beside $for, $if or $let, a value that stands in the map's place."},
		"$merge": {Description: "Adds the keys of a map, or of a list of maps. Keys written beside it override them."},
	}}
}

// record describes a map with fixed keys.
func record(fields []input.Field) *rule {
	r := orExpression("object", "a map")
	r.Properties, r.PatternProperties, r.Others, r.AllOf = map[string]*rule{}, computedKeys(), false, []*rule{ref("directives")}
	for _, f := range fields {
		r.Properties[f.Name] = orDirected(f).described(strings.ReplaceAll(meaning(f), "`", ""))
		r.Properties[f.Name].Default = f.Default
	}
	// A $merge or a computed key may supply what is needed.
	if needed := needs(fields); needed != nil {
		r.If, r.Then = &rule{PropertyNames: &rule{Not: &rule{Pattern: `^\$(merge|value)$|` + opening}}}, needed
	}
	return r
}

// needs is nil if every field may be left out. Of a oneof, several may be written, since all but one may be omitted.
func needs(fields []input.Field) *rule {
	needed := &rule{}
	for _, f := range fields {
		if f.Required {
			needed.Required = append(needed.Required, f.Name)
		}
	}
	for _, g := range groupsOf(fields) {
		needed.AllOf = append(needed.AllOf, atLeastOne(g.names...))
	}
	if needed.Required == nil && needed.AllOf == nil {
		return nil
	}
	return needed
}

func selector() *rule {
	r := record([]input.Field{
		{Name: "matchLabels", Type: "map of strings", Doc: "Labels that must all have these values."},
		{Name: "matchExpressions", Type: "list of maps", Doc: "Requirements that must all hold.", Fields: []input.Field{
			{Name: "key", Type: "string", Required: true, Doc: "Name of the label."},
			{Name: "operator", Type: "string", Required: true, Enum: []string{"In", "NotIn", "Exists", "DoesNotExist"},
				Doc: "How the label is tested."},
			{Name: "values", Type: "list of strings", Doc: "Values for In and NotIn."},
		}},
	})
	r.Pattern, r.PatternError = "", ""
	return r
}

// addConnections lets a connection have the settings of any step that takes one.
func (d definitions) addConnections(steps []step.Definition) {
	either := &rule{}
	for _, settings := range input.SettingsOf(steps) {
		either.AnyOf = append(either.AnyOf, record(settings.Fields()))
	}
	if len(either.AnyOf) == 1 {
		either = either.AnyOf[0] // An editor then says what is wrong, and not just that nothing fits.
	}
	connections := d["Spec"].Properties["connections"]
	connections.Type, connections.Others = []string{"object", "null"}, either
}

// addPlugins makes a step's `uses` choose the rule for its `with`.
func (d definitions) addPlugins(steps []step.Definition) {
	parent, names := d["Step"], &rule{}
	for _, definition := range steps {
		hover := definition.Doc
		if definition.Output != "" {
			hover += "\n\nOutput: " + definition.Output
		}
		names.Enum, names.EnumDescriptions = append(names.Enum, definition.Name), append(names.EnumDescriptions, definition.Doc)

		fields := input.Fields(definition)
		with := record(fields).described(strings.ReplaceAll(hover, "`", ""))
		then := &rule{Properties: map[string]*rule{"with": with}}
		if needs(fields) != nil {
			then.Required = []string{"with"}
		} else {
			with.Type = append(with.Type, "null")
		}
		parent.AllOf = append(parent.AllOf, &rule{If: having("uses", &rule{Const: definition.Name}), Then: then})
	}
	parent.Properties["uses"].AnyOf = []*rule{names, {Pattern: `^\.\.?/`}}
}
