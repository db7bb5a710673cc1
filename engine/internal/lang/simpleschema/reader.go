package simpleschema

import (
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// Types that use one another many times over would otherwise give a schema that no memory holds.
const (
	maxSize  = 1 << 20
	maxDepth = 40
)

var basicTypes = map[string]Schema{
	"string": {Type: "string"}, "integer": {Type: "integer"}, "float": {Type: "number"}, "boolean": {Type: "boolean"},
	"object": *AnyMap(),
}

// Types lists the types, for people.
func Types() string {
	return strings.Join(slices.Sorted(maps.Keys(basicTypes)), ", ") +
		", []TYPE, map[string]TYPE, a name from types, or one of Kubernetes' such as k8s:core/v1.ResourceRequirements."
}

// otherNames are what other languages call the basic types.
var otherNames = map[string]string{
	"str": "string", "int": "integer", "int32": "integer", "int64": "integer", "number": "float", "double": "float",
	"float64": "float", "bool": "boolean", "map": "map[string]string", "array": "[]string", "list": "[]string", "any": "object",
}

// A Reader reads the fields of one kind, and reports each mistake at its place.
type Reader struct {
	problems *schema.Problems
	written  map[string]*schema.Node
	types    map[string]*Schema
	// reading holds the custom types that lead to the one at hand.
	reading []string
	// spent counts the bytes of schema that checking defaults has gone through.
	spent int
}

// NewReader reads the custom types, which may be nil.
func NewReader(types *schema.Node, problems *schema.Problems) *Reader {
	r := &Reader{problems: problems, written: map[string]*schema.Node{}, types: map[string]*Schema{}}
	if !r.IsMap(types, "types") {
		return r
	}
	var names []string
	for _, entry := range types.Entries {
		switch name := entry.Key.Written(); {
		case basicTypes[name].Type != "":
			problems.Add(entry.Key.Span(), "%s is a type already", name)
		case name == "" || strings.ContainsAny(name, "[]|: \t\n"):
			problems.Add(entry.Key.Span(), "%q is not a valid name for a type", name).Hint = "write one word, like Port"
		default:
			r.written[name], names = entry.Value, append(names, name)
		}
	}
	for _, name := range names {
		r.custom(name)
	}
	return r
}

// IsMap reports whether a part is given and is a map. That it is something else is a mistake.
func (r *Reader) IsMap(n *schema.Node, name string) bool {
	if n != nil && n.Kind != schema.Map && n.Kind != schema.Invalid {
		r.problems.Add(n.Span(), "%s must be a map", name)
	}
	return n != nil && n.Kind == schema.Map
}

// Field reads TYPE | MARKERS, or a map of fields.
func (r *Reader) Field(n *schema.Node) *Schema {
	text, isText := n.Text()
	switch {
	case n.Kind == schema.Invalid:
	case n.Kind == schema.Map:
		return r.Fields(n, func(entry schema.Entry) *Schema { return r.Field(entry.Value) })
	case !isText:
		r.problems.Add(n.Span(), "a field is a type, or a map of fields").Hint = `write it as in integer | default=2, or "[]string"`
	default:
		return r.bounded(r.declared(n, text), n)
	}
	return nil
}

// Fields reads a map, with a function for each of its fields.
func (r *Reader) Fields(n *schema.Node, read func(schema.Entry) *Schema) *Schema {
	fields := map[string]*Schema{}
	for _, entry := range n.Entries {
		name := entry.Key.Written()
		if name == "" || strings.Contains(name, "${{") {
			r.problems.Add(entry.Key.Span(), "%q is not a valid name for a field", name)
		}
		fields[name] = read(entry)
	}
	return r.bounded(Struct(fields), n)
}

func (r *Reader) bounded(s *Schema, n *schema.Node) *Schema {
	switch {
	case s == nil:
	case s.size > maxSize:
		r.problems.Add(n.Span(), "with its types written out, this is more than the %d KiB that a CRD can hold", maxSize>>10)
	case s.depth > maxDepth:
		r.problems.Add(n.Span(), "this is nested more than %d deep", maxDepth)
	default:
		return s
	}
	return nil
}

func (r *Reader) report(n *schema.Node, m *mistake) {
	r.problems.Add(n.Within(m.at.from, m.at.to), "%s", m.message).Hint = m.hint
}

func (r *Reader) declared(n *schema.Node, text string) *Schema {
	if start := strings.Index(text, "${{"); start >= 0 {
		r.report(n, wrong(word{from: start, to: len(text)}, "", "a type and its markers take no expression"))
		return nil
	}
	d, err := parse(text)
	var named *Schema
	if err == nil {
		named, err = r.named(d.name)
	}
	if err != nil {
		r.report(n, err)
	}
	if named == nil {
		return nil
	}
	s := new(*named)
	for _, container := range slices.Backward(d.containers) {
		if container.text == listPrefix {
			s = ListOf(s)
		} else {
			s = mapOf(s)
		}
	}
	if s.size += len(text); r.bounded(s, n) == nil {
		return nil
	}
	mistakes := r.mark(s, d)
	for _, m := range mistakes {
		r.report(n, m)
	}
	if len(mistakes) > 0 {
		return nil
	}
	return s
}

// named gives neither result for a custom type whose mistake has been reported.
func (r *Reader) named(name word) (*Schema, *mistake) {
	if basic, ok := basicTypes[name.text]; ok {
		return &basic, nil
	}
	if strings.HasPrefix(name.text, borrowPrefix) {
		return borrowed(name)
	}
	switch i := slices.Index(r.reading, name.text); {
	case i >= 0:
		return nil, wrong(name, "a CRD cannot describe that; use object for the inner one",
			"a type cannot hold itself: %s holds %s", strings.Join(r.reading[i:], " holds "), name.text)
	case r.written[name.text] != nil:
		return r.custom(name.text), nil
	case otherNames[name.text] != "":
		return nil, wrong(name, "write "+otherNames[name.text], "unknown type %q", name.text)
	}
	if item := strings.Trim(name.text, "[]"); item != "" && strings.HasSuffix(name.text, "]") && !strings.ContainsAny(item, "[]") {
		return nil, wrong(name, `write "[]`+item+`"`, "unknown type %q", name.text)
	}
	known := slices.AppendSeq(slices.Collect(maps.Keys(basicTypes)), maps.Keys(r.written))
	return nil, wrong(name, spelling.Suggest(name.text, known), "unknown type %q", name.text)
}

func (r *Reader) custom(name string) *Schema {
	if _, read := r.types[name]; !read {
		r.reading = append(r.reading, name)
		r.types[name] = r.Field(r.written[name])
		r.reading = r.reading[:len(r.reading)-1]
	}
	return r.types[name]
}
