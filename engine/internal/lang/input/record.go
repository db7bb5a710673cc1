package input

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/spelling"
)

// presence says whether a field is given. At load that may not be known yet.
type presence int

const (
	absent presence = iota
	perhaps
	given
)

func (d *decoder) decodeRecord(v any, s *shape, into reflect.Value, at *location) bool {
	entries, open, ok := d.entries(v)
	if !ok {
		return d.mismatch(v, s, at)
	}
	d.booleanUnknown = d.booleanUnknown || open
	if !open && d.misplaced(entries, s, at) {
		return true
	}
	meant := d.unknownKeys(entries, s, at)
	present := make([]presence, len(s.fields))
	for i, f := range s.fields {
		entry, written := entries[f.name]
		switch {
		case !written && (open || slices.Contains(meant, f.name)):
			present[i] = perhaps
		case !written || entry == nil && f.shape.pointee().kind != custom:
		default:
			present[i] = presenceOf(entry)
			if d.decode(entry, f.shape, into.FieldByIndex(f.index), at.entry(f.name)) {
				d.checkText(entry, f, at.entry(f.name))
			}
		}
		if f.required && present[i] == absent {
			d.fail(at.site().Place, f.doc, "missing input %q", f.name)
		}
	}
	d.checkGroups(s, present, at)
	return true
}

func presenceOf(entry any) presence {
	switch entry := entry.(type) {
	case partial.Maybe:
		return perhaps
	case template.Unknown:
		if !entry.Present {
			return perhaps
		}
	}
	return given
}

// misplaced handles a record in which no field of a oneof group is given, and some keys resemble no field. Those keys
// likely belong under the missing field, so they are reported as one mistake.
func (d *decoder) misplaced(entries map[string]any, s *shape, at *location) bool {
	var choice, strays []string
	for _, f := range s.fields {
		if f.oneOf != "" && (choice == nil || f.oneOf == s.field(choice[0]).oneOf) {
			choice = append(choice, f.name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if slices.Contains(choice, key) || s.field(key) == nil && spelling.Nearest(key, s.names()) != "" {
			return false
		} else if s.field(key) == nil {
			strays = append(strays, key)
		}
	}
	if choice == nil || strays == nil {
		return false
	}
	place := template.Place{Span: at.entry(strays[0]).site().key, Path: at.site().Path}
	d.fail(place, "the input goes under one of "+strings.Join(choice, ", "), "unknown input %s", template.Quote(strays[0]))
	return true
}

// unknownKeys reports those of a record, and returns the fields that they were likely meant to be.
func (d *decoder) unknownKeys(entries map[string]any, s *shape, at *location) (meant []string) {
	var unknown []string
	for key := range entries {
		if s.field(key) == nil {
			unknown = append(unknown, key)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	names := s.names()
	slices.Sort(unknown)
	for _, key := range unknown {
		place := template.Place{Span: at.entry(key).site().key, Path: at.site().Path}
		d.fail(place, spelling.Suggest(key, names), "unknown input %s", template.Quote(key))
		meant = append(meant, spelling.Nearest(key, names))
	}
	return meant
}

// checkText applies the tags enum and nonempty to a string, or to each string of a list.
func (d *decoder) checkText(v any, f *field, at *location) {
	if len(f.enum) == 0 && !f.nonempty {
		return
	}
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			d.checkText(item, f, at.item(i, len(v)))
		}
	case string:
		if len(f.enum) > 0 && !slices.Contains(f.enum, v) {
			d.fail(at.site().Place, spelling.Suggest(v, f.enum), "unknown value %s", template.Quote(v))
		} else if f.nonempty && v == "" {
			d.fail(at.site().Place, "", "must not be empty")
		}
	}
}

func (d *decoder) checkGroups(s *shape, present []presence, at *location) {
	for i, f := range s.fields {
		sameOne := func(other *field) bool { return other.oneOf == f.oneOf }
		if f.oneOf != "" && slices.IndexFunc(s.fields, sameOne) == i {
			d.checkGroup(s, sameOne, true, present, at)
		}
		sameAny := func(other *field) bool { return other.anyOf == f.anyOf }
		if f.anyOf != "" && slices.IndexFunc(s.fields, sameAny) == i {
			d.checkGroup(s, sameAny, false, present, at)
		}
	}
}

func (d *decoder) checkGroup(s *shape, member func(*field) bool, exclusive bool, present []presence, at *location) {
	var all, certain []string
	possible := false
	for i, f := range s.fields {
		if !member(f) {
			continue
		}
		all, possible = append(all, f.name), possible || present[i] != absent
		if present[i] == given {
			certain = append(certain, f.name)
		}
	}
	switch {
	case !possible && exclusive:
		d.fail(at.site().Place, "", "give one of %s", strings.Join(all, ", "))
	case !possible:
		d.fail(at.site().Place, "", "give at least one of %s", strings.Join(all, ", "))
	case exclusive && len(certain) > 1:
		place := template.Place{Span: at.entry(certain[1]).site().key, Path: at.site().Path}
		d.fail(place, "", "give only one of %s", strings.Join(certain, ", "))
	}
}
