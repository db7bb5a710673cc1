package compile

import (
	"slices"

	"flowd.dev/flowd/schema"
)

// has reports whether a field was written, soundly or not.
func has(part schema.Origin, name string) bool {
	_, written := part.Field(name)
	return written
}

// given returns the value of a field that was written and not refused, and else nil.
func given(part schema.Origin, name string) (*schema.Node, bool) {
	if entry, written := part.Field(name); written && entry.Value.Kind != schema.Invalid {
		return entry.Value, true
	}
	return nil, false
}

// unsure reports whether one of these fields may only seem to be missing, because of a problem that has been reported.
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
