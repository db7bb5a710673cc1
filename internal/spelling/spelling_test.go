package spelling

import (
	"strings"
	"testing"
)

func TestSuggest(t *testing.T) {
	few := []string{"steps", "if", "id", "with"}
	for _, c := range []struct {
		word    string
		choices []string
		want    string
	}{
		{"setps", few, `did you mean "steps"?`},
		{"ID", few, `did you mean "id"?`},
		{"is", few, "the choices are id, if, steps, with"},
		{"other", strings.Split("a b c d e f g h i", " "), ""},
		{"other", nil, ""},
	} {
		if got := Suggest(c.word, c.choices); got != c.want {
			t.Errorf("%s: got %q, want %q", c.word, got, c.want)
		}
	}
}
