package validate_test

import (
	"errors"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser/lexer"
	"github.com/samber/lo"
	"gopkg.in/yaml.v3"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/engine/step"
)

// A mention is one place where a key is spelt out. Mentions are found from the text, with no help from the checker.
type mention struct {
	in     *workflow
	file   string
	offset int
	name   string
	role   role
	// parent is the key before or above it.
	parent string
	// excuse says why no checker could know that the key is misspelt. There are two reasons:
	//   - It is a key of labels or the like, which may be any.
	//   - It has no counterpart. It is read, and neither the workflow nor the schema of any of its kinds or steps has
	//     a key of that name anywhere; or it is defined, and neither reads one anywhere. Such are the keys of an outside
	//     service's requests and replies.
	excuse string
}

type role string

const (
	reading    role = "read"
	definition role = "definition"
)

var freeForm = []string{"labels", "matchLabels", "annotations", "data", "stringData", "headers"}

func (m mention) line() int { return 1 + strings.Count(m.in.files[m.file][:m.offset], "\n") }

func (w *workflow) mentions(t *testing.T) []mention {
	f := &finder{in: w, variables: map[string]bool{}}
	for _, f.file = range slices.Sorted(maps.Keys(w.files)) {
		text := w.files[f.file]
		// A chart and a vendor's file are not in the workflow's language.
		if folder, _, _ := strings.Cut(f.file, "/"); w.files[folder+"/Chart.yaml"] != "" || folder == "upstream" {
			continue
		}
		if path.Ext(f.file) != ".yaml" {
			f.goTemplate(text, 0)
			continue
		}
		for documents := yaml.NewDecoder(strings.NewReader(text)); ; {
			var document yaml.Node
			if err := documents.Decode(&document); errors.Is(err, io.EOF) {
				break
			} else {
				check(t, err)
			}
			f.walk(document.Content[0], "", false)
		}
	}
	known := w.schemaKeys()
	spelt := map[role]map[string]bool{definition: {}, reading: f.variables}
	for _, m := range f.found {
		spelt[m.role][m.name] = true
	}
	for i, m := range f.found {
		switch {
		case !strings.HasPrefix(w.files[m.file][m.offset:], m.name):
			t.Fatalf("%s:%d has no %q", m.file, m.line(), m.name)
		case slices.Contains(freeForm, m.parent):
			f.found[i].excuse = "(free-form)"
		case !known[m.name] && !spelt[lo.Ternary(m.role == reading, definition, reading)][m.name]:
			f.found[i].excuse = "(no counterpart)"
		}
	}
	return f.found
}

type finder struct {
	in    *workflow
	file  string
	found []mention
	// variables are the names that expressions read.
	variables map[string]bool
}

var hasLetter = regexp.MustCompile(`[A-Za-z]`)

// add notes the name that is at an index of a scalar's value, which begins at an offset of the file.
func (f *finder) add(value string, offset, index int, name string, as role, parent string) {
	if !hasLetter.MatchString(name) {
		return
	}
	text := f.in.files[f.file]
	for range strings.Count(value[:index], name) {
		offset += strings.Index(text[offset:], name) + len(name)
	}
	offset += strings.Index(text[offset:], name)
	f.found = append(f.found, mention{in: f.in, file: f.file, offset: offset, name: name, role: as, parent: parent})
}

func (f *finder) offsetOf(n *yaml.Node) int {
	lines := strings.SplitAfter(f.in.files[f.file], "\n")
	offset := len(strings.Join(lines[:n.Line-1], "")) + len(string([]rune(lines[n.Line-1])[:n.Column-1]))
	if n.Anchor != "" {
		offset += len("&" + n.Anchor)
	}
	return offset
}

// walk goes over the value of a key. Its keys are definitions if it is, or is in, a value of the author's.
func (f *finder) walk(n *yaml.Node, key string, isValue bool) {
	switch n.Kind {
	case yaml.MappingNode:
		for entry := range slices.Chunk(n.Content, 2) {
			name := entry[0].Value
			f.scalar(entry[0], "")
			isNamed := isValue && key != "functions" || key == "params" || key == "inputs"
			if isNamed && !strings.Contains(name, "$") {
				f.add(name, f.offsetOf(entry[0]), 0, name, definition, key)
			} else if id := entry[1].Value; name == "id" && key != "triggers" {
				f.add(id, f.offsetOf(entry[1]), 0, id, definition, key)
			}
			f.walk(entry[1], name, isValue || slices.Contains([]string{"let", "with", "outputs", "functions"}, name))
		}
	case yaml.SequenceNode:
		for _, item := range n.Content {
			f.walk(item, key, isValue)
		}
	case yaml.ScalarNode:
		f.scalar(n, key)
	default:
	}
}

func (f *finder) scalar(n *yaml.Node, key string) {
	switch {
	case strings.Contains(n.Value, "${{"):
		for done := 0; strings.Contains(n.Value[done:], "${{"); {
			start := done + strings.Index(n.Value[done:], "${{") + len("${{")
			length, _ := expression.End(n.Value[start:])
			done = start + length
			f.expression(n, start, done)
		}
	case key == "for" || key == "$for":
		f.expression(n, 0, len(n.Value))
	case key == "text":
		f.goTemplate(n.Value, f.offsetOf(n))
	}
}

