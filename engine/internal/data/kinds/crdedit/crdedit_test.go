package crdedit

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

func parse(t *testing.T, text string) map[string]any {
	t.Helper()
	v, err := value.FromYAML(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v.(map[string]any)
}

// crd takes the rest of its spec, in which each <…> is the schema of an object's spec.
func crd(t *testing.T, spec string) map[string]any {
	t.Helper()
	spec = strings.NewReplacer("<", "schema: {openAPIV3Schema: {type: object, properties: {spec: ", ">", "}}}").Replace(spec)
	return parse(t, "{spec: {group: example.com, names: {kind: Widget}, "+spec+"}}")
}

func check(t *testing.T, live, next map[string]any, spec string, risky bool, want string) {
	t.Helper()
	if got := Risky(live, next); got != risky {
		t.Errorf("Risky = %v, want %v", got, risky)
	}
	kind, _ := ReadIn(live)
	o := kube.NewObject(parse(t, fmt.Sprintf("{apiVersion: %s, kind: Widget, metadata: {name: w}, spec: %s}", kind.GroupVersion(), spec)))
	var got []string
	for _, loss := range Losses(live, next, []*kube.Object{o}) {
		got = append(got, strings.TrimSpace(loss.Field+" "+loss.Problem))
		if loss.Object != o.Key || strings.Contains(loss.Problem, "hunter2") {
			t.Errorf("bad loss %+v", loss)
		}
	}
	if text := strings.Join(got, "; "); text != want {
		t.Errorf("losses:\n got %s\nwant %s", text, want)
	}
}

func TestEditsOfASchema(t *testing.T) {
	const (
		text, whole = "{type: string}", "{type: integer}"
		keeps       = "x-kubernetes-preserve-unknown-fields: true"
		invalid     = "spec would be invalid: it must "
	)
	object := func(properties string, more ...string) string {
		return "{" + strings.Join(append(more, "type: object, properties: {"+properties+"}"), ", ") + "}"
	}
	array := func(items string, more ...string) string {
		return "{" + strings.Join(append(more, "type: array, items: "+items), ", ") + "}"
	}
	a, b, ab := object("a: "+text), object("b: "+text), object("a: "+text+", b: "+text)
	for _, c := range []struct {
		name, live, next, spec string
		risky                  bool
		want                   string
	}{
		{"the same", a, a, "{a: x}", false, ""},
		{"a description", a, object("a: {type: string, description: new, nullable: false}"), "{a: x}", false, ""},
		{"a new field", a, ab, "{a: x}", false, ""},
		{"a new field with a default and a rule", a, object("a: "+text+", b: {type: string, default: x, x-kubernetes-validations: [{rule: ok}]}", "required: [b]"), "{a: x}", false, ""},
		{"looser bounds", "{type: integer, minimum: 1, maximum: 5}", "{type: integer, maximum: 6.0}", "5", false, ""},
		{"a longer enum", "{type: string, enum: [a]}", "{type: string, enum: [b, a]}", "a", false, ""},
		{"a rule's message", "{type: string, x-kubernetes-validations: [{rule: a}, {rule: b}]}", "{type: string, x-kubernetes-validations: [{rule: a, message: m}]}", "a", false, ""},
		{"an atomic list", array(text), array(text, "x-kubernetes-list-type: atomic"), "[a, a]", false, ""},

		{"a renamed field", a, b, "{a: hunter2}", true, "spec.a would be dropped"},
		{"a removed field that is not held", ab, a, "{a: x}", true, ""},
		{"in a list", array(ab), array(a), "[{a: x}, {b: x}]", true, "spec[1].b would be dropped"},
		{"in a map", "{type: object, additionalProperties: " + ab + "}", "{type: object, additionalProperties: " + a + "}", "{k: {b: x}}", true, "spec.k.b would be dropped"},
		{"a map that becomes fields", "{type: object, additionalProperties: " + text + "}", a, "{a: x, k: x}", true, "spec.k would be dropped"},
		{"unknown fields no longer kept", object("", keeps), a, "{a: x, k: {l: x}}", true, "spec.k would be dropped"},
		{"nor by a list", array(a, keeps), array(a), "[{k: x}]", true, "spec[0].k would be dropped"},
		{"only the keys kept", object("", keeps), "{type: object, additionalProperties: true}", "{j: x, k: {l: x}}", true, "spec.k.l would be dropped"},
		{"a kept field described", object("", keeps), object("a: "+whole, keeps), "{a: hunter2, k: x}", true, "spec.a would be invalid: it must be of type integer"},
		{"no longer embedded", object("", "x-kubernetes-embedded-resource: true"), object(""), "{kind: Pod}", true, "spec.kind would be dropped"},

		{"a type", text, whole, "hunter2", true, invalid + "be of type integer"},
		{"a wider type", whole, "{type: number}", "1", true, ""},
		{"int or string", "{type: number}", "{x-kubernetes-int-or-string: true}", "1.5", true, invalid + "be an integer or a string"},
		{"null", object("a: {type: string, nullable: true}"), a, "{a: null}", true, "spec.a would be invalid: it must be of type string"},
		{"an enum", text, "{type: string, enum: [a]}", "hunter2", true, invalid + "be one of the values in its enum"},
		{"required", ab, object("a: "+text+", b: "+text, "required: [a, b]"), "{a: x}", true, "spec.b would be invalid: it must be set"},
		{"a maximum", whole, "{type: integer, maximum: 4}", "5", true, invalid + "be at most 4"},
		{"a maximum that is met", whole, "{type: integer, maximum: 5}", "5", true, ""},
		{"an exclusive minimum", "{type: integer, minimum: 5}", "{type: integer, minimum: 5, exclusiveMinimum: true}", "5", true, invalid + "be more than 5"},
		{"a multiple", whole, "{type: integer, multipleOf: 2}", "5", true, invalid + "be a multiple of 2"},
		{"a length in characters", text, "{type: string, maxLength: 2}", "éé", true, ""},
		{"a length", text, "{type: string, maxLength: 2}", "hunter2", true, invalid + "have at most 2 characters"},
		{"items", array(text), array(text, "minItems: 2"), "[a]", true, invalid + "have at least 2 items"},
		{"a pattern", text, "{type: string, pattern: '^a'}", "hunter2", true, invalid + "match ^a"},
		{"a format", text, "{type: string, format: date-time}", "hunter2", true, invalid + "have the format date-time"},
		{"a narrower integer", whole, "{type: integer, format: int32}", "3000000000", true, invalid + "have the format int32"},
		{"a set", array(text), array(text, "x-kubernetes-list-type: set"), "[hunter2, hunter2]", true, invalid + "have no item twice"},
		{"a list's keys", array(ab, "x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [a, b]"), array(ab, "x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [a]"),
			"[{a: hunter2, b: x}, {a: hunter2, b: z}]", true, invalid + "have no two items with the same [a]"},
		{"oneOf", ab, object("a: "+text+", b: "+text, "oneOf: [{required: [a]}, {required: [b]}]"), "{a: x, b: x}", true, invalid + "fit exactly one schema of its oneOf"},
		{"anyOf that is met", ab, object("a: "+text+", b: "+text, "anyOf: [{required: [a]}, {required: [b]}]"), "{b: x}", true, ""},
		{"invalid already", "{type: string, maxLength: 3}", "{type: string, maxLength: 2, pattern: '^a'}", "hunter2", true, ""},

		{"a new rule", text, "{type: string, x-kubernetes-validations: [{rule: self != ''}]}", "hunter2", true, "spec cannot be checked, and may be invalid: it must pass the rule self != ''"},
		{"a new rule on what is not held", ab, object("a: " + text + ", b: {type: string, x-kubernetes-validations: [{rule: ok}]}"), "{a: x}", true, ""},
		{"an old rule", "{type: string, x-kubernetes-validations: [{rule: ok}]}", "{type: string, maxLength: 9, x-kubernetes-validations: [{rule: ok}]}", "x", true, ""},
		{"a rare format", text, "{type: string, format: ipv4}", "hunter2", true, "spec cannot be checked, and may be invalid: it must have the format ipv4"},
	} {
		t.Run(c.name, func(t *testing.T) {
			of := func(schema string) map[string]any {
				return crd(t, "versions: [{name: v1, served: true, storage: true, <"+schema+">}]")
			}
			check(t, of(c.live), of(c.next), c.spec, c.risky, c.want)
		})
	}
}

func TestEditsOfVersions(t *testing.T) {
	const (
		a       = "<{type: object, properties: {a: {type: string}}}>}"
		b       = "<{type: object, properties: {b: {type: string}}}>}"
		stored  = "served: true, storage: true, "
		served  = "served: true, storage: false, "
		v1, v2  = "versions: [{name: v1, ", ", {name: v2, "
		webhook = "], conversion: {strategy: Webhook}"
		only    = v1 + stored + a + "]"
	)
	for _, c := range []struct {
		name, live, next string
		risky            bool
		want             string
	}{
		{"the server's defaults", only + ", conversion: {strategy: None}", only, false, ""},
		{"a new version", only, v1 + stored + a + v2 + served + b + "]", false, ""},
		{"stored in a like version", only, v1 + served + a + v2 + stored + a + "]", false, ""},
		{"stored in another", v1 + stored + a + v2 + served + b + "]", v1 + served + a + v2 + stored + b + "]", true, "spec.a would be dropped in v2"},
		{"stored in another by a webhook", only, v1 + served + a + v2 + stored + b + webhook, false, ""},
		{"the webhook goes", v1 + stored + a + v2 + served + b + webhook, v1 + stored + a + v2 + served + b + "]", true, "spec.a would be dropped in v2"},
		{"no longer served", only, v1 + "served: false, storage: true, " + a + v2 + served + b + "]", true, "spec.a would be dropped in v2"},
		{"none served", only, v1 + "served: false, storage: true, " + a + "]", true, "could not be read, as no version would be served"},
		{"another version narrows", v1 + stored + a + v2 + served + a + "]", v1 + stored + a + v2 + served + b + "]", true, "spec.a would be dropped in v2"},
		{"it never had the field", v1 + stored + a + v2 + served + b + "]", v1 + stored + a + v2 + served + "<{type: object}>}]", true, ""},
		{"it narrows behind a webhook", v1 + stored + a + v2 + served + a + webhook, v1 + stored + a + v2 + served + b + webhook, true,
			"cannot be checked against the new schema of v2, as a webhook converts it"},
		{"another version goes", v1 + stored + a + v2 + served + b + "]", only, false, ""},
		{"pruning begins", v1 + stored + b + "], preserveUnknownFields: true", v1 + stored + b + "]", true, "spec.a would be dropped"},
	} {
		t.Run(c.name, func(t *testing.T) { check(t, crd(t, c.live), crd(t, c.next), "{a: hunter2}", c.risky, c.want) })
	}
}

func TestReadIn(t *testing.T) {
	var got []string
	for _, versions := range []string{
		"{name: v1, served: true}, {name: v2, served: true, storage: true}",
		"{name: v1, storage: true}, {name: v2}, {name: v3, served: true}",
		"{name: v1, storage: true}",
	} {
		kind, ok := ReadIn(crd(t, "versions: ["+versions+"]"))
		got = append(got, fmt.Sprint(kind.Version, " ", ok))
	}
	if want := []string{"v2 true", "v3 true", " false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
