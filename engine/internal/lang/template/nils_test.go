package template

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryNilIsReported(t *testing.T) {
	path := regexp.MustCompile(`: (with\S*): `)
	for text, want := range map[string]string{
		`{a: <self.a>, b: <self.name>, c: [1, <self.c>]}`:                                              "with.a with.c[1]",
		`{a: '${{ self.a }}/${{ self.name }}/${{ self.b }}'}`:                                          "with.a with.a",
		`{a: <self.a + 1>, b: <upper(self.b)>, c: <self.c>}`:                                           "with.a with.b with.c",
		`{a: <self.a>, b: <int(self.name)>, c: <self.c>}`:                                              "with.a with.c",
		`{a: <self.a>, b: {$if: <self.b>, x: <self.b>}, c: {$if: <self.c + 1>}}`:                       "with.a with.c.$if",
		`{a: <self.a>, <self.b ?? omit>: <self.b>, $merge: <self.c>}`:                                  "with.a",
		`[<self.a>, {$let: {x: <self.b + 1>}, c: <x>}, {$let: {x: <self.name>}, d: <x>, e: <self.e>}]`: "with[0] with[1].$let.x with[2].e",
		`[{$for: p in self.ports, a: <p.a>, b: <p.open>}]`:                                             "with[0].a with[0].b",
		`[<self.a>, {$for: i in 1..self.b + 1, a: <self.c>}]`:                                          "with[0] with[1].$for",
	} {
		c, node := written(t, strings.NewReplacer("<", "'${{ ", ">", " }}'").Replace(text))
		_, err := c.Input(node, "with", nil).Eval(scopeOf(t, self))
		var got []string
		for _, match := range path.FindAllStringSubmatch(fmt.Sprint(err), -1) {
			got = append(got, match[1])
		}
		if !slices.Equal(got, strings.Fields(want)) || !IsFailure(err) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestTheMessageOfManyNilsIsShort(t *testing.T) {
	c, node := written(t, strings.Repeat("- ${{ self.a }}\n", 50))
	_, err := c.Input(node, "with", nil).Eval(scopeOf(t, self))
	const (
		start = "f:2:11: with[0]: ${{ self.a }} is nil; write ?? default, ?? omit or ?? null; also f:3:11: with[1]: ${{ self.a }} is nil; also "
		end   = "; also f:11:11: with[9]: ${{ self.a }} is nil; and 40 more nil"
	)
	if got := fmt.Sprint(err); !strings.HasPrefix(got, start) || !strings.HasSuffix(got, end) || len(Headings(err)) != shownNils {
		t.Errorf("got %s, with the headings %q", got, Headings(err))
	}
}
