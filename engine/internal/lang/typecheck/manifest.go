package typecheck

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// CheckKind refuses an apiVersion and kind that no cluster can serve.
func (c *Checker) CheckKind(id kinds.ID, apiVersionAt, kindAt schema.Span) {
	if wrong := c.Kinds.Misnamed(id); wrong != nil {
		at := map[string]schema.Span{"apiVersion": apiVersionAt, "kind": kindAt}[wrong.Field]
		c.problems.Add(at, "%s", wrong.Message).Hint = wrong.Hint
	}
}

// CheckManifest checks an object to apply, which was written out as a map, against the type of its kind.
func (c *Checker) CheckManifest(given, object *Type, at schema.Span) {
	c.Fit(given, object, at)
	c.needKeys(given, object, at, "an object to apply", "apiVersion", "kind", "metadata")
	if metadata := given.Fields["metadata"].Written(); metadata.IsWrittenMap() {
		wanted, _ := object.Field("metadata")
		c.needKeys(metadata, wanted, cmp.Or(given.Literal.Keys["metadata"], at), "metadata", "name")
		c.checkMetadata(metadata)
		c.checkName(given, metadata.Fields["name"])
	}
}

// needKeys reports the first key that a map lacks, unless its misspelling has been reported.
func (c *Checker) needKeys(given, wanted *Type, at schema.Span, what string, names ...string) {
	for _, name := range names {
		if _, written := given.Fields[name]; written || given.Open {
			continue
		}
		near := spelling.Nearest(name, given.FieldNames())
		if _, possible := wanted.Field(near); near != "" && !possible {
			continue
		}
		problem := c.problems.Add(cmp.Or(given.Literal.Keys[near], at), "%s needs %s", what, name)
		if _, generated := given.Fields["generateName"]; generated {
			problem.Hint = "an apply cannot use generateName; in a tick, put tick.id in the name"
		}
		return
	}
}

func (c *Checker) checkName(object, given *Type) {
	apiVersion, _, _ := object.Fields["apiVersion"].PlainText()
	kind, _, hasKind := object.Fields["kind"].PlainText()
	hasRule := hasKind && c.Kinds.NamedLikeHosts(kinds.ID{APIVersion: apiVersion, Kind: kind})
	if name, at, ok := given.PlainText(); ok && hasRule && len(validation.IsDNS1123Subdomain(name)) > 0 {
		c.problems.Add(at, "%q is not a valid %s name", name, kind).Hint =
			textHint(name, `use lowercase letters, digits, "-" and "."`)
	}
}

// textHint gives the rule that a text breaks, unless the text looks like another tool's expression.
func textHint(text, rule string) string {
	if strings.Contains(text, "{") {
		return "an expression is written ${{ … }}"
	}
	return rule
}

// checkMetadata refuses the namespaces and labels that the server takes for no kind.
func (c *Checker) checkMetadata(metadata *Type) {
	namespace, at, ok := metadata.Fields["namespace"].PlainText()
	if ok && namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		c.problems.Add(at, "%q is not a valid namespace", namespace).Hint =
			textHint(namespace, `use lowercase letters, digits and "-"`)
	}
	labels := metadata.Fields["labels"].Written()
	if labels == nil || labels.Literal == nil {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(labels.Fields)) {
		if len(validation.IsQualifiedName(key)) > 0 {
			c.problems.Add(labels.Literal.Keys[key], "%q is not a valid key for a label", key).Hint =
				"write it like team or example.com/team"
		}
		if text, at, ok := labels.Fields[key].PlainText(); ok && len(validation.IsValidLabelValue(text)) > 0 {
			c.problems.Add(at, "%q is not a valid value for a label", text).Hint =
				textHint(text, `use at most 63 letters, digits, "-", "_" and "."`)
		}
	}
}
