package typecheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/internal/spelling"
)

func (w *walker) member(n *ast.MemberNode) *Type {
	from := w.typeOf(n.Node)
	w.absent[n] = w.absent[n.Node]
	name, isField := n.Property.(*ast.StringNode)
	if !isField {
		w.typeOf(n.Property)
		w.noteChoice(n.Property)
		return from.Element()
	}
	if p := w.parts[n.Node]; p != nil {
		p.path, w.parts[n] = append(p.path, name.Value), p
	}
	w.noteRead(from, name.Value)
	t, possible := from.Field(name.Value)
	if possible {
		w.judge(w.span(name), "field", nil)
		return t
	}
	w.reading.fields = append(w.reading.fields, query{w.span(name), "field"})
	answer := missing(from, name.Value)
	if w.judge(w.span(name), "field", answer); answer != nil {
		w.absent[n], answer.of = answer.absent, from.choices()
		answer.doubtful = answer.doubtful || w.Shared && answer.absent != ""
	}
	return nil
}

// missing says what is wrong with reading a field that a value cannot have, if anything is.
func missing(from *Type, name string) *finding {
	title := from.title()
	if from.Never(Map) {
		return notMap(from, title, name)
	}
	misspelt := spelling.Nearest(name, from.FieldNames()) != ""
	f := &finding{message: absence(from, name), hint: from.fieldHint(name)}
	switch {
	case title == "" && !misspelt:
		// A map of the author's may leave out what is optional.
		return nil
	case title == "":
		f.message, f.doubtful = fmt.Sprintf("this map has no key %q", name), true
	case name == "outputs":
		f.hint = "steps.<id> is the output itself"
	case !misspelt:
		f.absent = f.message
	}
	return f
}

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
