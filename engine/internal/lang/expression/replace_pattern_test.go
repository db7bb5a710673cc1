package expression

import (
	"math/rand/v2"
	"regexp"
	"testing"
)

func TestReplacePattern(t *testing.T) {
	check(t, [][2]string{
		{`replacePattern("a1b22", "[0-9]+", "<$0>")`, `"a<1>b<22>"`},
		{`replacePattern("ab", "(a)(?P<last>b)", "${last}$1x${1}0$$")`, `"baxa0$"`},
		{`replacePattern("b", "(a)?b", "[$1]")`, `"[]"`},
		{`replacePattern("a.b", "\\Q.", "-")`, `"a-b"`},
		{`replacePattern("aXbx", "(?i)" + "x", "")`, `"ab"`},
		// A value is taken as it is.
		{`let v = "$1$"; replacePattern("ab", "(a)", "$1" + v)`, `"a$1$b"`},
		{`let v = "2"; replacePattern("ab", "(a)", "$1" + v)`, `"a2b"`},
		{`let v = "$1$1"; replacePattern("ab", "(a)", verbatim(v))`, `"aab"`},
		{`replacePattern("a", "(", "")`, `! "(" is not a regular expression`},
		{`replacePattern("a", "(" + "", "")`, `! replacePattern: "(" is not a regular expression`},
		{`replacePattern("a", "(a)", "$2")`, `! the replacement names a group`},
		{`replacePattern("a", "x" + "", "${b}")`, `! replacePattern: the replacement names a group`},
		{`replacePattern("a", "a", "$name")`, `! write $1 or ${name}`},
		{`replacePattern(nothing, "a", "")`, `! replacePattern: argument 1 must be a string, not nil`},
		{`replacePattern("a", "a", 1)`, `! replacePattern: argument 3 must be a string`},
		{`replacePattern("a", "a")`, `! replacePattern takes 3 arguments`},
	})
}

func TestReplacePatternAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(most int, parts ...string) (text string) {
		for range random.IntN(most + 1) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	for range 5000 {
		text := draw(8, "a", "b", "é", " ", "\n")
		pattern := draw(3, "a", "a*", "b+?", "é?", "^", "$", `\b`, `\B`, "(?m)", ".", "|") + "(" + draw(3, "a", "b*", "|", ".") + ")"
		want := regexp.MustCompile(pattern).ReplaceAllString(text, "<$0|$1>")
		got, err := evalWith(nil, map[string]any{"s": text, "p": pattern}, `replacePattern(s, p, "<$0|$1>")`)
		if err != nil || got != want {
			t.Fatalf("%q in %q: got %q, %v; want %q", pattern, text, got, err, want)
		}
	}
}
