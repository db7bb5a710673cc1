package compile

import (
	"slices"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

const clusterHint = "write cluster: {secret: {namespace: …, name: …, key: …}}"

// compileCluster compiles a step's `cluster`, and checks as much of it as is literal.
func compileCluster(c template.Context, s *program.Step) {
	written := s.Written
	n, sound := given(written.Origin, "cluster")
	if !sound {
		return
	}
	if has(written.Origin, "let") {
		c.Problems.Add(keySpan(written.Origin, "cluster"), "cluster goes with uses or steps, not with let")
	}
	s.Cluster = c.Input(n, "cluster", nil)
	outer := literalMap(c, n, s.Cluster.Sketch(), "cluster", "secret")
	if outer["secret"] == nil || n.Get("secret") == nil {
		return
	}
	secret := literalMap(c, n.Get("secret"), outer["secret"], "cluster.secret", "name", "namespace", "key")
	for _, entry := range n.Get("secret").Entries {
		switch field := secret[entry.Key.Written()].(type) {
		case nil, string, template.Unknown, partial.Maybe:
		default:
			c.Problems.Add(entry.Value.Span(), "cluster.secret.%s must be a string, not %s",
				entry.Key.Written(), input.TypeName(field))
		}
	}
}

// literalMap returns a sketch whose keys are all known, having checked them. The first field is required.
func literalMap(c template.Context, n *schema.Node, sketch any, path string, fields ...string) map[string]any {
	switch sketch := sketch.(type) {
	case nil, template.Unknown, partial.Maybe:
	case map[string]any:
		if partial.IsOpen(sketch) {
			return nil
		}
		before := c.Problems.Len()
		for _, entry := range n.Entries {
			if key := entry.Key.Written(); sketch[key] != nil && !slices.Contains(fields, key) {
				c.Problems.Add(entry.Key.Span(), "%s has no field %q", path, key).Hint = spelling.Suggest(key, fields)
			}
		}
		if sketch[fields[0]] == nil && c.Problems.Len() == before {
			c.Problems.Add(n.Span(), "%s needs %s", path, fields[0]).Hint = clusterHint
		}
		return sketch
	default:
		c.Problems.Add(n.Span(), "%s must be a map, not %s", path, input.TypeName(sketch)).Hint = clusterHint
	}
	return nil
}
