package expression

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/syntax"
	"flowd.dev/flowd/internal/lazyregexp"
)

// Error is a mistake in the source of an expression.
type Error struct {
	// Offset and Length are in bytes, and lie within the source.
	Offset, Length int
	Message        string
	// Unknown is the name, if the mistake is an unknown variable or function.
	Unknown string
}

func (e *Error) Error() string { return e.Message }

const tooLong = "the expression is too long; split it up with let steps"

// Compile prepares source, which may use the variables in names. Its error is an *Error.
func Compile(source string, names []string) (*Expression, error) {
	return Vocabulary{Variables: names}.Compile(source)
}

// Compile is the function of that name, for an expression that may also call the workflow's functions.
func (v Vocabulary) Compile(source string) (*Expression, error) {
	if strings.TrimSpace(source) == "" {
		return nil, &Error{Length: len(source), Message: "the expression is empty"}
	}
	// The parser is told of no variables, so that it takes "count(" for the function and "count" for a variable.
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, syntaxError(source, err)
	}
	p := newPatcher(source, v.Variables)
	if p.parameters = v.Parameters; v.Parameters != nil {
		p.calls = map[int]*Call{}
	}
	tree.Node = p.patch(tree.Node)
	return p.finish(tree)
}

func newPatcher(source string, names []string) *patcher {
	return &patcher{
		Expression: &Expression{source: source, changing: map[string]int{}}, names: names, tests: map[ast.Node]bool{},
		config: &conf.Config{ShortCircuit: true, Functions: conf.FunctionsTable{}},
	}
}

// repatcher compiles the source again, with the same calls.
func (x *Expression) repatcher() *patcher {
	p := newPatcher(x.source, lo.Map(x.references, func(r Reference, _ int) string { return r.Name }))
	p.calls, p.carried = x.calls, map[ast.Node]syntax.Syntax{}
	return p
}

// finish compiles a tree that has been patched.
func (p *patcher) finish(tree *parser.Tree) (_ *Expression, err error) {
	if p.err != nil {
		return nil, p.err
	}
	if p.program, err = compiler.Compile(tree, p.config); err != nil {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		return nil, &Error{Length: len(p.source), Message: firstLine}
	}
	p.nodes = p.patched
	// The parser repeats the middle of a < b < c.
	slices.SortFunc(p.references, func(a, b Reference) int { return cmp.Compare(a.Offset, b.Offset) })
	p.references = slices.CompactFunc(p.references, func(a, b Reference) bool { return a.Offset == b.Offset })
	return p.Expression, nil
}

var tokenKind = lazyregexp.New(`(?:token )?(?:Identifier|Number|String|Bytes|Operator|Bracket)\((".*")\)`)

// syntaxError rewords the parser's messages, which speak of its own tokens and of Go's functions.
func syntaxError(source string, err error) *Error {
	located, ok := errors.AsType[*file.Error](err)
	if !ok {
		return &Error{Length: len(source), Message: err.Error()}
	}
	out := errorAt(source, located.Location, tokenKind.ReplaceAllString(located.Message, "$1"))
	switch message := out.Message; {
	case message == "unexpected token EOF":
		out.Message = "unexpected end of expression"
	case message == `unexpected "="`:
		out.Message += "; compare with =="
	case message == `unexpected "#"`, message == `unexpected "."`:
		out.Message += "; the current item exists only inside a function such as filter or map"
	case strings.HasPrefix(message, "Operator ("):
		operator := source[out.Offset:][:out.Length]
		out.Message = fmt.Sprintf("?? needs parentheses before %s, as in (a ?? b) %[1]s c", operator)
	case strings.HasPrefix(message, "compilation failed"):
		out.Message = tooLong
	case strings.HasPrefix(message, "invalid") && strings.Contains(message, "strconv."):
		out.Message = "the number is malformed or does not fit in 64 bits"
	case strings.HasPrefix(message, "bad number syntax"):
		out.Message += `; write a unit as in duration("5m") or quantity("1Gi")`
	case message == "literal not terminated":
		out.Message = "the string has no closing quote"
	case message == "invalid char escape":
		out.Message = "unknown escape in a string; double the backslash, or quote with backticks"
	}
	return out
}

func errorAt(source string, at file.Location, message string) *Error {
	from := byteOffset(source, at.From)
	return &Error{Offset: from, Length: max(0, byteOffset(source, at.To)-from), Message: message}
}

// byteOffset returns where the nth character of text begins, or the length of a shorter text.
func byteOffset(text string, n int) int {
	for offset := range text {
		if n <= 0 {
			return offset
		}
		n--
	}
	return len(text)
}

var (
	validName = lazyregexp.New(`^[A-Za-z_][A-Za-z0-9_]*$`)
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
