package typecheck

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// Fit checks a value that will be written against the type of where it goes. Fields may be missing, as they may in an
// apply or a patch.
func (c *Checker) Fit(given, wanted *Type, at schema.Span) {
	c.fit(given, wanted, at)
	c.Offer(given, wanted)
}

// fit follows the parts that are sure to be written. around are the types that enclose the wanted one, for hints.
func (c *Checker) fit(given, wanted *Type, at schema.Span, around ...*Type) {
	if given == nil || wanted == nil || wanted.Sort == 0 || !c.spend(fitWork) {
		return
	}
	if given.Literal != nil {
		at = cmp.Or(given.Literal.At, at)
	}
	written, computed := given.Written(), given.Literal == nil || given.Literal.Computed != nil
	var message, hint string
	if written.Never(wanted.Sort) {
		message = fmt.Sprintf("%s must be %s, not %s", wanted.title(), wanted.Sort, written.Sort)
		hint = conversion(written, wanted.Sort, computed)
	} else if text, _, ok := given.PlainText(); ok {
		message, hint = checkText(text, wanted)
	}
	switch {
	case message != "" && computed:
		// The expression may have another type at another use of its file.
		c.judge(at, "fit", &finding{message: message, hint: hint, of: written.choices()})
	case message != "":
		c.problems.Add(at, "%s", message).Hint = hint
	case computed:
		c.judge(at, "fit", nil)
	}
	if message != "" || written.Literal == nil {
		return
	}
	for _, item := range written.Literal.Items {
		c.fit(item, wanted.items(), at, around...)
	}
	for _, name := range slices.Sorted(maps.Keys(written.Fields)) {
		if field, possible := wanted.Field(name); possible {
			c.fit(written.Fields[name], field, at, append(around, wanted)...)
		} else {
			c.refuseKey(cmp.Or(written.Literal.Keys[name], at), name, "%s", absence(wanted, name)).Hint = c.fieldHint(wanted, name, around...)
		}
	}
}

// fitWork is the work of fitting one value.
const fitWork = 32

// refuseKey reports a key of a written map, of which nothing more is then said.
func (c *Checker) refuseKey(at schema.Span, name, format string, args ...any) *schema.Recorded {
	c.key(name, at).refused = true
	c.spend(hintWork)
	return c.problems.Add(at, format, args...)
}

func conversion(given *Type, wanted Sort, computed bool) string {
	isScalar := given.Sort&^Scalar == 0
	switch {
	case wanted&String != 0 && isScalar && computed:
		return "convert it with string(…)"
	case wanted&String != 0 && isScalar:
		return fmt.Sprintf("write %q", given.Literal.Text)
	case wanted&String != 0 && computed:
		return "convert it with toJSON(…)"
	case wanted&Number != 0 && given.Sort == String && computed:
		return "convert it with int(…), in a ${{ }} that is the whole value"
	case wanted&Scalar != 0 && given.Sort == String && !computed:
		if parsed, _ := value.FromYAML(given.Literal.Text); !Of(SortOf(parsed)).Never(wanted) && parsed != nil {
			return "remove the quotes"
		}
	case wanted == List && !computed:
		return `begin each item with "- "`
	case wanted == Map && given.Sort == List && !computed:
		return `write its entries as "key: value", with no "- "`
	case wanted&Scalar == 0 && given.Sort == String && computed:
		return "a ${{ }} that is the whole value keeps its type, and needs no toYAML"
	}
	return ""
}

func checkText(text string, wanted *Type) (message, hint string) {
	if values := wanted.Values(); values != nil && !slices.Contains(values, text) {
		return fmt.Sprintf("%s cannot be %q", wanted.title(), text), spelling.Suggest(text, values)
	}
	switch {
	case wanted.isQuantity:
		if _, err := resource.ParseQuantity(strings.TrimSpace(text)); err != nil {
			return fmt.Sprintf("%q is not a quantity", text), "write it as in 500m, 2 or 1Gi"
		}
	case wanted.isBase64:
		if _, err := base64.StdEncoding.DecodeString(text); err != nil {
			return wanted.title() + " must be base64", "use toBase64(…), or a Secret's stringData"
		}
	}
	return "", ""
}

// A hint looks so many levels down for a field that was written too high up, and costs about so much work.
const hintDepth, hintWork = 3, 2000

// fieldHint says what was likely meant by a field that the type lacks. around encloses it, outermost first.
func (c *Checker) fieldHint(t *Type, name string, around ...*Type) string {
	names := t.FieldNames()
	if meant, like := c.nearest(name, names); like != unlike {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	if len(name) > longestName || c.exhausted() {
		return ""
	}
	if path := c.pathTo(t, name); path != "" {
		return "it is under " + path
	}
	for _, outer := range slices.Backward(around) {
		if slices.Contains(outer.FieldNames(), name) {
			return "it is a field of " + outer.title() + "; check the indentation"
		}
	}
	return spelling.Suggest(name, names)
}

// pathTo returns the path to the nearest map below that has a field, or "".
func (c *Checker) pathTo(t *Type, name string) string {
	type place struct {
		path string
		t    *Type
	}
	level := []place{{"", t}}
	for range hintDepth {
		var next []place
		for _, p := range level {
			for _, field := range p.t.FieldNames() {
				inner, _ := p.t.Field(field)
				if c.spendOn(inner); !c.spend(fitWork) {
					return ""
				}
				path := strings.TrimPrefix(p.path+"."+field, ".")
				if inner.declares(name) {
					return path
				}
				next = append(next, place{path, inner})
			}
		}
		level = next
	}
	return ""
}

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
		if _, written := given.Fields[name]; written || given.Open || given.merged != nil {
			continue
		}
		near := spelling.Nearest(name, given.FieldNames())
		if _, possible := wanted.Field(near); near != "" && !possible {
			continue
		}
		if near != "" {
			c.refuseKey(given.Literal.Keys[near], near, "%s needs %s", what, name).Hint = fmt.Sprintf("did you mean %q?", name)
			return
		}
		problem := c.problems.Add(at, "%s needs %s", what, name)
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
