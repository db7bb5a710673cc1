package template

import (
	"maps"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

const (
	ifDirective    = "$if"
	forDirective   = "$for"
	mergeDirective = "$merge"
	letDirective   = "$let"
	// valueDirective is one only beside $for, $if or $let. Alone it would add nothing, and some APIs have such a key.
	valueDirective = "$value"
)

var directives = []string{ifDirective, forDirective, mergeDirective, letDirective}

// directiveLike matches the directives and their usual misspellings, with any number of $ before them. Edit distance
// would not do: $id and $ref are keys of JSON Schema, and as close to $if as $iff is.
var directiveLike = lazyregexp.New(`(?i)^\$+(i+f+|fi|f+o+r+|fro|for[-_]?each|each|else|m+[ae]*r+g+e*[ds]?|mrege|megre)$`)

// escapedOnly matches the escapes of the directives whose near misses are taken as they are.
var escapedOnly = lazyregexp.New(`^\$\$+(let|value)$`)

// literalKey undoes the escape of a key that is no directive. It reports false for a misspelt directive.
func (c compiler) literalKey(key *schema.Node) (string, bool) {
	text, _ := key.Text()
	switch {
	case escapedOnly.MatchString(text):
		return text[1:], true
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

// scoped is a map with $let, whose names the rest of it sees.
type scoped struct {
	bindings []Binding
	body     part
}

// directed compiles a map, which may have any directive. Its $for has been dealt with.
func (c compiler) directed(n *schema.Node, path string) part {
	written := n.Get(letDirective)
	if written == nil {
		return c.conditional(n, path)
	}
	entries, complete := NamedValues(c.Problems, written, letDirective, c.Declared())
	c.Lenient = c.Lenient || !complete
	bindings, typeOf := c.Let(written, entries, Child(path, letDirective))
	for _, b := range bindings {
		c.Context = c.Declare(Typed(b.Name, typeOf(b.Name), entries[b.Name]).NamedIn(written))
	}
	return scoped{bindings, c.conditional(n, path)}
}

func (s scoped) eval(scope *expression.Scope) (any, error) {
	for _, b := range s.bindings {
		bound, err := b.Value.Eval(scope)
		if err != nil {
			return nil, err
		}
		scope = scope.With(b.Name, bound)
	}
	return s.body.eval(scope)
}

// isContent reports whether a map's entry says what the map gives, and not when or how often.
func isContent(entry schema.Entry) bool {
	key := entry.Key.Written()
	return key != ifDirective && key != forDirective && key != letDirective
}

// content compiles what a map gives: its own entries, or else its $value.
func (c compiler) content(n *schema.Node, path string) part {
	given, own := n.Get(valueDirective), lo.CountBy(n.Entries, isContent)
	switch {
	case given == nil || own == len(n.Entries):
		return c.mapping(n, path)
	case own > 1:
		c.Problems.Add(keyOf(n, valueDirective).Span(), "$value stands for the whole map, so that can have no keys of its own").Hint =
			`put them under $value, or write "$$value" for a key of that name`
		return broken
	}
	return c.value(given, path)
}

// conditional compiles a map, which may have $if.
func (c compiler) conditional(n *schema.Node, path string) part {
	test := n.Get(ifDirective)
	if test == nil {
		return c.content(n, path)
	}
	condition := c.Condition(test, Child(path, ifDirective))
	c.Context = c.Under(condition)
	body := c.content(n, path)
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
