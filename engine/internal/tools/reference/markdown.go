package reference

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/step"
)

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
