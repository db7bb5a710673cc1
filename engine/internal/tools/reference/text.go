package reference

import (
	"fmt"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/step"
)

const lineWidth = 80

// Index lists the steps by name, for a terminal.
func Index(definitions []step.Definition) string {
	var text strings.Builder
	for _, d := range slices.SortedFunc(slices.Values(definitions), func(a, b step.Definition) int { return strings.Compare(a.Name, b.Name) }) {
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
