// Package reference describes the language and the registered steps: as a JSON Schema, as Markdown for the manual,
// and as text for a terminal. All three come from the Go types and their tags.
package reference

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/simpleschema"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// A group is the inputs that share a oneof or anyof tag.
type group struct {
	// howMany is "exactly one" or "at least one".
	howMany, tag string
	names        []string
}

func groupsOf(fields []input.Field) (groups []group) {
	join := func(howMany, tag, name string) {
		if at := slices.IndexFunc(groups, func(g group) bool { return g.howMany == howMany && g.tag == tag }); at >= 0 {
			groups[at].names = append(groups[at].names, name)
		} else if tag != "" {
			groups = append(groups, group{howMany, tag, []string{name}})
		}
	}
	for _, f := range fields {
		join("exactly one", f.OneOf, f.Name)
	}
	for _, f := range fields {
		join("at least one", f.AnyOf, f.Name)
	}
	return groups
}

func (g group) String() string { return "Give " + g.howMany + " of " + listed(g.names, "and") + "." }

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
		} else if strings.HasPrefix(f.Type, "map of") {
			inner = prefix + f.Name + ".NAME."
		}
		rows = append(append(rows, row{prefix + f.Name, kind, meaning(f)}), rowsOf(inner, f.Fields)...)
	}
	return rows
}

func meaning(f input.Field) string {
	text := f.Doc
	if f.Shorthand {
		text += " A string in place of the map is this."
	}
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

// addressOnly is a step with no input but an address.
type addressOnly struct{ step.Address }

func (addressOnly) Run(context.Context, *step.Call) (any, error) { return nil, nil }

func addressFields() []input.Field {
	return input.Fields(step.Definition{New: func() step.Step { return &addressOnly{} }})
}

// AddressTable is the manual's table of the inputs that make an address.
func AddressTable() string { return table(addressFields()) }

// Markdown is the manual's section on a step. It links to the table of an address instead of repeating it.
func Markdown(definition step.Definition) string {
	all, address := input.Fields(definition), addressFields()
	own := slices.DeleteFunc(slices.Clone(all), func(f input.Field) bool {
		return slices.ContainsFunc(address, func(a input.Field) bool { return a.Name == f.Name && a.Doc == f.Doc })
	})
	paragraphs := []string{definition.Doc + "\n"}
	var rules []string
	if len(own) < len(all) {
		rules = append(rules, "It takes an [address](#addresses).")
	}
	for _, g := range groupsOf(own) {
		rules = append(rules, g.String())
	}
	if rules != nil {
		paragraphs = append(paragraphs, strings.Join(rules, " ")+"\n")
	}
	if len(own) > 0 {
		paragraphs = append(paragraphs, table(own))
	}
	if definition.Output != "" {
		paragraphs = append(paragraphs, "**Output:** "+definition.Output+"\n")
	}
	return strings.Join(paragraphs, "\n")
}

func table(fields []input.Field) string {
	var text strings.Builder
	text.WriteString("| Input | Type | Meaning |\n| --- | --- | --- |\n")
	for _, r := range rowsOf("", fields) {
		fmt.Fprintf(&text, "| `%s` | %s | %s |\n", r.path, r.kind, strings.ReplaceAll(r.meaning, "|", `\|`))
	}
	return text.String()
}

const lineWidth = 80

// Index lists the steps by name, for a terminal.
func Index(definitions []step.Definition) string {
	var text strings.Builder
	byName := func(a, b step.Definition) int { return strings.Compare(a.Name, b.Name) }
	for _, d := range slices.SortedFunc(slices.Values(definitions), byName) {
		text.WriteString(Entry(d.Name, d.Doc))
	}
	return text.String()
}

// Explain describes one step, for a terminal.
func Explain(definition step.Definition) string {
	text, fields := Entry(definition.Name, definition.Doc), input.Fields(definition)
	if fields != nil {
		text += "\nInputs, under with:\n"
	}
	text += inputs(fields)
	for _, g := range groupsOf(fields) {
		text += "\n" + wrapped("", g.String())
	}
	if definition.Output != "" {
		text += "\nOutput, as steps.<id>:\n" + wrapped("  ", definition.Output)
	}
	return text
}

// Entry is a heading with a line of Markdown under it, as plain text.
func Entry(heading, markdown string) string { return heading + "\n" + wrapped("    ", markdown) }

func wrapped(indent, markdown string) string {
	var text strings.Builder
	line := ""
	for word := range strings.FieldsSeq(strings.ReplaceAll(markdown, "`", "")) {
		if line != "" && len(indent+line+word) >= lineWidth {
			fmt.Fprintln(&text, indent+line)
			line = ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	if line != "" {
		fmt.Fprintln(&text, indent+line)
	}
	return text.String()
}

// Topics describes the language's own fields for a terminal: those of a workflow's spec under "spec",
// those of any step under "step", those of a file that it uses under "file", and each of those and each directive under its name.
func Topics(steps []step.Definition) map[string]string {
	topics := map[string]string{}
	add := func(topic string, part reflect.Type) {
		for field := range part.Fields() {
			if name, doc := field.Tag.Get("json"), field.Tag.Get("doc"); name != "" {
				topics[topic] += Entry(name, doc)
				topics[name] += Entry(topic+"."+name, doc) + inputs(valueFields[part.Name()+"."+name].Fields)
			}
		}
	}
	add("spec", reflect.TypeFor[schema.Spec]())
	add("step", reflect.TypeFor[schema.Step]())
	add("file", reflect.TypeFor[schema.StepFile]())
	for field := range reflect.TypeFor[schema.Input]().Fields() {
		if name := field.Tag.Get("json"); name != "" {
			topics["inputs"] += Entry("file.inputs.NAME."+name, field.Tag.Get("doc"))
		}
	}
	for name, directive := range directives().Properties {
		topics[name] = Entry(name, directive.Description)
	}
	for _, settings := range input.SettingsOf(steps) {
		topics["connections"] += inputs(settings.Fields())
	}
	// The names of these fields are too common to be topics.
	addUnder := func(topic, prefix string, part reflect.Type) {
		for field := range part.Fields() {
			if name := field.Tag.Get("json"); name != "" {
				topics[topic] += Entry(prefix+name, field.Tag.Get("doc"))
			}
		}
	}
	addUnder("api", "spec.api.", reflect.TypeFor[schema.API]())
	addUnder("triggers", "trigger.", reflect.TypeFor[schema.Trigger]())
	for field := range reflect.TypeFor[schema.Trigger]().Fields() {
		if name := field.Tag.Get("json"); slices.Contains([]string{"watch", "cron", "webhook"}, name) {
			topics[name] += Entry("trigger."+name, field.Tag.Get("doc"))
			addUnder(name, "trigger."+name+".", field.Type.Elem())
		}
	}
	topics["request"] = Entry("request", "In a webhook's steps and if, the delivery: body, json, headers (in lower case), id, time and verifiedBy.")
	topics["webhook"] += topics["request"]
	topics["api"] += Entry("types", simpleschema.Types()) + Entry("markers", simpleschema.Markers())
	return topics
}

func inputs(fields []input.Field) (text string) {
	for _, r := range rowsOf("", fields) {
		text += wrapped("  ", r.path+" ("+r.kind+")") + wrapped("      ", r.meaning)
	}
	return text
}
