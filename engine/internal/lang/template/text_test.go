package template

import (
	"strings"
	"testing"
)

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"", "a ${{ b }} c", "$${{ a }}", "$$${{", `${{ "}}" }}${{ {a:{b:1}} }}`, "${{ a", "${{}}${{}}$"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		pieces, unclosed := split(text)
		if unclosed >= 0 {
			if !strings.HasPrefix(text[unclosed:], opening) {
				t.Errorf("no %s at %d", opening, unclosed)
			}
			return
		}
		var rebuilt string
		for _, p := range pieces {
			if !p.isExpression {
				rebuilt += strings.ReplaceAll(p.text, opening, "$"+opening)
				continue
			}
			if rebuilt += opening; p.offset != len(rebuilt) {
				t.Errorf("%q is at %d, not %d", p.text, len(rebuilt), p.offset)
			}
			rebuilt += p.text + closing
		}
		if rebuilt != text {
			t.Errorf("the pieces make %q", rebuilt)
		}
	})
}
