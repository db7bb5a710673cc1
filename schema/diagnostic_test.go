package schema

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestNoProblemsIsANilError(t *testing.T) {
	var problems Problems
	if err := problems.Err(); err != nil || Diagnostics(err) != nil || Diagnostics(errors.New("other")) != nil {
		t.Errorf("got %#v", err)
	}
}

func TestErrPrintsEachProblemOnceAndInOrder(t *testing.T) {
	document := readOne(t, "a: one\nb: two\n")
	var problems Problems
	problems.Add(document.Get("b").Span(), "second")
	problems.Add(document.Get("a").Span(), "first").Hint = "mend it"
	problems.Add(document.Get("b").Span(), "second")
	want := "f:1:4: first\n   1 | a: one\n     |    ^^^ mend it\nf:2:4: second\n   2 | b: two\n     |    ^^^"
	if got := problems.Err().Error(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	wrapped := fmt.Errorf("reload: %w", problems.Err())
	var first *Diagnostic
	if all := Diagnostics(wrapped); len(all) != 2 || !errors.As(wrapped, &first) || first.Error() != "f:1:4: first; mend it" {
		t.Errorf("got %v, and first %v", all, first)
	}
}

func TestSnippetShowsPartOfALongLine(t *testing.T) {
	padding := strings.Repeat("x", 5000)
	lines := strings.Split(readOne(t, "{a: "+padding+", b: here, c: "+padding+"}").Get("b").Span().diagnostic("long").Snippet(), "\n")
	if len(lines[1]) > 250 || strings.Index(lines[1], "here") != strings.Index(lines[2], "^^^^") {
		t.Errorf("got %q", lines)
	}
}
