package expression

import "strings"

// commentLookahead bounds the search for a }} after one in a comment, so that cutting up a text takes linear time.
const commentLookahead = 16 << 10

// End takes the text after a ${{ and returns the offset of the first }} outside strings, brackets and comments. If there
// is none before the next ${{, a }} in a comment ends the expression, as in ${{ a // note }}.
func End(text string) (int, bool) {
	depth, inComment := 0, -1
	for i := 0; i < len(text); i++ {
		rest := text[i:]
		if length := commentLength(rest); length > 0 {
			if at := strings.Index(rest[:length], "}}"); at >= 0 && depth == 0 {
				if inComment < 0 {
					text = text[:min(len(text), i+at+commentLookahead)]
				}
				inComment = i + at
			}
			i += length - 1
			continue
		}
		switch {
		case depth == 0 && strings.HasPrefix(rest, "}}"):
			return i, true
		case inComment >= 0 && strings.HasPrefix(rest, "${{"):
			return inComment, true
		case isQuote(rest[0]):
			i += closingQuote(rest)
		case rest[0] == '(' || rest[0] == '[' || rest[0] == '{':
			depth++
		case rest[0] == ')' || rest[0] == ']' || rest[0] == '}':
			depth = max(0, depth-1)
		}
	}
	return max(0, inComment), inComment >= 0
}

// Comments gives the byte offsets at which each comment of an expression begins and ends.
func Comments(source string) (bounds [][2]int) {
	for i := 0; i < len(source); i++ {
		if length := commentLength(source[i:]); length > 0 {
			bounds = append(bounds, [2]int{i, i + length})
			i += length - 1
		} else if isQuote(source[i]) {
			i += closingQuote(source[i:])
		}
	}
	return bounds
}

// commentLength measures the comment at the start of text, if there is one.
func commentLength(text string) int {
	end, kept := "\n", 0
	if strings.HasPrefix(text, "/*") {
		end, kept = "*/", len("*/")
	} else if !strings.HasPrefix(text, "//") {
		return 0
	}
	if at := strings.Index(text[2:], end); at >= 0 {
		return 2 + at + kept
	}
	return len(text)
}

func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }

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
