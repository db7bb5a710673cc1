package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	kubectl "sigs.k8s.io/yaml"
)

func readOne(t *testing.T, text string) *Node {
	t.Helper()
	var problems Problems
	documents, ok := readDocuments(newSourceFile("f", yamlText([]byte(text))), &problems)
	if !ok || len(documents) != 1 {
		t.Fatalf("%q gives %d documents and %v", text, len(documents), problems.Err())
	}
	return documents[0]
}

func TestValuesAreReadAsKubectlReadsThem(t *testing.T) {
	// refused says whether a workflow may not hold the form.
	for text, refused := range map[string]bool{
		"a: [true, False, 'yes', \"no\", !!str on]":             false,
		"a: [2024-01-01, 2024-01-01T10:00:00Z, 12:30]":          false,
		"a: [1.0, 1e3, 0644, 1.10, 12345e7, 0x1F, 1_000, -0.5]": false,
		"a: [9007199254740992, -9007199254740992, 1e30]":        false,
		"a: [!!binary aGk=, !!float 1, '<<', =]":                false,
		"{80: x, true: z, 1.5: w}":                              false,
		"b: &b {q: 1, r: 1}\nc: {<<: *b, q: 2}":                 false,
		"b: &b {q: 1}\nc: &c {q: 2, r: 2}\nd: {<<: [*b, *c]}":   false,
		"a: &k key\n*k : 1":                                     false,
		"a: |\r\n  one\r\n  two\r\n":                            false,
		"a: [yes, No, ON, off, y, N]":                           true,
		"n: 3":                                                  true,
		"0644: x":                                               true,
		"1.10: x":                                               true,
		"a: [null, ~]":                                          true,
		"a: 9007199254740993":                                   true,
		"a: -9007199254740993":                                  true,
		"a: 123456789012345678901234567890":                     true,
		"b: &b {q: 1}\nc: {q: 2, <<: *b}":                       true,
		"{a: 1, a: 2}":                                          true,
		"a: !custom text":                                       true,
	} {
		want, err := kubectl.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		node := readOne(t, text)
		if got, _ := json.Marshal(node.Plain()); string(got) != string(want) {
			t.Errorf("%q reads as %s, and for kubectl as %s", text, got, want)
		}
		var problems Problems
		if (decoder{&problems}).vetValue(node); refused != (problems.Len() > 0) {
			t.Errorf("%q: refused should be %t, and the problems are: %v", text, refused, problems.Err())
		}
	}
}

func TestWholeNumbersAreInt64(t *testing.T) {
	for _, item := range readOne(t, "[1, 1.0, 1e3, 0644]").Items {
		if _, ok := item.Value.(int64); !ok {
			t.Errorf("%s is a %T", item.Written(), item.Value)
		}
	}
}

func TestAliasBombIsRefused(t *testing.T) {
	for name, leaf := range map[string]string{"nodes": "[x, x, x, x, x, x]", "text": strings.Repeat("x", 1<<20)} {
		text := "l0: &l0 " + leaf + "\n"
		for i := 1; i < map[string]int{"nodes": 40, "text": 3}[name]; i++ {
			text += fmt.Sprintf("l%d: &l%[1]d [*l%d, *l%[2]d, *l%[2]d, *l%[2]d]\n", i, i-1)
		}
		var problems Problems
		if Parse("f", []byte(text), &problems) != nil || problems.Len() != 1 || !strings.Contains(problems.Sorted()[0].Message, "aliases expand") {
			t.Errorf("%s: got %d problems", name, problems.Len())
		}
	}
}

func TestWithinFindsTextInEveryStyle(t *testing.T) {
	for _, text := range []string{
		"k: é é HERE é",
		"k: \"" + strings.Repeat("é \\n\\u00e9\\\\ \n  ", 100) + "HERE\"",
		"k: >-\n" + strings.Repeat("  é word\n\n", 100) + "  HERE\n" + strings.Repeat("  more\n", 100),
		"k: one\n  two\n\n  HERE",
		"k: 'é '' ''HERE'",
		"k: \"\\u00e9\\n\\x20\\\"\\\\ \\\n  \\ HERE\"",
		"k: |+2 # HER\n    é\n\n  HERE\n",
		"k: >-\n  one\n    two\n  é HERE",
		"k: &a # comment\n  !!str HERE",
		"j: \"a\u2028b\"\nk: é HERE",
		"{\"j\": \"é\",\t\"k\": \"a\\tHERE\"}",
	} {
		node := readOne(t, text).Get("k")
		at := strings.Index(node.Written(), "HERE")
		got := node.Within(at, at+4).diagnostic("")
		before := text[:strings.Index(text, "HERE")]
		want := Position{"f", 1 + strings.Count(before, "\n"), 1 + len([]rune(before[strings.LastIndex(before, "\n")+1:]))}
		if got.Start != want || got.End.Column != want.Column+4 {
			t.Errorf("%q: got %v to %v, want %v", text, got.Start, got.End, want)
		}
	}
}

func TestNumbersThatLookLikeTextAreWarnedOf(t *testing.T) {
	var warnings Problems
	readOne(t, `{a: [1.10, 0644, 12345e7], defaultMode: 0644, b: [1.5, 0.50, 1e3, 0, "1.10"]}`).Warn(&warnings)
	var got []string
	for _, d := range warnings.Sorted() {
		got = append(got, d.Message)
	}
	want := "1.10 is read as the number 1.1, 0644 is read as the number 420, 12345e7 is read as the number 123450000000"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}
