package expression

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"sync"
)

// What one instruction of a regular expression costs: to match against a byte, and to compile.
const (
	matchSteps       = 25
	instructionBytes = 500
	maxPatternLength = 100_000
)

type pattern struct {
	regexp       *regexp.Regexp
	instructions int
	// afterOne matches any one character, and then the pattern as its first group. It lets a search begin in the middle
	// of a text, where ^ and \b must see what came before.
	afterOne func() (*regexp.Regexp, error)
}

const errLongPattern = mistake("the regular expression is too long")

func compilePattern(source string) (*pattern, error) {
	if len(source) > maxPatternLength {
		return nil, errLongPattern
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		invalid, _ := errors.AsType[*syntax.Error](err) // Parse gives no other error.
		return nil, unreadable{source, "a regular expression", errors.New(invalid.Code.String())}
	}
	instructions := countInstructions(parsed)
	if instructions > maxPatternLength {
		return nil, errLongPattern
	}
	compiled, err := regexp.Compile(source)
	afterOne := sync.OnceValues(func() (*regexp.Regexp, error) {
		if wrapped, err := regexp.Compile(`(?s:.)(` + source + `)`); err == nil {
			return wrapped, nil
		}
		return regexp.Compile(`(?s:.)(` + source + `\E)`) // The source may end inside a \Q.
	})
	return &pattern{compiled, instructions, afterOne}, err
}

func countInstructions(node *syntax.Regexp) int {
	count := 1
	if node.Op == syntax.OpLiteral {
		count = len(node.Rune)
	}
	for _, sub := range node.Sub {
		count += countInstructions(sub) * max(1, node.Min, node.Max)
	}
	return count
}

func (p *pattern) match(e *evaluation, text string) (bool, error) {
	if err := e.spend(len(text) * p.instructions * matchSteps); err != nil {
		return false, err
	}
	return p.regexp.MatchString(text), nil
}

func (e *evaluation) matches(text, source string) (bool, error) {
	compiled, err := e.pattern(source)
	if err != nil {
		return false, err
	}
	return compiled.match(e, text)
}

// pattern compiles one that is computed, once for each evaluation.
func (e *evaluation) pattern(source string) (*pattern, error) {
	if compiled, known := e.patterns[source]; known {
		return compiled, nil
	}
	compiled, err := compilePattern(source)
	if err != nil {
		return nil, err
	}
	if e.patterns == nil {
		e.patterns = map[string]*pattern{}
	}
	e.patterns[source] = compiled
	return compiled, e.allocate((len(source) + compiled.instructions) * instructionBytes)
}
