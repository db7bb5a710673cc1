// Package partial is users' values as far as they are known before a run.
package partial

import (
	"slices"
	"strings"
)

// Unknown stands for any value, or for none. As a map's key it says that the map may have more keys.
// It is a string so that it fits a step's fields, and any string that holds it is unknown too.
const Unknown = "\x00unknown"

// Maybe stands for a value that may be nil or left out instead or, in a list, repeated.
type Maybe struct{ Value any }

// IsUnknown reports whether nothing is known of v.
func IsUnknown(v any) bool {
	text, isText := v.(string)
	return isText && strings.Contains(text, Unknown)
}

// Perhaps gives what is known of a value that is either v or nil.
func Perhaps(v any) any {
	if _, already := v.(Maybe); already || v == nil || v == Unknown {
		return v
	}
	return Maybe{v}
}

// Present gives what is known of v if it is there at all.
func Present(v any) any {
	if maybe, ok := v.(Maybe); ok {
		return maybe.Value
	}
	return v
}

// Open marks a map as one that may have more keys, and returns it.
func Open(entries map[string]any) map[string]any {
	entries[Unknown] = Unknown
	return entries
}

// IsOpen reports whether a map may have more keys than it shows.
func IsOpen(entries map[string]any) bool { return entries[Unknown] != nil }

// Known reports whether all of v is known.
func Known(v any) bool {
	switch v := v.(type) {
	case Maybe:
		return false
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !Known(item) })
	case map[string]any:
		for _, entry := range v {
			if !Known(entry) {
				return false
			}
		}
	}
	return !IsUnknown(v)
}

// Field gives what is known of the value at a path of map keys. An absent one is nil.
func Field(v any, path ...string) any {
	if len(path) == 0 {
		return v
	}
	switch v := v.(type) {
	case Maybe:
		return Perhaps(Field(v.Value, path...))
	case map[string]any:
		if entry, ok := v[path[0]]; ok {
			return Field(entry, path[1:]...)
		}
		return v[Unknown]
	}
	if Known(v) {
		return nil
	}
	return Unknown
}

// Text gives the string at a path. It is empty if there is none, and unknown if there may be none.
func Text(v any, path ...string) string {
	found := Field(v, path...)
	text, isText := found.(string)
	if !isText && !Known(found) {
		return Unknown
	}
	return text
}
