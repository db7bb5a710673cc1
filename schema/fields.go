package schema

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"flowd.dev/flowd/internal/spelling"
)

func (d decoder) decodeStruct(n *Node, into reflect.Value, name string) bool {
	origin := into.FieldByName("Origin").Addr().Interface().(*Origin)
	*origin = Origin{Node: n, fields: map[string]Entry{}}
	fields, names := fieldsOf(into.Type())
	if n.Kind == Map {
		for _, entry := range n.Entries {
			d.decodeEntry(entry, into, origin)
		}
		d.reportMissing(origin, into.Type(), name)
		return true
	}
	for _, fieldName := range names {
		if field := fields[fieldName]; field.Tag.Get("shorthand") != "" && n.Kind == Scalar {
			origin.fields[fieldName] = Entry{Key: n, Value: n}
			return d.decode(n, into.FieldByIndex(field.Index), name)
		}
	}
	d.mismatch(n, name, "a map").Hint = shapeHints[into.Type()]
	origin.Incomplete = true
	return false
}

func (d decoder) decodeEntry(entry Entry, into reflect.Value, origin *Origin) {
	fields, names := fieldsOf(into.Type())
	name := entry.Key.written
	switch _, known := fields[name]; {
	case entry.Key.Kind == Invalid:
		d.report(entry.Key)
		origin.Incomplete = true
		return
	case slices.Contains(serverFields[into.Type()], name):
		return
	case !known:
		// Reading on as if the likely name had been written avoids the problems that would follow.
		name, d = d.unknownField(entry.Key, into.Type(), names), decoder{&Problems{}}
		if _, taken := origin.fields[name]; name == "" || taken || origin.Node.Get(name) != nil {
			origin.Incomplete = true
			return
		}
	}
	empty := entry.Value.Kind == Null && len(entry.Value.traps) == 0
	if empty && mayBeEmpty(name, fields[name]) {
		return
	}
	if empty {
		origin.empty = append(origin.empty, entry.Key)
	}
	if empty || !d.decodeField(entry.Value, into.FieldByIndex(fields[name].Index), fields[name]) {
		entry.Value = &Node{file: entry.Value.file, start: entry.Value.start}
	}
	origin.fields[name] = entry
}

func (d decoder) decodeField(n *Node, into reflect.Value, field reflect.StructField) bool {
	name := field.Tag.Get("json")
	if !d.decode(n, into, name) {
		return false
	}
	if enum := strings.Split(field.Tag.Get("enum"), ","); enum[0] != "" && !slices.Contains(enum, into.String()) {
		d.problems.Add(n.Span(), "unknown %s %q", name, into.String()).Hint = spelling.Suggest(into.String(), enum)
		return false
	}
	return true
}

// reportMissing says nothing if there was an unknown field, which is likely what is missing.
func (d decoder) reportMissing(origin *Origin, part reflect.Type, name string) {
	if origin.Incomplete {
		return
	}
	for _, key := range origin.empty {
		d.problems.Add(key.Span(), "%s has no value", key.written).Hint = "check the indentation, or leave it out"
	}
	fields, _ := fieldsOf(part)
	for fieldName, field := range fields {
		if _, given := origin.fields[fieldName]; !given && field.Tag.Get("required") != "" {
			d.problems.Add(origin.Node.Span(), "%s needs %q", name, fieldName)
		}
	}
}

// mayBeEmpty reports whether a field with nothing after its colon means the same as none. An empty `if` or
// `selector` does not: leaving those out widens what the workflow acts on.
func mayBeEmpty(name string, field reflect.StructField) bool {
	return name == "with" || name == "description" || field.Type.Kind() == reflect.Slice || field.Type.Kind() == reflect.Map
}

type fieldTable struct {
	byName map[string]reflect.StructField
	names  []string
}

// fieldTables holds one for each type, as every entry of every step is looked up.
var fieldTables sync.Map

// fieldsOf shares its results, so they must not be changed.
func fieldsOf(t reflect.Type) (byName map[string]reflect.StructField, names []string) {
	if known, ok := fieldTables.Load(t); ok {
		table := known.(fieldTable)
		return table.byName, table.names
	}
	byName = map[string]reflect.StructField{}
	for field := range t.Fields() {
		if name := field.Tag.Get("json"); name != "" {
			byName[name], names = field, append(names, name)
		}
	}
	fieldTables.Store(t, fieldTable{byName, names})
	return byName, names
}
