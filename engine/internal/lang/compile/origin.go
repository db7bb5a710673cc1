package compile

import (
	"fmt"
	"slices"

	"flowd.dev/flowd/schema"
)

// has reports whether a field was written, soundly or not.
func has(part schema.Origin, name string) bool {
	_, written := part.Field(name)
	return written
}

// given returns the value of a field that was written and not refused.
func given(part schema.Origin, name string) (*schema.Node, bool) {
	entry, written := part.Field(name)
	return entry.Value, written && entry.Value.Kind != schema.Invalid
}

// unsure reports whether a problem may be why one of these fields seems to be missing.
func unsure(part schema.Origin, names ...string) bool {
	return part.Incomplete || slices.ContainsFunc(names, func(name string) bool {
		_, sound := given(part, name)
		return has(part, name) && !sound
	})
}

// keySpan returns the place of the name of a field that was written.
func keySpan(part schema.Origin, name string) schema.Span {
	entry, _ := part.Field(name)
	return entry.Key.Span()
}

// label names a step that has no id by its line or, in a resource, by its path.
func label(what, lineOf string, step *schema.Node) string {
	start := step.Span().Start()
	if start.Line == 0 {
		return fmt.Sprintf("%s (%s)", what, start.File)
	}
	return fmt.Sprintf("%s (%s %d)", what, lineOf, start.Line)
}
