package reference

import (
	"fmt"
	"slices"
	"strings"

	"reflect"

	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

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
// those of any step under "step", and each under its name.
func Topics() map[string]string {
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
	return topics
}

func inputs(fields []input.Field) (text string) {
	for _, r := range rowsOf("", fields) {
		text += wrapped("  ", r.path+" ("+r.kind+")") + wrapped("      ", r.meaning)
	}
	return text
}
