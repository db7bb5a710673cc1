package fieldset

import (
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
)

// Managed is the managedFields of an object, as plain values.
type Managed []any

// Of takes an object that was read with everyone's managedFields.
func Of(whole map[string]any) Managed { return value.List(whole, "metadata", "managedFields") }

func setOf(entry any) Set { return value.Map(entry, "fieldsV1") }

func isApplyBy(entry any, manager string) bool {
	return value.String(entry, "manager") == manager && value.String(entry, "operation") == "Apply" &&
		value.String(entry, "subresource") == ""
}

// All is what anyone holds.
func (m Managed) All() (all Set) {
	for _, entry := range m {
		all = all.Union(setOf(entry))
	}
	return all
}

// GivenTo makes a manager the only holder of some values, so that its next apply removes those that it leaves out.
func (m Managed) GivenTo(manager, apiVersion string, paths []Path) Managed {
	all := m.All()
	if !slices.ContainsFunc(m, func(entry any) bool { return isApplyBy(entry, manager) }) {
		m = append(slices.Clip(m), map[string]any{
			"manager": manager, "operation": "Apply", "apiVersion": apiVersion, "fieldsType": "FieldsV1",
		})
	}
	return m.edited(func(entry any, s Set) Set {
		for _, path := range paths {
			if isApplyBy(entry, manager) {
				s = s.With(path, all.At(path...))
			} else {
				s = s.Without(path)
			}
		}
		return s
	})
}

// Disowned takes some values out of what a manager has applied, so that they stay when it no longer applies them.
func (m Managed) Disowned(manager string, paths []Path) Managed {
	return m.edited(func(entry any, s Set) Set {
		for _, path := range paths {
			if isApplyBy(entry, manager) {
				s = s.Without(path)
			}
		}
		return s
	})
}

// MovedTo names another apiVersion in the entries whose own has gone, and reports whether there were any.
func (m Managed) MovedTo(apiVersion string, gone func(apiVersion string) bool) (entries Managed, moved bool) {
	entries = slices.Clone(m)
	for i, entry := range m {
		if its := value.String(entry, "apiVersion"); its != apiVersion && gone(its) {
			entries[i], moved = value.Merge(value.Map(entry), map[string]any{"apiVersion": apiVersion}), true
		}
	}
	return entries, moved
}

func (m Managed) edited(edit func(entry any, s Set) Set) Managed {
	entries := make(Managed, len(m))
	for i, entry := range m {
		changed := maps.Clone(value.Map(entry))
		changed["fieldsV1"] = map[string]any(Set{}.Union(edit(entry, setOf(entry))))
		entries[i] = changed
	}
	return entries
}
