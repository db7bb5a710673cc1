package typecheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/schema"
)

func (w *walker) member(n *ast.MemberNode) *Type {
	from := w.typeOf(n.Node)
	w.absent[n] = w.absent[n.Node]
	name, isField := n.Property.(*ast.StringNode)
	if !isField {
		return w.index(from, n.Property)
	}
	if p := w.parts[n.Node]; p != nil {
		p.path, w.parts[n] = append(p.path, name.Value), p
	}
	w.noteRead(from, name.Value)
	t, miss := w.read(from, name.Value, w.span(name))
	if miss == nil {
		return t
	}
	w.reading.fields = append(w.reading.fields, query{w.span(name), "field"})
	w.absent[n] = miss.absent
	if miss.declared && w.Shared && !fromSteps(n) {
		// The caller has passed its names on as a map, in which the file may look for optional keys.
		miss.declared = false
	}
	miss.doubtful = miss.doubtful || w.Shared && miss.absent != "" && !miss.authors
	if w.Shared && miss.like == akin && !miss.authors {
		// With a default, it may be a field of another kind, as jobTemplate is beside template.
		miss.absent, w.absent[n] = miss.message, miss.message
	}
	return nil
}

func fromSteps(node ast.Node) bool {
	if member, isMember := node.(*ast.MemberNode); isMember {
		return fromSteps(member.Node)
	}
	variable, isVariable := node.(*ast.IdentifierNode)
	return isVariable && variable.Value == "steps"
}

// index returns the type of an item or value whose position or key is computed.
func (w *walker) index(from *Type, index ast.Node) *Type {
	for _, choice := range w.typeOf(index).orAnything().choices() {
		if name, at, isPlain := choice.PlainText(); isPlain {
			w.NoteSpelling(name, at)
			w.use(from, name)
			w.seek(from, name, at)
		} else {
			w.ListKeys(from)
		}
	}
	w.noteChoice(index)
	if position, isNumber := index.(*ast.IntegerNode); isNumber {
		return from.at(position.Value)
	}
	return from.partsOf(List | Map | String)
}

// read returns the type of a field that is read at a place, and what is wrong with that if the value cannot have it.
func (c *Checker) read(from *Type, name string, at schema.Span) (*Type, *finding) {
	c.NoteSpelling(name, at)
	c.use(from, name)
	c.seek(from, name, at)
	t, possible := from.Field(name)
	switch {
	case from != nil && from.Sort == 0:
		// A use of a file that passes nil says nothing about its other uses.
		return t, nil
	case possible:
		c.judge(at, "field", nil)
		c.noteOpenRead(from, name, at)
		return t, nil
	}
	miss := c.missing(from, name)
	miss.of = from.choices()
	for _, k := range miss.near {
		k.suspect(suspicion{name: name, evidence: sought, read: at})
	}
	c.judge(at, "field", miss)
	return nil, miss
}

// missing says what is wrong with reading a field that a value cannot have.
func (c *Checker) missing(from *Type, name string) *finding {
	title := from.title()
	if from.Never(Map) {
		return notMap(from, title, name)
	}
	near, like := c.nearest(name, from.FieldNames())
	f := &finding{message: absence(from, name), name: name, near: c.keysCalled(near, from), like: like}
	if f.authors = title == "" || len(f.near) > 0; f.authors {
		f.message, f.absent = fmt.Sprintf("this map has no key %q", name), keyTest(name)
		f.declared = !slices.ContainsFunc(from.layers(), func(layer *Type) bool { return !layer.Declared })
	}
	switch {
	case name == "outputs" && like == unlike:
		f.hint = "steps.<id> is the output itself"
	case like == unlike && !f.authors:
		f.absent = f.message
		fallthrough
	default:
		f.hint = c.fieldHint(from, name)
	}
	return f
}

// keyTest stands for a key of any map of the author's, among the fields that are tested for.
func keyTest(name string) string { return "key " + name }

func absence(from *Type, name string) string {
	return fmt.Sprintf("%s has no field %q", from.title(), name)
}

func notMap(from *Type, title, name string) *finding {
	f := &finding{message: fmt.Sprintf("%s has no field %q", from.Sort, name)}
	if title != "" {
		f.message = fmt.Sprintf("%s is %s, and has no field %q", title, from.Sort, name)
	}
	switch {
	case slices.Contains([]string{"length", "len", "size", "count"}, name):
		f.hint = "write len(…)"
	case strings.HasSuffix(title, ".*"):
		f.hint = `read a key that holds a dot as x["a.b"]`
	case from.Sort == List && (name == "items" || name == "outputs"):
		f.hint = "it is the list itself"
	case from.Sort == List:
		f.hint = fmt.Sprintf("pick an item, as in x[0].%s, or read each with map(x, .%[1]s)", name)
	}
	return f
}

// noteRead notes the kinds of which a field is read.
func (w *walker) noteRead(from *Type, field string) {
	needsSchema := field != "metadata" && field != "kind" && field != "apiVersion"
	for _, choice := range from.choices() {
		if choice.id != (kinds.ID{}) {
			w.reading.kinds[choice.id] = w.reading.kinds[choice.id] || needsSchema
		}
	}
}

// noteTest notes that the node is tested for nil or has a default, so the author knows that it may be absent.
func (w *walker) noteTest(node ast.Node) {
	if name := w.absent[node]; name != "" {
		w.tested[name] = true
	}
}

// noteChoice notes a test of the node's value. If that is an object's kind or version, the workflow may handle several.
func (w *walker) noteChoice(node ast.Node) {
	for _, choice := range w.types[node].choices() {
		if choice.isIdentity {
			w.kindAsked[choice.owner()] = true
		}
	}
}
