package typecheck

import (
	"fmt"
	"slices"
	"strings"

	"flowd.dev/flowd/internal/spelling"
)

// hintDepth is how many levels down a hint looks for a field that was written too high up.
const hintDepth = 3

// FieldHint says what was likely meant by a field that the type lacks. Around it are the enclosing types, outermost first.
func (t *Type) FieldHint(name string, around ...*Type) string {
	names := t.FieldNames()
	if meant := spelling.Nearest(name, names); meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	if path := t.pathTo(name); path != "" {
		return "it is under " + path
	}
	for _, outer := range slices.Backward(around) {
		if slices.Contains(outer.FieldNames(), name) {
			return "it is a field of " + outer.Title() + "; check the indentation"
		}
	}
	return spelling.Suggest(name, names)
}

// pathTo returns the path to the nearest map below that has a field, or "".
func (t *Type) pathTo(name string) string {
	type place struct {
		path string
		t    *Type
	}
	level := []place{{"", t}}
	for range hintDepth {
		var next []place
		for _, p := range level {
			for _, field := range p.t.FieldNames() {
				inner, _ := p.t.Field(field)
				if inner == nil {
					continue
				}
				path := strings.TrimPrefix(p.path+"."+field, ".")
				if slices.Contains(inner.FieldNames(), name) {
					return path
				}
				next = append(next, place{path, inner})
			}
		}
		level = next
	}
	return ""
}
