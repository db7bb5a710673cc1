package syntax

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/internal/lazyregexp"
)

var labelText = lazyregexp.New(`^[\w./-]*$`)

// Selector is the syntax of a label selector. It has no escapes, so a value that is no label's key or value is refused.
// One that stands by itself between commas is a selector of its own, which can only narrow the rest.
func Selector(pieces []Piece) ([]string, error) {
	if _, err := labels.Parse(skeleton(pieces, "1")); err != nil {
		return Texts(pieces), nil //nolint:nilerr // It is some other text, or is refused when it is parsed.
	}
	return eachValue(pieces, func(before string, i int) (string, error) {
		p, after := pieces[i], strings.TrimSpace(skeleton(pieces[i+1:], "1"))
		inSet := strings.LastIndex(before, "(") > strings.LastIndex(before, ")")
		alone := !inSet && strings.HasSuffix(","+strings.TrimSpace(before), ",") && strings.HasPrefix(after+",", ",")
		if !alone && !p.Own && !labelText.MatchString(strings.TrimSpace(p.Text)) {
			return "", fmt.Errorf("%s stands for a label's key or value, and holds what none does%s", p.Source, orVerbatim)
		}
		return p.Text, nil
	})
}
