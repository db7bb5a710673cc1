package bundle

import (
	"io"
	"reflect"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/schema"
)

// A Result is objects in the order in which to apply them, and what could not be known in making them.
type Result struct {
	Objects []map[string]any
	Notes   []*schema.Diagnostic
}

// add skips an object that is already there, since several workflows may share one.
func (r *Result) add(objects ...map[string]any) {
	for _, object := range objects {
		if !slices.ContainsFunc(r.Objects, func(other map[string]any) bool { return reflect.DeepEqual(object, other) }) {
			r.Objects = append(r.Objects, object)
		}
	}
}

// WriteYAML writes a document for each object.
func (r Result) WriteYAML(out io.Writer) (err error) {
	documents := make([]string, len(r.Objects))
	for i, object := range r.Objects {
		if documents[i], err = value.ToYAML(object); err != nil {
			return err
		}
	}
	_, err = io.WriteString(out, strings.Join(documents, "---\n"))
	return err
}

// WriteJSON writes one List.
func (r Result) WriteJSON(out io.Writer) error {
	items := append([]map[string]any{}, r.Objects...)
	return value.WriteJSON(out, map[string]any{"apiVersion": "v1", "kind": "List", "items": items}, "    ")
}
