package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func setOf(texts ...any) *Set {
	s := &Set{}
	s.Add(texts)
	return s
}

func secretWith(text string) map[string]any {
	return map[string]any{"apiVersion": "v1", "kind": "Secret", "data": map[string]any{"key": base64.StdEncoding.EncodeToString([]byte(text))}}
}

func TestMask(t *testing.T) {
	long := strings.Repeat("0123456789abcdefghijklmnopq", 40)
	for _, c := range []struct {
		set        *Set
		text, want string
	}{
		{nil, "a b", "a b"},
		{setOf("", " \n", true, nil), "a b true", "a b true"},
		{setOf("hunter2"), "xhunter2y, hunter2 hunter", "x[secret]y, [secret] hunter"},
		{setOf("abcdef", "defghi", "bcde"), "<abcdefghi>", "<[secret]>"},
		{setOf("abab"), "<ababab>", "<[secret]>"},
		{setOf("1", "on"), "connection 1 of 12 is on.", "connection [secret] of 12 is [secret]."},
		{setOf(map[string]any{"port": int64(5432)}), "port 5432", "port [secret]"},
		{setOf(" token \n"), "bad token!", "bad [secret]!"},
		{setOf("{\r\n  first line\r\n  second line\r\n}"), "at {second line}", "at {[secret]}"},
		{setOf("secret", "hunter2"), "hunter2", "[secret]"},
		{setOf(long), "<" + long + ">", "<[secret]>"},
	} {
		got := c.set.Mask(c.text)
		if got != c.want || c.set.Mask(got) != got {
			t.Errorf("%.40q: got %q, then %q", c.text, got, c.set.Mask(got))
		}
	}
}

func TestMaskCut(t *testing.T) {
	set := setOf("correct horse", "correct mule", "incorrect")
	for text, want := range map[string]string{
		"it is correct ho":      "it is [secret]",
		"it is corr":            "it is [secret]",
		"it is incorrect m":     "it is [secret]",
		"correct horse, and so": "[secret], and so",
		"it is correct here":    "it is correct here",
		"it is in":              "it is in",
	} {
		if got := set.MaskCut(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestQuotedForms(t *testing.T) {
	const text = "p@ss \"w<o>rd\"/é\\'\x01&"
	asJSON, _ := json.Marshal(text)
	for _, form := range []string{
		inner(fmt.Sprintf("%q", text)), inner(fmt.Sprintf("%+q", text)), inner(string(asJSON)), inner(strconv.Quote(inner(string(asJSON)))),
		url.QueryEscape(text), url.PathEscape(text), (&url.URL{Path: text}).String(), url.User(text).String(),
		base64.StdEncoding.EncodeToString([]byte(text)),
	} {
		if got := setOf(text).Mask("refused: " + form + "."); got != "refused: [secret]." {
			t.Errorf("got %s", got)
		}
	}
}

func TestAddObject(t *testing.T) {
	obj := secretWith("hunter2")
	obj["stringData"] = map[string]any{"other": "swordfish"}
	obj["metadata"] = map[string]any{"name": "db", "annotations": map[string]any{LastApplied: `{"stringData":{"old":"letmein"}}`}}
	var s Set
	s.AddObject(map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": obj["data"]})
	s.AddObject(map[string]any{"apiVersion": "example.com/v1", "kind": "Secret", "data": obj["data"]})
	(*Set)(nil).AddObject(obj)
	if !s.Empty() {
		t.Fatal("it remembered what is not a v1 Secret")
	}
	s.Add("aHVudGVyMg==") // Knowing the encoded text must not stop the decoding.
	s.AddObject(obj)
	got := s.Mask(`db key aHVudGVyMg== hunter2 swordfish {"stringData":{"old":"letmein"}}`)
	if got != "db key [secret] [secret] [secret] [secret]" {
		t.Errorf("got %s", got)
	}
	if n := testing.AllocsPerRun(10, func() { s.AddObject(obj) }); n != 0 {
		t.Errorf("a repeated Secret takes %v allocations", n)
	}
}

func TestIn(t *testing.T) {
	s := setOf("hunter2", "42")
	for _, v := range []any{"a hunter2 b", int64(42), []any{map[string]any{"a": "hunter2"}}, map[string]any{"hunter2": nil}} {
		if !s.In(v) || (*Set)(nil).In(v) {
			t.Errorf("%v is misjudged", v)
		}
	}
	if s.In([]any{"hunter", int64(420), nil, true}) {
		t.Error("found a secret where there is none")
	}
}

func TestJoinKeepsAShortSecretMasked(t *testing.T) {
	for _, c := range [][3]string{{"pin 42", "x y", "pin [secret] y"}, {"a pin", "42 b", "a [secret] b"}, {"pin ", "42", "pin [secret]"}, {"a4", "2b", "a42b"}} {
		s := setOf("42")
		if got := s.Mask(s.Join(c[0], c[1])); got != c[2] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}

func TestManySecretsThatBeginAlike(t *testing.T) {
	token := func(i int) string { return fmt.Sprintf("eyJhbGciOiJSUzI1NiIsImtpZCI6.%d.end", i) }
	var s Set
	for i := range 5000 {
		s.AddObject(secretWith(token(i)))
		if !s.In(token(i)) || !s.In(token(i/2)) || s.In(token(i+1)) {
			t.Fatalf("wrong after %d Secrets", i+1)
		}
	}
}
