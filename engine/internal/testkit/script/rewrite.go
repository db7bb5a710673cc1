package script

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"

	"github.com/samber/lo"
	"gopkg.in/yaml.v3"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/lazyregexp"
)

// refit returns a pattern that names the same fields and that live fits.
func refit(pattern, live any) any { return project(lengthened(pattern, project(pattern, live)), live) }

// lengthened repeats the last item of each list in a pattern until it is as long as what was seen. A new item
// then names the fields that its neighbour does, and not all that the server adds.
func lengthened(pattern, seen any) any {
	if name, _ := matcherOf(pattern); name != "" {
		return pattern
	}
	switch want := pattern.(type) {
	case map[string]any:
		return lo.MapValues(want, func(inner any, key string) any { return lengthened(inner, value.At(seen, key)) })
	case []any:
		have, _ := seen.([]any)
		if len(want) == 0 || len(have) == 0 {
			return pattern
		}
		longer := make([]any, len(have))
		for i, item := range have {
			longer[i] = lengthened(want[min(i, len(want)-1)], item)
			// Conditions are picked by type.
			if fields, _ := longer[i].(map[string]any); fields["type"] != nil && value.String(item, "type") != "" {
				fields["type"] = value.String(item, "type")
			}
		}
		return longer
	}
	return pattern
}

var separator = lazyregexp.New(`(?m)^---.*\n`)

// rewriteDocuments changes the documents of a YAML or JSON text. One that stays the same keeps its text.
func rewriteDocuments(text string, change func(document any) (any, error)) (string, error) {
	var out strings.Builder
	separators := append(separator.FindAllString(text, -1), "")
	for i, document := range separator.Split(text, -1) {
		old, err := value.FromYAML(document)
		fresh := old
		if err == nil && old != nil {
			fresh, err = change(old)
		}
		if err != nil {
			return "", err
		}
		if !value.Equal(old, fresh) {
			document = rewritten(document, old, fresh)
		}
		out.WriteString(document + separators[i])
	}
	return out.String(), nil
}

// rewritten keeps a document's format, comments and order, unless its anchors would then give other values.
func rewritten(document string, old, fresh any) string {
	var out bytes.Buffer
	if json.Valid([]byte(document)) {
		compact, _ := value.ToJSON(fresh)                // Plain values always marshal.
		_ = json.Indent(&out, []byte(compact), "", "  ") // That is valid JSON.
		return out.String() + "\n"
	}
	var root yaml.Node
	if yaml.Unmarshal([]byte(document), &root) == nil {
		edit(root.Content[0], old, fresh)
		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(2)
		_ = encoder.Encode(&root) // The result is checked below.
	}
	if result, err := value.FromYAML(out.String()); err == nil && value.Equal(result, fresh) {
		return out.String()
	}
	return asYAML(fresh)
}

// edit makes a node that reads as old read as fresh.
func edit(node *yaml.Node, old, fresh any) {
	oldMap, _ := old.(map[string]any)
	freshMap, isMap := fresh.(map[string]any)
	oldList, _ := old.([]any)
	freshList, isList := fresh.([]any)
	switch {
	case value.Equal(old, fresh):
	case node.Kind == yaml.MappingNode && isMap && sameKeys(oldMap, freshMap):
		for i := 0; i < len(node.Content); i += 2 {
			key := node.Content[i].Value
			edit(node.Content[i+1], oldMap[key], freshMap[key])
		}
	case node.Kind == yaml.SequenceNode && isList && len(oldList) == len(node.Content):
		node.Content = node.Content[:min(len(oldList), len(freshList))]
		for i, item := range freshList {
			if i < len(oldList) {
				edit(node.Content[i], oldList[i], item)
			} else {
				node.Content = append(node.Content, nodeOf(item))
			}
		}
	default:
		made := nodeOf(fresh)
		node.Kind, node.Style, node.Tag, node.Value, node.Content, node.Alias = made.Kind, made.Style, made.Tag, made.Value, made.Content, nil
	}
}

func sameKeys(a, b map[string]any) bool {
	return maps.EqualFunc(a, b, func(_, _ any) bool { return true })
}

// nodeOf goes by way of text, so that strings are quoted where kubectl needs it.
func nodeOf(v any) *yaml.Node {
	var root yaml.Node
	if yaml.Unmarshal([]byte(asYAML(v)), &root) != nil {
		return &yaml.Node{}
	}
	return root.Content[0]
}
