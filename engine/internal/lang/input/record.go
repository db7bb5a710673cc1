package input

import (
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
	if short := s.shorthand(); !ok && short != nil {
		d.checkText(v, short, at)
		return d.decode(v, short.shape, into.FieldByIndex(short.index), at)
	}
	if !ok {
		return d.mismatch(v, s, at)
	}
	d.booleanUnknown = d.booleanUnknown || open
	var unknown, meant []string
	for key := range entries {
		if s.field(key) == nil {
			unknown = append(unknown, key)
		}
	}
	slices.Sort(unknown)
	if !open && len(unknown) > 0 && d.misplaced(entries, unknown, s, at) {
		return true
	}
	for _, key := range unknown {
		d.fail(at.key(key), spelling.Suggest(key, s.names()), "unknown input %s", template.Quote(key))
		meant = append(meant, spelling.Nearest(key, s.names()))
	}
	present := make([]presence, len(s.fields))
	for i, f := range s.fields {
		entry, written := entries[f.Name]
		switch {
		case !written && (open || slices.Contains(meant, f.Name)):
			present[i] = perhaps
		case !written || entry == nil && f.shape.pointee().kind != custom:
		case f.written && !at.entry(f.Name).isWritten():
			present[i] = perhaps
			d.fail(at.entry(f.Name).site().Place, "", notWritten)
		default:
			present[i] = presenceOf(entry)
			if d.decode(entry, f.shape, into.FieldByIndex(f.index), at.entry(f.Name)) {
				d.checkText(entry, f, at.entry(f.Name))
			}
		}
		if f.Required && present[i] == absent {
			d.fail(at.site().Place, f.Doc, "missing input %q", f.Name)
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

// misplaced handles a record in which no field of a oneof group is given, and the unknown keys resemble no field. Those
// keys likely belong under the missing field, so they are reported as one mistake.
func (d *decoder) misplaced(entries map[string]any, unknown []string, s *shape, at *location) bool {
	var choice []string
	for _, f := range s.fields {
		if f.OneOf != "" && (choice == nil || f.OneOf == s.field(choice[0]).OneOf) {
			if _, chosen := entries[f.Name]; chosen {
				return false
			}
			choice = append(choice, f.Name)
		}
	}
	misspelt := func(key string) bool { return spelling.Nearest(key, s.names()) != "" }
	if choice == nil || slices.ContainsFunc(unknown, misspelt) {
		return false
	}
	hint := "the input goes under one of " + strings.Join(choice, ", ")
	d.fail(at.key(unknown[0]), hint, "unknown input %s", template.Quote(unknown[0]))
	return true
}

// checkText applies the tags enum and nonempty to a string, or to each string of a list.
func (d *decoder) checkText(v any, f *field, at *location) {
	if len(f.Enum) == 0 && !f.nonempty {
		return
	}
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			d.checkText(item, f, at.item(i, len(v)))
		}
	case string:
		if len(f.Enum) > 0 && !slices.Contains(f.Enum, v) {
			d.fail(at.site().Place, spelling.Suggest(v, f.Enum), "unknown value %s", template.Quote(v))
		} else if f.nonempty && v == "" {
			d.fail(at.site().Place, "", "must not be empty")
		}
	}
}

func (d *decoder) checkGroups(s *shape, present []presence, at *location) {
	for i, f := range s.fields {
		sameOne := func(other *field) bool { return other.OneOf == f.OneOf }
		if f.OneOf != "" && slices.IndexFunc(s.fields, sameOne) == i {
			d.checkGroup(s, sameOne, true, present, at)
		}
		sameAny := func(other *field) bool { return other.AnyOf == f.AnyOf }
		if f.AnyOf != "" && slices.IndexFunc(s.fields, sameAny) == i {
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
		all, possible = append(all, f.Name), possible || present[i] != absent
		if present[i] == given {
			certain = append(certain, f.Name)
		}
	}
	switch {
	case !possible && exclusive:
		d.fail(at.site().Place, "", "give one of %s", strings.Join(all, ", "))
	case !possible:
		d.fail(at.site().Place, "", "give at least one of %s", strings.Join(all, ", "))
	case exclusive && len(certain) > 1:
		d.fail(at.key(certain[1]), "", "give only one of %s", strings.Join(certain, ", "))
	}
}
