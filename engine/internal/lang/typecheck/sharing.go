package typecheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/schema"
)

// CheckMergePatch refuses a list that is written out where the schema merges items by key. The author most likely means
// those items alone, and a merge patch would drop all others. A computed list may well hold them, and an empty one is plain.
func (c *Checker) CheckMergePatch(patch, target *Type) {
	eachWrittenList(patch, nil, func(path []string, at schema.Span) {
		for _, choice := range target.choices() {
			if choice.id.Kind == "" {
				continue
			}
			c.patched[choice.id] = true
			described, _ := c.Kinds.Schema(choice.id)
			if _, byItem := described.ListKeys(path); byItem && !slices.Contains(c.replacing, at) {
				c.replacing = append(c.replacing, at)
				c.losses.Add(at, "a merge patch replaces all of %s, and so drops the items that others have put there", strings.Join(path, ".")).
					Hint = "write fields instead, which merges the items; to replace them, use a jsonPatch"
			}
		}
	})
}

func eachWrittenList(t *Type, path []string, visit func(path []string, at schema.Span)) {
	if t = t.Written(); t == nil || t.Literal == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(t.Fields)) {
		inner, field := append(slices.Clip(path), name), t.Fields[name].Written()
		if field != nil && field.Literal != nil && len(field.Literal.Items) > 0 && t.Literal.Keys[name] != (schema.Span{}) {
			visit(inner, t.Literal.Keys[name])
		}
		eachWrittenList(field, inner, visit)
	}
}

// CheckPaths refuses those of a list of paths that no object of a type can have.
func (c *Checker) CheckPaths(paths, objects *Type) {
	if paths = paths.Written(); paths == nil || paths.Literal == nil {
		return
	}
	for _, item := range paths.Literal.Items {
		text, at, isPlain := item.PlainText()
		// The step reports one that cannot be read.
		if path, err := object.ParsePath(text); isPlain && err == nil {
			if message, hint := objects.follow(path); message != "" {
				c.problems.Add(at, "%s", message).Hint = hint
			}
		}
	}
}

// follow says why a value of the type cannot have a path. The message is empty if it can.
func (t *Type) follow(path object.Path) (message, hint string) {
	for i, segment := range path {
		switch field, possible := t.Field(segment.Key); {
		case segment.Pick != object.ByKey && t.Never(List):
			return fmt.Sprintf("%s is %s, not a list", path[:i], t.Sort), ""
		case segment.Pick != object.ByKey:
			if t = t.Element(); segment.Pick == object.ByField {
				if _, possible = t.Field(segment.Key); !possible {
					return absence(t, segment.Key), t.fieldHint(segment.Key)
				}
			}
		case !t.Never(List) && t.Never(Map):
			return fmt.Sprintf("%s is a list", path[:i]), "write [*], [0] or [name=…] after it"
		case t.Never(Map):
			return fmt.Sprintf("%s is %s, and has no fields", path[:i], t.Sort), `write a key with dots as in labels["example.com/tier"]`
		case !possible:
			return absence(t, segment.Key), t.fieldHint(segment.Key)
		default:
			t = field
		}
	}
	return "", ""
}
