// Package reference describes the language and the registered steps: as a JSON Schema, as Markdown for the manual,
// and as text for a terminal. All three come from the Go types and their tags.
package reference

import (
	"fmt"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/input"
)

// A group is the inputs that share a oneof or anyof tag.
type group struct {
	exclusive bool
	names     []string
}

func groupsOf(fields []input.Field) (groups []group) {
	for _, exclusive := range []bool{true, false} {
		var tags []string
		members := map[string][]string{}
		for _, f := range fields {
			tag := f.AnyOf
			if exclusive {
				tag = f.OneOf
			}
			if members[tag] = append(members[tag], f.Name); tag != "" && !slices.Contains(tags, tag) {
				tags = append(tags, tag)
			}
		}
		for _, tag := range tags {
			groups = append(groups, group{exclusive, members[tag]})
		}
	}
	return groups
}

func (g group) String() string {
	if g.exclusive {
		return fmt.Sprintf("Give exactly one of %s.", listed(g.names, "and"))
	}
	return fmt.Sprintf("Give at least one of %s.", listed(g.names, "and"))
}

// A row is one input, or a field inside one, in Markdown.
type row struct{ path, kind, meaning string }

func rowsOf(prefix string, fields []input.Field) (rows []row) {
	for _, f := range fields {
		kind := f.Type
		if f.Enum != nil {
			kind = listed(f.Enum, "or")
		}
		if f.Required {
			kind += ", required"
		}
		inner := prefix + f.Name + "."
		if strings.HasPrefix(f.Type, "list") {
			inner = prefix + f.Name + "[]."
		}
		rows = append(append(rows, row{prefix + f.Name, kind, meaning(f)}), rowsOf(inner, f.Fields)...)
	}
	return rows
}

func meaning(f input.Field) string {
	text := f.Doc
	if f.Vars != nil {
		text += " It sees " + listed(f.Vars, "and") + "."
	}
	if f.Default != nil {
		shown, err := value.Text(f.Default)
		if err != nil {
			shown, _ = value.ToJSON(f.Default) // A default is a plain value.
		}
		text += " The default is `" + shown + "`."
	}
	return text
}

// listed gives "`a`, `b` and `c`".
func listed(names []string, conjunction string) string {
	last := len(names) - 1
	if last == 0 {
		return "`" + names[0] + "`"
	}
	return fmt.Sprintf("`%s` %s `%s`", strings.Join(names[:last], "`, `"), conjunction, names[last])
}
