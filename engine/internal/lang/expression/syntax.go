package expression

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	keywords  = []string{
		"and", "contains", "else", "endsWith", "false", "if", "in", "let", "matches",
		"nil", "not", "null", "omit", "or", "startsWith", "true",
	}
)

// CheckName says why an author may not give a variable this name. A function's name is allowed.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name a variable: use letters, digits and _, and do not begin with a digit", name)
	}
	if slices.Contains(keywords, name) {
		return fmt.Errorf("%q cannot name a variable: it is a reserved word", name)
	}
	return nil
}

// End takes the text after a ${{ and returns the offset of the first }} outside strings and brackets.
// Quotes and brackets in a comment open nothing.
func End(text string) (int, bool) {
	depth := 0
	commentEnd := ""
	for i := 0; i < len(text); i++ {
		rest := text[i:]
		switch {
		case depth == 0 && strings.HasPrefix(rest, "}}"):
			return i, true
		case commentEnd != "":
			if strings.HasPrefix(rest, commentEnd) {
				i += len(commentEnd) - 1
				commentEnd = ""
			}
		case strings.HasPrefix(rest, "//"):
			commentEnd = "\n"
		case strings.HasPrefix(rest, "/*"):
			commentEnd = "*/"
			i++
		case rest[0] == '"' || rest[0] == '\'' || rest[0] == '`':
			i += closingQuote(rest)
		case rest[0] == '(' || rest[0] == '[' || rest[0] == '{':
			depth++
		case rest[0] == ')' || rest[0] == ']' || rest[0] == '}':
			depth = max(0, depth-1)
		}
	}
	return 0, false
}

// closingQuote returns the offset of the quote that ends the string at the start of text, else its length.
func closingQuote(text string) int {
	quote := text[0]
	for i := 1; i < len(text); i++ {
		if text[i] == quote {
			return i
		}
		if text[i] == '\\' && quote != '`' {
			i++
		}
	}
	return len(text)
}
