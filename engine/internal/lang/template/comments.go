package template

import (
	"strings"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/schema"
)

// checkComments reports a // comment that takes in the next line, because YAML has joined the two. What is left of the
// expression may well compile, and give a wrong result.
func (c Context) checkComments(n *schema.Node, source piece) (sound bool) {
	for _, bounds := range expression.Comments(source.text) {
		comment, start := strings.TrimSpace(source.text[bounds[0]:bounds[1]]), source.offset+bounds[0]
		first, last := n.Within(start, start+len("//")), n.Within(start+len(comment)-1, start+len(comment))
		if strings.HasPrefix(comment, "//") && first.Start().Line != last.Start().Line {
			c.Problems.Add(first, "YAML joins the lines of this value, so this comment takes in the next line too").Hint =
				"write the value under |-, or the comment as /* … */"
			return false
		}
	}
	return true
}

// withoutComments gives an expression's source as it may be shown on one line.
func withoutComments(source string) string {
	var kept strings.Builder
	done := 0
	for _, bounds := range expression.Comments(source) {
		kept.WriteString(source[done:bounds[0]] + " ")
		done = bounds[1]
	}
	return kept.String() + source[done:]
}

// codeStart is the offset at which an expression begins, after white space and comments.
func codeStart(source string) (start int) {
	for _, bounds := range expression.Comments(source) {
		if strings.TrimSpace(source[start:bounds[0]]) != "" {
			break
		}
		start = bounds[1]
	}
	return len(source) - len(strings.TrimLeft(source[start:], " \t\n"))
}
