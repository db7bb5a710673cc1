package template

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/schema"
)

// written returns a context that knows self, and the node of a value that begins at f:2:5.
func written(t *testing.T, text string) (Context, *schema.Node) {
	t.Helper()
	c := Context{Problems: &schema.Problems{}, Fixed: expression.NewScope(nil)}.With("self")
	steps, _ := schema.ParseSteps("f", []byte("- with:\n    "+strings.ReplaceAll(text, "\n", "\n    ")), c.Problems)
	t.Cleanup(func() {
		if err := c.Problems.Err(); err != nil {
			t.Error(err)
		}
	})
	if len(steps) == 0 {
		t.FailNow()
	}
	return c, steps[0].With
}

func scopeOf(t *testing.T, self string) *expression.Scope {
	t.Helper()
	parsed, err := value.FromYAML(self)
	if err != nil {
		t.Fatal(err)
	}
	return expression.NewScope(&expression.Env{Now: func() time.Time { return time.Unix(0, 0) }}).With("self", parsed)
}

const self = `{name: web, big: 21000000, code: "${{ 1 }}", labels: {app: old, tier: a}, ports: [{p: 80, open: true}, {p: 22}]}`

func TestInput(t *testing.T) {
	for text, want := range map[string]string{
		`${{ self.big }}`:                      `21000000`,
		`${{ self.name }}-${{ self.big }}`:     `"web-21000000"`,
		`$${{ self.name }} ${HOME} {{ x }} $$`: `"${{ self.name }} ${HOME} {{ x }} $$"`,
		`'${{ {a: {b: "}}"}} }}'`:              `{"a":{"b":"}}"}}`,
		`${{ self.code }}`:                     `"${{ 1 }}"`,
		"|\n  ${{ self.big }}\n":               `21000000`,
		"|\n  ${{ 1 + 1 }}\n":                  `2`,
		">+\n  ${{ [self.name] }}\n\n":         `["web"]`,
		"|\n  ${{ self.name }}\n":              `"web\n"`,
		`"${{ 1 + 1 }}\n"`:                     `"2\n"`,
		`'${{ withConditions(nil, [{type: "A", status: true}])[0].lastTransitionTime }}'`: `"1970-01-01T00:00:00Z"`,
		`['${{ now() }}', 'at ${{ now() }}']`:                                             `["1970-01-01T00:00:00Z","at 1970-01-01T00:00:00Z"]`,
		`${{ self.none ?? omit }}`:                                                        `null`,
		`[1, '${{ self.none ?? omit }}', 2]`:                                              `[1,2]`,
		`['${{ self.none ?? null }}']`:                                                    `[null]`,
		`{a: '${{ omit }}', b: '${{ null }}'}`:                                            `{"b":null}`,
		`{'${{ self.name }}/x': 1, '${{ 5 }}': 2}`:                                        `{"5":2,"web/x":1}`,
		`{'${{ self.none ?? omit }}': 1}`:                                                 `{}`,
		`{'${{ "$if" }}': false}`:                                                         `{"$if":false}`,

		`{$$if: 1, $$for: 2, $$merge: 3, $$$if: 4, $$iff: 5}`:                                                  `{"$$if":4,"$for":2,"$if":1,"$iff":5,"$merge":3}`,
		`{$ref: a, $schema: b, $id: c, $patch: d, $$ref: e}`:                                                   `{"$$ref":"e","$id":"c","$patch":"d","$ref":"a","$schema":"b"}`,
		`{a: {$if: '${{ self.none }}', b: '${{ self.none }}'}}`:                                                `{}`,
		`{$let: {a: '${{ b + 1 }}', b: 1}, x: '${{ a }}', z: {$let: {a: '${{ a + 1 }}'}, $value: '${{ a }}'}}`: `{"x":2,"z":3}`,
		`[{$for: x in self.ports, $let: {p: '${{ x.p }}'}, $if: '${{ p > 50 }}', $value: '${{ p }}'}]`:         `[80]`,
		`[{$if: false, $value: a}, {$if: true, $value: [b]}]`:                                                  `[["b"]]`,
		`{a: {$value: 1, $type: b}, c: {$if: true, $$value: 2, $$let: 3, $values: 4}}`:                         `{"a":{"$type":"b","$value":1},"c":{"$let":3,"$value":2,"$values":4}}`,
		`{a: {$if: true}, b: {$if: false, c: '${{ int("x") }}'}}`:                                              `{"a":{}}`,
		`{app: new, $merge: '${{ self.labels }}'}`:                                                             `{"app":"new","tier":"a"}`,
		`{$merge: '${{ self.labels }}', app: '${{ omit }}'}`:                                                   `{"app":"old","tier":"a"}`,
		`{$merge: '${{ self.none }}', a: 1}`:                                                                   `{"a":1}`,
		`{$merge: [{a: {b: 1}}, '${{ self.none }}', {a: {c: 2}}]}`:                                             `{"a":{"c":2}}`,
		`{$merge: [{$for: x in self.ports, 'p${{ x.p }}': true}]}`:                                             `{"p22":true,"p80":true}`,
		`[{$for: x in self.ports, $merge: '${{ x }}'}]`:                                                        `[{"open":true,"p":80},{"p":22}]`,
		`[{$for: x in self.none, a: 1}]`:                                                                       `[]`,
		`[{$for: self in self.labels, v: '${{ self }}'}]`:                                                      `[{"v":"old"},{"v":"a"}]`,
		`[0, {$for: x in self.ports, $if: '${{ x.open }}', a: 1}]`:                                             `[0,{"a":1}]`,
		`[{$for: 'i, x in ${{ self.ports }}', '${{ i }}': true}]`:                                              `[{"0":true},{"1":true}]`,
		`[{$for: 'k, v in self.labels', '${{ k }}': '${{ v }}'}]`:                                              `[{"app":"old"},{"tier":"a"}]`,
		`[{$for: [a in 1..2, b in 1..a], v: '${{ a }}${{ b }}'}]`:                                              `[{"v":"11"},{"v":"21"},{"v":"22"}]`,
		`[{$for: [a in 1..2, b in self.none], v: 1}]`:                                                          `[]`,
		`[{$for: ['k, v in self.labels', v in 1..1], '${{ k }}': '${{ v }}'}]`:                                 `[{"app":1},{"tier":1}]`,
		`[{$for: a in 1..2, l: [{$for: b in 1..a, v: '${{ b }}'}]}]`:                                           `[{"l":[{"v":1}]},{"l":[{"v":1},{"v":2}]}]`,
	} {
		t.Run(text, func(t *testing.T) {
			c, node := written(t, text)
			scope := scopeOf(t, self)
			got, err := c.Input(node, "with", nil).Eval(scope)
			if expected, _ := value.FromJSON(want); err != nil || !reflect.DeepEqual(got, expected) {
				t.Errorf("got %#v, %v; want %s", got, err, want)
			}
			if after, _ := scope.Lookup("self"); value.String(after, "labels", "app") != "old" {
				t.Error("self was changed")
			}
		})
	}
}

