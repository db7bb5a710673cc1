package template

import (
	"strings"

	"flowd.dev/flowd/engine/internal/lang/expression"
)

const opening, closing = "${{", "}}"

// A piece of a string is literal text, or the source of an expression and its byte offset.
type piece struct {
	text         string
	isExpression bool
	offset       int
}

// split cuts a string at its expressions. If one is not closed it returns the offset of that one's ${{, else -1.
func split(text string) (pieces []piece, unclosed int) {
	var literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			pieces = append(pieces, piece{text: literal.String()})
			literal.Reset()
		}
	}
	for done := 0; ; {
		before, after, found := strings.Cut(text[done:], opening)
		if !found {
			literal.WriteString(before)
			flush()
			return pieces, -1
		}
		done = len(text) - len(after)
		if unescaped, escaped := strings.CutSuffix(before, "$"); escaped {
			literal.WriteString(unescaped + opening)
			continue
		}
		length, closed := expression.End(after)
		if !closed {
			return nil, done - len(opening)
		}
		literal.WriteString(before)
		flush()
		pieces = append(pieces, piece{text: after[:length], isExpression: true, offset: done})
		done += length + len(closing)
	}
}

// only returns the expression of a string that holds one and otherwise just white space.
func only(pieces []piece) (found piece, ok bool) {
	for _, p := range pieces {
		switch {
		case p.isExpression && !ok:
			found, ok = p, true
		case p.isExpression || strings.TrimSpace(p.text) != "":
			return piece{}, false
		}
	}
	return found, ok
}