func (f *finder) expression(n *yaml.Node, from, to int) {
	source := n.Value[from:to]
	tokens, _ := lexer.Lex(file.NewSource(source)) // The workflow is clean.
	is := func(i int, values ...string) bool {
		return i >= 0 && i < len(tokens) && tokens[i].Kind != lexer.String && slices.Contains(values, tokens[i].Value)
	}
	var brackets []string
	for i, token := range tokens {
		add := func(as role, parent string) {
			index := from + len(string([]rune(source)[:token.From]))
			f.add(n.Value, f.offsetOf(n), index, token.Value, as, parent)
		}
		switch {
		case is(i, "(", "[", "{"):
			brackets = append(brackets, token.Value)
		case is(i, ")", "]", "}"):
			brackets = brackets[:len(brackets)-1]
		case is(i-1, ".", "?."):
			if !is(i+1, "(") {
				add(reading, tokens[max(i-2, 0)].Value)
			}
		case token.Kind == lexer.String && is(i-1, "[") && is(i+1, "]") && i > 1 && (tokens[i-2].Kind == lexer.Identifier || is(i-2, "]", ")")):
			add(reading, tokens[i-2].Value)
		case is(i-1, "{", ",") && is(i+1, ":") && lo.LastOrEmpty(brackets) == "{":
			add(definition, "")
		case token.Kind == lexer.Identifier:
			f.variables[token.Value] = true
		}
	}
}

var (
	goAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	goField  = regexp.MustCompile(`(?s)/\*.*?\*/|"(?:\\.|[^"])*"|\.([A-Za-z_]\w*)`)
	lastWord = regexp.MustCompile(`\w*$`)
)

func (f *finder) goTemplate(text string, offset int) {
	for _, action := range goAction.FindAllStringIndex(text, -1) {
		inside := text[action[0]:action[1]]
		for _, field := range goField.FindAllStringSubmatchIndex(inside, -1) {
			if field[2] >= 0 {
				f.add(text, offset, action[0]+field[2], inside[field[2]:field[3]], reading, lastWord.FindString(inside[:field[0]]))
			}
		}
	}
}

var (
	apiVersionLike = regexp.MustCompile(`(?:[a-z][\w.-]*/)?v\d\w*`)
	wordLike       = regexp.MustCompile(`[A-Za-z][\w-]*`)
)

// schemaKeys returns the keys, at any depth, of each kind and each step whose name is anywhere in the workflow.
func (w *workflow) schemaKeys() map[string]bool {
	text := strings.Join(lo.Values(w.files), "\n")
	words, keys := lo.Uniq(wordLike.FindAllString(text, -1)), map[string]bool{}
	var addType func(*typecheck.Type)
	addType = func(t *typecheck.Type) {
		if t != nil {
			for name, field := range t.Fields {
				keys[name] = true
				addType(field)
			}
			addType(t.Item)
		}
	}
	checker := typecheck.NewChecker(kinds.NewCatalog(w.crds))
	for _, apiVersion := range lo.Uniq(apiVersionLike.FindAllString(text, -1)) {
		for _, word := range words {
			if id := (kinds.ID{APIVersion: apiVersion, Kind: word}); word[0] <= 'Z' {
				addType(checker.Object(id))
			}
		}
	}
	var addInputs func([]input.Field)
	addInputs = func(fields []input.Field) {
		for _, field := range fields {
			keys[field.Name] = true
			addInputs(field.Fields)
		}
	}
	for _, used := range options.Steps {
		if !slices.Contains(words, used.Name) {
			continue
		}
		addInputs(input.Fields(used))
		if shaped, ok := used.New().(step.Shaped); ok {
			maps.Copy(keys, lo.SliceToMap(shaped.Shape().Keys, func(key string) (string, bool) { return key, true }))
		}
	}
	return keys
}

// outlinedCRDs makes a CRD of each kind in kinds.yaml.
func outlinedCRDs(t *testing.T) (crds []map[string]any) {
	var outlines map[string]any
	check(t, yaml.Unmarshal([]byte(read(t, "testdata/kinds.yaml")), &outlines))
	for name, outline := range outlines {
		apiVersion, kind, _ := strings.Cut(name, " ")
		group, version, _ := strings.Cut(apiVersion, "/")
		crds = append(crds, map[string]any{"apiVersion": "apiextensions.k8s.io/v1", "spec": map[string]any{
			"group": group, "names": map[string]any{"kind": kind, "plural": strings.ToLower(kind) + "s"},
			"versions": []any{map[string]any{"name": version, "served": true, "schema": map[string]any{"openAPIV3Schema": schemaOf(outline)}}},
		}})
	}
	return crds
}

func schemaOf(outline any) any {
	switch outline := outline.(type) {
	case map[string]any:
		return map[string]any{"type": "object", "properties": lo.MapValues(outline, func(field any, _ string) any { return schemaOf(field) })}
	case []any:
		return map[string]any{"type": "array", "items": schemaOf(outline[0])}
	}
	return map[string]any{"x-kubernetes-preserve-unknown-fields": true}
}