func TestEveryExpressionInAStringIsFilledIn(t *testing.T) {
	var text, want strings.Builder
	for i := range 100 {
		fmt.Fprintf(&text, "${{ self.name }}${{ %d }}/", i)
		fmt.Fprintf(&want, "web%d/", i)
	}
	c, node := written(t, text.String())
	input := c.Input(node, "with", nil)
	for range 20 {
		if got, err := input.Eval(scopeOf(t, self)); err != nil || got != want.String() {
			t.Fatalf("got %v, %v; want %s", got, err, &want)
		}
	}
}

func TestInputErrors(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n  b.c:\n    - ${{ self.none }}":                        `f:4:15: with.a["b.c"][0]: ${{ self.none }} is nil; write ?? default, ?? omit or ?? null`,
		"a: x-${{ self.none }}":                                     `f:2:14: with.a: ${{ self.none }} is nil; write ?? default`,
		"a: x-${{ self.none ?? omit }}":                             `f:2:14: with.a: ${{ self.none ?? omit }} is omit, which cannot be part of a string; write ?? ""`,
		"${{ self.labels }}: 1":                                     `f:2:9: with: ${{ self.labels }} is a map, which cannot be part of a string; use toJSON or join`,
		"a: ' ${{ self.ports }}'":                                   `f:2:14: with.a: ${{ self.ports }} is a list, and the white space around it makes the value a string; remove it`,
		"${{ self.name }}: 1\nweb: 2":                               `f:3:5: with: two keys are both "web"`,
		"$merge: ${{ self.name }}":                                  `f:2:13: with.$merge: only maps can be merged, and this gives a string`,
		"- {$for: x in self.name, a: 1}":                            `f:2:19: with[0].$for: ${{ self.name }} is a string, and a loop needs a list or a map`,
		"$if: ${{ self.big }}":                                      `f:2:14: with.$if: ${{ self.big }}: a condition must be true or false, not a number`,
		"a: ${{ fromJSON(\n  self.name) }}":                         `f:2:12: with.a: ${{ fromJSON( self.name) }}: fromJSON`,
		"a: |-\n  ${{\n    // }} it's\n    self.none /* } */\n  }}": `f:5:9: with.a: ${{ self.none }} is nil`,
		"b: ${{ self.b }}\na: ${{ self.none }}":                     `f:3:12: with.a: `,
	} {
		t.Run(text, func(t *testing.T) {
			c, node := written(t, text)
			_, err := c.Input(node, "with", nil).Eval(scopeOf(t, self))
			if kind, _ := outcome.Of(err); kind != outcome.Terminal || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v, want %s", err, want)
			}
		})
	}
}

