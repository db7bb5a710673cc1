package gotemplate

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/step"
)

// HookAnnotation is the one annotation that a sketched object has, if its template has it.
const HookAnnotation = "helm.sh/hook"

// objectsIn reads the objects off a sketch.
func (p *sketcher) objectsIn(sketch string) (objects []step.Object) {
	var document []string
	for line := range strings.Lines(sketch + "\n---") {
		if rest, separates := strings.CutPrefix(line, "---"); separates {
			objects, document, line = append(objects, p.objectsOf(document)...), nil, strings.TrimLeft(rest, " ")
		}
		if text := strings.TrimSpace(strings.Join(p.expand(line), "")); text != "" && text[0] != '#' {
			document = append(document, strings.TrimRight(line, " \r\n"))
		}
	}
	return objects
}

// valuesOf returns what a line may give to a key, if it begins with that key.
func (p *sketcher) valuesOf(line, key string) (values []string) {
	for _, text := range p.expand(line) {
		name, value, _ := strings.Cut(text, ":")
		if value, _, _ = strings.Cut(value, " #"); strings.Trim(name, `"'`) == key {
			values = append(values, strings.Trim(value, ` "'`))
		}
	}
	return values
}

// A header is what the lines of a document say of its object. With branches they may say each thing several times.
type header struct {
	types             [][2][]string
	namespaces, hooks []string
}

func (p *sketcher) headerOf(document []string) (h header) {
	const apiVersion, kind = 0, 1
	section, indent, last := "", 0, -1
	for _, line := range document {
		inner := strings.TrimLeft(line, " ")
		if depth := len(line) - len(inner); depth == 0 && step.Known(line) {
			section, indent = line, 0
		} else if strings.HasPrefix(section, "metadata:") {
			if indent == 0 || depth == indent {
				indent, h.namespaces = depth, append(h.namespaces, p.valuesOf(inner, "namespace")...)
			}
			h.hooks = append(h.hooks, p.valuesOf(inner, HookAnnotation)...)
		}
		for part, key := range []string{apiVersion: "apiVersion", kind: "kind"} {
			values := p.valuesOf(line, key)
			if values == nil {
				continue
			}
			// Several lines of one key in a row are its branches. After the other key, they begin another object.
			if n := len(h.types); n == 0 || part != last && h.types[n-1][part] != nil {
				h.types = append(h.types, [2][]string{})
			}
			current := &h.types[len(h.types)-1]
			current[part], last = append(current[part], values...), part
		}
	}
	return h
}

func (p *sketcher) objectsOf(document []string) (objects []step.Object) {
	if len(document) == 0 {
		return nil
	}
	h, whole := p.headerOf(document), p.parse(document)
	if len(h.types) == 0 || slices.ContainsFunc(h.types[0][1], func(kind string) bool { return strings.HasSuffix(kind, "List") }) {
		if whole == nil {
			return []step.Object{{"apiVersion": step.Unknown, "kind": step.Unknown, "metadata": map[string]any{"name": step.Unknown}}}
		}
		for _, o := range whole {
			o["metadata"].(map[string]any)["name"] = step.Unknown
		}
		return whole
	}
	orUnknown := func(texts []string) []string {
		return lo.Ternary(len(lo.Compact(texts)) == 0, []string{step.Unknown}, lo.Uniq(lo.Compact(texts)))
	}
	namespaces := lo.Uniq(append(h.namespaces, ""))
	for _, named := range h.types {
		// A version may be computed, but the group is then among those that are written out. No cluster has extensions.
		apiVersions := lo.Filter(named[0], func(text string, _ int) bool { return step.Known(text) && !strings.HasPrefix(text, "extensions/") })
		if len(apiVersions) == 0 {
			apiVersions = named[0]
		}
		for _, id := range lo.CrossJoin3(orUnknown(apiVersions), orUnknown(named[1]), namespaces) {
			objects = append(objects, sketched(id.A, id.B, id.C, h.hooks, whole))
		}
	}
	return objects
}

// sketched has the fields that rights depend on, as far as the whole document shows them.
func sketched(apiVersion, kind, namespace string, hooks []string, whole []step.Object) step.Object {
	metadata := map[string]any{"name": step.Unknown}
	o := step.Object{"apiVersion": apiVersion, "kind": kind, "metadata": metadata}
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	if hooks != nil {
		metadata["annotations"] = map[string]any{HookAnnotation: strings.Join(hooks, ",")}
	}
	fields := map[string][]string{
		"Role": {"rules"}, "ClusterRole": {"rules", "aggregationRule"}, "RoleBinding": {"roleRef"}, "ClusterRoleBinding": {"roleRef"},
		"CustomResourceDefinition": {"spec"},
	}
	for _, field := range fields[kind] {
		if o[field] = step.Unknown; len(whole) == 1 {
			o[field] = whole[0][field]
		}
	}
	return o
}

// parse reads a document with a word in place of all that is not known. It returns nil if that gives no objects.
func (p *sketcher) parse(document []string) []step.Object {
	const word = "flowd-unknown"
	var text strings.Builder
	section, hasMoreRules := "", false
	for _, line := range document {
		texts := lo.Filter(p.expand(line), func(text string, _ int) bool { return strings.TrimSpace(text) != "" })
		if key, _, isEntry := strings.Cut(texts[0], ": "); len(texts) > 1 && isEntry && (key == "kind" || key == "apiVersion") {
			texts = texts[:1]
		} else if len(texts) > 1 && isEntry {
			texts[0] = key + ": " + step.Unknown
		} else if len(texts) > 1 {
			texts[0] = step.Unknown
		}
		if strings.TrimSpace(strings.ReplaceAll(texts[0], step.Unknown, "")) == "" {
			hasMoreRules = hasMoreRules || section == "rules:"
			continue
		}
		if !strings.ContainsAny(texts[0][:1], " -") {
			// Of two branches that each begin the rules, only the last is read.
			section = texts[0]
			hasMoreRules = hasMoreRules || section == "rules:" && strings.Contains(text.String(), "\nrules:")
		}
		text.WriteString(strings.ReplaceAll(texts[0], step.Unknown, word) + "\n")
	}
	objects, _ := step.Documents("", text.String())
	for _, o := range objects {
		if restoreUnknown(o, word); hasMoreRules {
			rules, _ := o["rules"].([]any)
			o["rules"] = append(rules, step.Unknown)
		}
	}
	return objects
}

func restoreUnknown(v any, word string) any {
	switch v := v.(type) {
	case string:
		return strings.ReplaceAll(v, word, step.Unknown)
	case []any:
		for i, item := range v {
			v[i] = restoreUnknown(item, word)
		}
	case map[string]any:
		for key, item := range v {
			v[key] = restoreUnknown(item, word)
		}
	}
	return v
}
