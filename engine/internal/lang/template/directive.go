package template

import (
	"maps"
	"regexp"
	"strings"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

const (
	ifDirective    = "$if"
	forDirective   = "$for"
	mergeDirective = "$merge"
)

var directives = []string{ifDirective, forDirective, mergeDirective}

// directiveLike matches the directives and their usual misspellings, with any number of $ before them. Edit distance
// would not do: $id and $ref are keys of JSON Schema, and as close to $if as $iff is.
var directiveLike = regexp.MustCompile(`(?i)^\$+(i+f+|fi|f+o+r+|fro|for[-_]?each|each|else|m+[ae]*r+g+e*[ds]?|mrege|megre)$`)

// literalKey undoes the escape of a key that is no directive. It reports false for a misspelt directive.
func (c compiler) literalKey(key *schema.Node) (string, bool) {
	text, _ := key.Text()
	switch {
	case !directiveLike.MatchString(text):
		return text, true
	case strings.HasPrefix(text, "$$"):
		return text[1:], true
	}
	c.Problems.Add(key.Span(), "unknown directive %q; write %q for a key of that name", text, "$"+text).Hint =
		spelling.Suggest(text, directives)
	return "", false
}

func keyOf(n *schema.Node, name string) *schema.Node {
	for _, entry := range n.Entries {
		if text, _ := entry.Key.Text(); text == name {
			return entry.Key
		}
	}
	return nil
}

// guarded is a map with $if, which is left out unless that holds.
type guarded struct {
	condition *Condition
	body      part
}

// conditional compiles a map, which may have $if.
func (c compiler) conditional(n *schema.Node, path string) part {
	test := n.Get(ifDirective)
	if test == nil {
		return c.mapping(n, path)
	}
	condition := c.Condition(test, Child(path, ifDirective))
	c.Context = c.Under(condition)
	body := c.mapping(n, path)
	switch {
	case !condition.settled:
		return guarded{condition, body}
	case condition.truth:
		return body
	}
	return constant{value: value.Omit}
}

func (g guarded) eval(scope *expression.Scope) (any, error) {
	if truth, err := g.condition.Eval(scope); err != nil || !truth {
		return value.Omit, err
	}
	return g.body.eval(scope)
}

// merge is the operand of $merge.
type merge struct {
	operand part
	place   Place
}

func (c compiler) merge(n *schema.Node, path string) *merge {
	c.merging, c.guide = true, nil
	m := &merge{c.value(n, path), Place{n.Span(), path}}
	for _, source := range sourcesOf(sketcher{detailed: true}.of(m.operand)) {
		switch source := source.(type) {
		case nil, value.Sentinel, map[string]any, partial.Maybe:
			continue
		case Unknown:
			if !source.Text {
				continue
			}
			Report(c.Problems, m.notMap(""))
		default:
			Report(c.Problems, m.notMap(source))
		}
		m.operand = broken
	}
	return m
}

// into copies the operand's entries to out.
func (m *merge) into(out map[string]any, scope *expression.Scope) error {
	operand, err := m.operand.eval(scope)
	if err != nil {
		return err
	}
	for _, source := range sourcesOf(operand) {
		entries, isMap := source.(map[string]any)
		if !isMap && !value.IsNil(source) {
			return m.notMap(source)
		}
		maps.Copy(out, entries)
	}
	return nil
}

// sourcesOf returns the maps to merge: the operand is one, or a list of them.
func sourcesOf(operand any) []any {
	if sources, isList := operand.([]any); isList {
		return sources
	}
	return []any{operand}
}

func (m *merge) notMap(source any) error {
	return m.place.Errorf("only maps can be merged, and this gives %s", value.TypeName(source))
}
