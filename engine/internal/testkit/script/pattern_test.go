package script

import (
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
)

func parse(t *testing.T, text string) any {
	t.Helper()
	parsed, err := value.FromYAML(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestPatterns(t *testing.T) {
	const conditions = `{conditions: [{type: A, status: "True"}, {type: B, status: "False"}]}`
	tests := []struct {
		name, pattern, live string
		fits                bool
	}{
		{"a map is a subset", `{a: {b: 1}}`, `{a: {b: 1, c: 2}, d: 3}`, true},
		{"another value", `{a: 1}`, `{a: 2}`, false},
		{"another type", `{a: 1}`, `{a: "1"}`, false},
		{"a missing key", `{a: {b: 1}}`, `{}`, false},
		{"false is not absent", `{a: false}`, `{}`, false},
		{"an empty map is any map", `{a: {}}`, `{a: {b: 1}}`, true},
		{"an empty map must exist", `{a: {}}`, `{}`, false},
		{"a scalar is no map", `{a: {b: null}}`, `{a: 1}`, false},

		{"null is absent", `{a: null}`, `{b: 1}`, true},
		{"null under what is absent", `{a: {b: null}}`, `{}`, true},
		{"null is not empty", `{a: null}`, `{a: ""}`, false},

		{"items are patterns", `[{a: 1}, 2]`, `[{a: 1, b: 2}, 2]`, true},
		{"a longer list", `[1]`, `[1, 2]`, false},
		{"a shorter list", `[1, 2]`, `[1]`, false},
		{"another order", `[1, 2]`, `[2, 1]`, false},
		{"an empty list may be absent", `{a: []}`, `{}`, true},
		{"an empty list has no items", `{a: []}`, `{a: [1]}`, false},

		{"one condition of several", `{conditions: [{type: B, status: "False"}]}`, conditions, true},
		{"conditions in any order", `{conditions: [{type: B}, {type: A}]}`, conditions, true},
		{"another condition's status", `{conditions: [{type: B, status: "True"}]}`, conditions, false},
		{"a missing condition", `{conditions: [{type: A}, {type: C}]}`, conditions, false},
		{"no conditions", `{conditions: []}`, conditions, false},
		{"absent conditions", `{conditions: null}`, conditions, false},

		{"$exactly", `{$exactly: {a: 1}}`, `{a: 1}`, true},
		{"$exactly is no subset", `{$exactly: {a: 1}}`, `{a: 1, b: 2}`, false},
		{"$exactly of what is absent", `{a: {$exactly: []}}`, `{}`, false},

		{"$matches a part", `{$matches: "b+"}`, `abbc`, true},
		{"$matches a number", `{$matches: "^4"}`, `42`, true},
		{"$matches nothing", `{$matches: "^b"}`, `abbc`, false},
		{"$matches needs a value", `{a: {$matches: ""}}`, `{}`, false},
		{"$matches needs a scalar", `{$matches: ""}`, `[a]`, false},

		{"$json in any order and spacing", `{$json: {a: 1, b: [x]}}`, `'{ "b": ["x"], "a": 1 }'`, true},
		{"$json is no subset", `{$json: {a: 1}}`, `'{"a": 1, "b": 2}'`, false},
		{"$json is not YAML", `{$json: {a: 1}}`, `'a: 1'`, false},
		{"$json needs a value", `{a: {$json: null}}`, `{}`, false},

		{"$yaml takes a pattern", `{$yaml: {a: {$yaml: {b: 1}}}}`, `'{a: "{b: 1, c: 2}", d: 3}'`, true},
		{"$yaml of another value", `{$yaml: {a: 1}}`, `'a: 2'`, false},
		{"$yaml of what is not YAML", `{$yaml: {a: null}}`, `'a: ['`, false},

		{"$base64", `{$base64: hello}`, `aGVsbG8=`, true},
		{"$base64 of other text", `{$base64: bye}`, `aGVsbG8=`, false},
		{"$base64 of plain text", `{$base64: "hi!"}`, `hi!`, false},
		{"$base64 takes a pattern", `{$base64: {$json: {a: 1}}}`, `eyJhIjoxfQ==`, true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if difference := mismatch(parse(t, test.pattern), parse(t, test.live)); (difference == "") != test.fits {
				t.Errorf("%s against %s: want fits=%t, got the difference %q", test.pattern, test.live, test.fits, difference)
			}
		})
	}
}

func TestDifferenceShowsOnlyWhatThePatternNames(t *testing.T) {
	got := mismatch(parse(t, `{spec: {colour: blue, name: {$matches: ^w}}}`), parse(t, `{spec: {colour: red, name: web, size: 3}}`))
	const want = `--- expected
+++ live
@@ -1,4 +1,4 @@
 spec:
-  colour: blue
+  colour: red
   name:
     $matches: ^w
`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// After "!", a pattern that nothing can fit would pass for the failure that is meant.
func TestBadPatternsAreRefused(t *testing.T) {
	for pattern, want := range map[string]string{
		`{a: [{$matches: "("}]}`:         "missing closing )",
		`{$base64: {$matches: 1}}`:       "$matches takes a string",
		`{a: {$match: x}}`:               "$match is no matcher",
		`{a: {$matches: x, b: 1}}`:       "$matches must be the only key",
		`{$json: {a: {$matches: x}}}`:    "$json compares exactly",
		`{$exactly: [{$base64: x}]}`:     "$exactly compares exactly",
		`{$json: {$ref: x}}`:             "",
		`{a: {$if: x}}`:                  "",
		`{a: {$base64: {$matches: x+}}}`: "",
	} {
		err := checkPattern(parse(t, pattern))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pattern, err, want)
		}
	}
}
