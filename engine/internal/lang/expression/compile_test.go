package expression

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// shrink divides the limits, so that reaching one is quick.
const shrink = 100

func TestCompileErrors(t *testing.T) {
	for _, c := range []struct{ source, at, message, unknown string }{
		{`"é" + slef.x`, "slef", `unknown variable "slef"`, "slef"},
		{"1 +\n  lenn(self)", "lenn", `unknown function "lenn"`, "lenn"},
		{` `, " ", "the expression is empty", ""},
		{`1 +`, "+", "unexpected end of expression", ""},
		{`self self`, "self", `unexpected "self"`, ""},
		{`self.a = 1`, "=", `unexpected "="; compare with ==`, ""},
		{`self.a ?? 0 > 1`, ">", "?? needs parentheses before >, as in (a ?? b) > c", ""},
		{`.a`, ".", `unexpected "."; the current item`, ""},
		{`5m`, "m", `bad number syntax: "5m"; write a unit`, ""},
		{`"a`, "", "the string has no closing quote", ""},
		{`"\d"`, "d", "unknown escape", ""},
		{`99999999999999999999`, "9", "the number is malformed or does not fit", ""},
		{`upper()`, "upper", "upper takes 1 argument", ""},
		{`split("a")`, "split", "split takes 2 to 3 arguments", ""},
		{`merge()`, "merge", "merge takes at least 1 argument", ""},
		{`now().Unix(1)`, "Unix", "Unix takes no arguments", ""},
		{`self.upper()`, "upper", "upper is a function, not a method", ""},
		{`map(self, #acc)`, "#", "#acc exists only", ""},
		{`map(self, #name)`, "#", "unknown name #name", ""},
		{`self matches "("`, `"("`, `"(" is not a regular expression`, ""},
		{strings.Repeat("1+", 6000) + "1", "+", tooLong, ""},
		{strings.Repeat("(", 40) + "self" + strings.Repeat(" ?: 1)", 40), "?", tooLong, ""},
	} {
		_, err := Compile(c.source, []string{"self"})
		var got *Error
		if !errors.As(err, &got) {
			t.Errorf("%.40s: got %v", c.source, err)
			continue
		}
		at := c.source[got.Offset:][:got.Length]
		if !strings.HasPrefix(got.Message, c.message) || got.Unknown != c.unknown || at != c.at && c.message != tooLong {
			t.Errorf("%.40s: got %+v at %q", c.source, *got, at)
		}
	}
}

func TestReferences(t *testing.T) {
	for source, want := range map[string]string{
		`steps.a.b`:                    `[{steps [a b] 0}]`,
		`"é" + steps?.["a-b"]?.c[0].d`: `[{steps [a-b c] 7}]`,
		`steps[x].b`:                   `[{steps [] 0} {x [] 6}]`,
		`keys(steps)`:                  `[{steps [] 5}]`,
		`steps.t.Unix()`:               `[{steps [t] 0}]`,
		`map(x, .steps + steps.a)`:     `[{x [] 4} {steps [a] 16}]`,
		`let steps = steps.a; steps.b`: `[{steps [a] 12}]`,
		`1 < x < 3`:                    `[{x [] 4}]`,
		`{steps: omit}`:                `[]`,
	} {
		compiled, err := Compile(source, []string{"steps", "x"})
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(compiled.References()); got != want || compiled.Source() != source {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestCheckName(t *testing.T) {
	for _, name := range append([]string{"", "a-b", "1a", "$env", "a.b", "a\n"}, keywords...) {
		if CheckName(name) == nil {
			t.Errorf("%q is allowed", name)
		}
	}
	for _, name := range append(Functions(), "_x1", "Self") {
		if err := CheckName(name); err != nil {
			t.Error(err)
		}
		if got := show(evalWith(nil, map[string]any{name: int64(1)}, name+" + 1")); got != "2" {
			t.Errorf("a variable called %s gives %s", name, got)
		}
	}
}

// In endCases, § marks where the expression ends.
var endCases = []string{
	` a §}} b }}`, `§}}`, ` {a:{b:1}} §}}`, `{a:1}§}}`, ` "}}" §}}`, ` '}}\'}}' §}}`, ` "\\" §}}"`, " `\\` §}}", " `}}``}}` §}}",
	` "it's" §}}`, " a // it's (\n §}}", ` a /* " */ §}}`, ` "//" + "}}" §}}`, ` a) §}}`, ` é §}}}`,
	" a // }}\n + b §}}", " a // {{ x }} \"\n // it's ${{ y }}\n §}} }}", ` a /* }} */ §}}`, " f(a, // }}\n b) §}}", ` a /*/ }} */§}}`,
	` a // c §}}`, ` a // c §}}-${{ b }}`, " a // c §}}\n${{ b }}", " a // }}\n + b // c §}}\n", " a // c §}}\n{a: {b: 1}} it's",
	``, ` a }`, ` "}}`, ` f( }}`, ` "\`,
}

func TestEnd(t *testing.T) {
	for _, c := range endCases {
		before, after, wantFound := strings.Cut(c, "§")
		if got, found := End(before + after); found != wantFound || found && got != len(before) {
			t.Errorf("%s: got %d, %v", c, got, found)
		}
	}
}

func FuzzEnd(f *testing.F) {
	for _, c := range endCases {
		before, _, _ := strings.Cut(c, "§")
		f.Add(before)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if end, found := End(text); found && !strings.HasPrefix(text[end:], "}}") {
			t.Fatalf("no }} at %d", end)
		}
		if _, err := Compile(text, []string{"a"}); err != nil || strings.Contains(text, "//") || strings.Contains(text, "/*") {
			return
		}
		if end, found := End(text + "}} }}"); !found || end != len(text) {
			t.Fatalf("a valid expression of %d bytes ends at %d, %v", len(text), end, found)
		}
	})
}

func FuzzEval(f *testing.F) {
	for _, seed := range []string{
		`self.m.x ?? omit`, `sortBy(self.list, -#)[1:] | map({a: #index})`, `let a = now() - self.created; a.Hours() > 1 ? "a" : 1 ** 2`,
		`if self.s not matches "a" { toYAML(self) } else { reduce(1..3, #acc + #) }`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		_, err := evalWith(&Env{Now: testClock, Budget: &Budget{Shrink: shrink}}, testVariables(), source)
		var located *Error
		if errors.As(err, &located) && located.Offset+located.Length > len(source) {
			t.Fatalf("%+v lies outside the source", *located)
		}
		if err != nil && goJargon.MatchString(err.Error()) && !goJargon.MatchString(strings.ReplaceAll(source, "\n", "")) {
			t.Fatal(err)
		}
	})
}
