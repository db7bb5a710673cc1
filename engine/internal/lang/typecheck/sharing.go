package typecheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/schema"
)

// CheckMergePatch refuses a list where the schema merges items by key: the author most likely means those items alone,
// and a merge patch would drop all others. A list that is made from the one that it replaces is meant, and so is an empty one.
func (c *Checker) CheckMergePatch(patch, target *Type) {
	for _, kind := range target.choices() {
		if kind.id.Kind != "" {
			c.checkLists(patch, kind, kind.id, nil, schema.Span{})
		}
	}
}

func (c *Checker) checkLists(given, wanted *Type, id kinds.ID, path []string, at schema.Span) {
	if given != nil && given.Literal != nil {
		at = cmp.Or(at, given.Literal.At)
	}
	given = given.Written()
	if !c.spend(fitWork) {
		return
	}
	if given.IsWrittenMap() {
		for name, field := range given.Fields {
			inner, _ := wanted.Field(name)
			c.checkLists(field, inner, id, append(slices.Clip(path), name), cmp.Or(given.Literal.Keys[name], at))
		}
		return
	}
	isEmpty := given != nil && (given.Sort == 0 || given.Literal != nil && len(given.Literal.Items) == 0)
	keepsOthers := slices.ContainsFunc(given.items().layers(), func(item *Type) bool { return item == wanted.items() })
	if len(path) == 0 || isEmpty || keepsOthers || given.Never(List) || wanted.Never(List) {
		return
	}
	c.patched[id] = c.patched[id] || path[0] != "metadata"
	described, _ := c.Kinds.Schema(id)
	if _, byItem := described.ListKeys(path); byItem && !slices.Contains(c.replacing, at) {
		c.replacing = append(c.replacing, at)
		c.losses.Add(at, "a merge patch replaces all of %s, and so drops the items that others have put there", strings.Join(path, ".")).
			Hint = "write fields instead, which merges the items; to replace them, use a jsonPatch"
	}
}

// CheckConditions refuses a field, which asks for a condition on each object of a kind, if the kind has none.
func (c *Checker) CheckConditions(id kinds.ID, field string, at schema.Span) {
	status, hasStatus := c.Object(id).Field("status")
	if _, hasConditions := status.Field("conditions"); !hasStatus || !hasConditions {
		c.problems.Add(at, "%s needs status.conditions, which %s does not have", field, id.Kind).Hint = lo.Ternary(
			kinds.BuiltIn(id), "leave it out; events and flowd status show how each run ended", "add it to the CRD, or leave "+field+" out")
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
			if message, hint := c.follow(objects, path); message != "" {
				c.problems.Add(at, "%s", message).Hint = hint
			}
		}
	}
}

// follow says why a value of the type cannot have a path. The message is empty if it can.
func (c *Checker) follow(t *Type, path object.Path) (message, hint string) {
	for i, segment := range path {
		switch field, possible := t.Field(segment.Key); {
		case segment.Pick != object.ByKey && t.Never(List):
			return fmt.Sprintf("%s is %s, not a list", path[:i], t.Sort), ""
		case segment.Pick != object.ByKey:
			if t = t.Element(); segment.Pick == object.ByField {
				if _, possible = t.Field(segment.Key); !possible {
					return absence(t, segment.Key), c.fieldHint(t, segment.Key)
				}
			}
		case !t.Never(List) && t.Never(Map):
			return fmt.Sprintf("%s is a list", path[:i]), "write [*], [0] or [name=…] after it"
		case t.Never(Map):
			return fmt.Sprintf("%s is %s, and has no fields", path[:i], t.Sort), `write a key with dots as in labels["example.com/tier"]`
		case !possible:
			return absence(t, segment.Key), c.fieldHint(t, segment.Key)
		default:
			t = field
		}
	}
	return "", ""
}
