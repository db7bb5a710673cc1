package syntax

import (
	"fmt"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/influence"
)

var (
	escapeKey = strings.NewReplacer("~", "~0", "/", "~1")
	// finishKey leaves the escapes that the author has made.
	finishKey = strings.NewReplacer("~0", "~0", "~1", "~1", "~", "~0", "/", "~1")
)

// Pointer is the syntax of a JSON pointer, in which a value is one key. One that begins it is taken as it is.
func Pointer(pieces []Piece) ([]string, error) {
	if !strings.HasPrefix(strings.Join(Texts(pieces), ""), "/") {
		return Texts(pieces), nil
	}
	return eachValue(pieces, func(before string, i int) (string, error) {
		switch p := pieces[i]; {
		case before == "":
			return p.Text, nil
		case strings.HasPrefix(p.Text, "/") && !strings.HasSuffix(before, "/"):
			if p.Own {
				return p.Text, nil
			}
			return "", fmt.Errorf(`%s is part of one key of a JSON pointer, and begins with "/"%s`, p.Source, orVerbatim)
		case p.Own || p.Traits&influence.TildeEscaped != 0:
			return finishKey.Replace(p.Text), nil
		default:
			return escapeKey.Replace(p.Text), nil
		}
	})
}
