package expression

import (
	"errors"
	"regexp"
	"regexp/syntax"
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
}

func compilePattern(source string) (*pattern, error) {
	if len(source) > maxPatternLength {
		return nil, mistake("the regular expression is too long")
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		invalid, _ := errors.AsType[*syntax.Error](err) // Parse gives no other error.
		return nil, unreadable{source, "a regular expression", errors.New(invalid.Code.String())}
	}
	instructions := countInstructions(parsed)
	if instructions > maxPatternLength {
		return nil, mistake("the regular expression is too long")
	}
	compiled, err := regexp.Compile(source)
	return &pattern{compiled, instructions}, err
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
	compiled, known := e.patterns[source]
	if !known {
		var err error
		if compiled, err = compilePattern(source); err != nil {
			return false, err
		}
		if err := e.allocate((len(source) + compiled.instructions) * instructionBytes); err != nil {
			return false, err
		}
		if e.patterns == nil {
			e.patterns = map[string]*pattern{}
		}
		e.patterns[source] = compiled
	}
	return compiled.match(e, text)
}