func TestBindingKeepsNilTimesAndSentinels(t *testing.T) {
	for text, want := range map[string]any{
		`${{ self.none }}`:         nil,
		`${{ self.none ?? omit }}`: value.Omit,
		`${{ null }}`:              value.Null,
		`{$if: false, a: 1}`:       value.Omit,
		`{a: '${{ self.none }}', b: '${{ omit }}', c: '${{ null }}', d: '${{ now() }}'}`: map[string]any{"a": nil, "c": nil, "d": time.Unix(0, 0).UTC()},
	} {
		c, node := written(t, text)
		if got, err := c.Binding(node, "let.x").Eval(scopeOf(t, self)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
}

func TestConstantPartsAreShared(t *testing.T) {
	c, node := written(t, `{fixed: {a: [1, '${{ 1 + 1 }}']}, name: '${{ self.name }}'}`)
	compiled := c.Input(node, "with", nil)
	first, _ := compiled.Eval(scopeOf(t, self))
	second, _ := compiled.Eval(scopeOf(t, self))
	address := func(v any) uintptr { return reflect.ValueOf(v.(map[string]any)["fixed"]).Pointer() }
	if address(first) != address(second) {
		t.Error("the constant part was built twice")
	}
}

func TestShortSecretStaysMaskedInAString(t *testing.T) {
	c, node := written(t, `pin${{ self }}x`)
	secrets := &secret.Set{}
	secrets.Add("q7")
	got, err := c.Input(node, "with", nil).Eval(expression.NewScope(&expression.Env{Secrets: secrets}).With("self", "q7"))
	if err != nil || got != "pinq7x" || strings.Contains(secrets.Mask("pinq7x"), "q7") {
		t.Errorf("got %v, %v, masked as %s", got, err, secrets.Mask("pinq7x"))
	}
}

// A function or a file has a long expression compiled many times over, and its text is small beside that.
func TestCompilingAnExpressionIsCharged(t *testing.T) {
	c, node := written(t, "'${{ ["+strings.Repeat("self,", 1000)+"] }}'")
	budget := &expression.Budget{}
	c.Fixed = expression.NewScope(&expression.Env{Budget: budget})
	if c.Binding(node, "x"); budget.Kept() < 1000*300 {
		t.Errorf("1000 nodes are charged %d bytes", budget.Kept())
	}
}
