package template

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/syntax"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/schema"
)

// WithoutClock refuses the functions in expression.ChangingFunctions. The message has a %s for the function's name.
func (c Context) WithoutClock(message string) Context {
	c.Refused = map[string]string{}
	for _, name := range expression.ChangingFunctions {
		c.Refused[name] = fmt.Sprintf(message, name)
	}
	return c
}

// An embedded is the expression of one ${{ }}, with its place in the workflow.
type embedded struct {
	// compiled is nil if the expression has a problem, or depends on something that has.
	compiled *expression.Expression
	place    Place
	// source is the piece of the node's string that it was compiled from.
	node   *schema.Node
	source piece
	// fixed means that it can be computed at load, and subjectOnly that it reads the subject and nothing else.
	fixed, subjectOnly bool
	// present means that it cannot give omit or null.
	present bool
	// result is the type of what it gives.
	result *typecheck.Type
	// public means that it is known to give no secret.
	public bool
	// drawsSecret means that its randomString may end up in a Secret.
	drawsSecret bool
	// syntax is set if the text that it is part of has one. inPieces is compiled as joining says, and is then evaluated
	// in place of compiled.
	syntax   syntax.Syntax
	joining  expression.Joining
	inPieces *expression.Expression
}

// embed compiles a piece of the node's string.
func (c Context) embed(n *schema.Node, source piece, path string) *embedded {
	start := source.offset + codeStart(source.text)
	e := &embedded{place: Place{n.Within(start, source.offset+len(source.text)), path}, node: n, source: source}
	if !c.checkComments(n, source) {
		return e
	}
	compile := func() (*expression.Expression, error) {
		return expression.Vocabulary{Variables: c.names(), Parameters: c.Functions.parameters}.Compile(source.text)
	}
	if c.asWritten {
		return c.embedAsWritten(e, compile)
	}
	compiled, err := compile()
	if err != nil {
		c.reportCompile(n, source, err)
		return e
	}
	if c.Fixed != nil {
		compiled.Charge(c.Fixed.Env().Budget)
	}
	if c.gathered != nil {
		*c.gathered = append(*c.gathered, e)
	}
	sound := true
	e.fixed, e.subjectOnly = true, len(compiled.References()) > 0
	e.present = !strings.Contains(source.text, "omit") && !strings.Contains(source.text, "null")
	for _, reference := range compiled.References() {
		i := c.index(reference.Name)
		variable := c.variables[i]
		use := Use{Path: reference.Path, Text: source.text[reference.Offset:], node: n, offset: source.offset + reference.Offset}
		c.noteVariable(i, use)
		e.fixed = e.fixed && variable.Fixed && !c.Guarded
		e.subjectOnly = e.subjectOnly && variable.Subject
		e.present = e.present && (variable.Subject || variable.Fixed)
		if i < c.outer && !variable.Fixed {
			c.Problems.Add(use.Span(0), "%s may use only params and workflow, not %s", c.onlyFixed, variable.Name)
			sound = false
		} else if variable.Check != nil && !variable.Check(use) {
			sound = false
		} else if variable.Unset != nil && variable.Unset(use) {
			e.fixed, sound = false, sound && c.onlyFixed == ""
		}
	}
	for name, offset := range compiled.Changing() {
		e.fixed = false
		message := c.Refused[name]
		if c.onlyFixed != "" {
			message = fmt.Sprintf("%s may use only params and workflow, not %s()", c.onlyFixed, name)
		}
		if message != "" {
			c.Problems.Add(n.Within(source.offset+offset, source.offset+offset+len(name)), "%s", message)
			sound = false
		}
	}
	if len(compiled.Calls()) > 0 {
		e.present, sound = false, c.expandCalls(e, compiled) && sound
	}
	if e.result = c.infer(e); sound {
		e.compiled = compiled
	}
	return e
}

var leadingName = lazyregexp.New(`^\w*`)

// Span returns the place of the variable's name, or with a number from 1, of that field of its path.
func (u Use) Span(fields int) schema.Span {
	start, end := 0, len(leadingName.FindString(u.Text))
	for _, field := range u.Path[:fields] {
		if i := strings.Index(u.Text[end:], field); i >= 0 {
			start, end = end+i, end+i+len(field)
		}
	}
	return u.node.Within(u.offset+start, u.offset+end)
}

func (c Context) reportCompile(n *schema.Node, source piece, err error) {
	mistake, _ := errors.AsType[*expression.Error](err) // Compile gives no other error.
	isFunction := strings.HasPrefix(mistake.Message, "unknown function")
	if mistake.Unknown != "" && (c.Lenient && !isFunction || c.Functions.Incomplete && isFunction) {
		return
	}
	hint := ""
	if c.Absent[mistake.Unknown] == "" {
		hint = c.advise(source.text, mistake)
	}
	start := source.offset + mistake.Offset
	if mistake.Unknown != "" && !isFunction {
		c.noteUnknown(mistake.Unknown, n.Within(start, start+mistake.Length))
	}
	c.Problems.Add(n.Within(start, start+mistake.Length), "%s", cmp.Or(c.Absent[mistake.Unknown], mistake.Message)).Hint = hint
}

// errBroken is the result of a part whose problem has been reported. Such a workflow never runs.
var errBroken = errors.New("the value did not compile")

func (e *embedded) eval(scope *expression.Scope) (any, error) {
	result, err := e.evalPieces(scope)
	if pieces, isText := result.(expression.Pieces); isText {
		result, err = pieces.Join(e.syntax, scope.Env())
		err = e.place.wrap(err)
	}
	return result, err
}

// follow has the expression put its text together by a syntax. If it leads, it gives the beginning of such text, and is
// not just a value in it. The scope holds the origins of the variables.
func (e *embedded) follow(in syntax.Syntax, leads bool, origins *expression.Scope) {
	if e.syntax = in; !leads {
		in = nil
	}
	e.joining.Result, e.joining.Inner = true, in
	e.cut(origins)
}

// cut compiles the expression anew, as its joining says.
func (e *embedded) cut(origins *expression.Scope) {
	if e.compiled != nil {
		e.inPieces = e.compiled.InPieces(e.joining, origins)
	}
}

// followArgument is follow for the text that the expression passes to a function.
// It takes effect when the expression is next cut.
func (e *embedded) followArgument(argument expression.Argument, in syntax.Syntax) {
	if e.joining.Arguments == nil {
		e.joining.Arguments = map[expression.Argument]syntax.Syntax{}
	}
	e.joining.Arguments[argument] = in
}

// evalPieces is eval, but gives text that has a syntax as expression.Pieces.
func (e *embedded) evalPieces(scope *expression.Scope) (any, error) {
	if e.compiled == nil {
		return nil, errBroken
	}
	x := cmp.Or(e.inPieces, e.compiled)
	if e.drawsSecret {
		x = x.HidingRandom()
	}
	result, err := x.Eval(scope)
	if err == nil || errors.Is(err, errBroken) {
		return result, err
	}
	if inFunction, is := errors.AsType[*failure](err); is {
		// It was made in this evaluation, so nothing else has it.
		inFunction.cause = fmt.Errorf("%w; called from %s", inFunction.cause, e.place.Span.Start())
		return nil, err
	}
	return nil, e.place.Errorf("%s: %w", e, err)
}

// shownSource is how many characters of an expression a message repeats.
const shownSource = 80

// String gives the expression on one line.
func (e *embedded) String() string {
	source := []rune(strings.Join(strings.Fields(withoutComments(e.compiled.Source())), " "))
	if len(source) > shownSource {
		source = append(source[:shownSource], '…')
	}
	return opening + " " + string(source) + " " + closing
}

// pieces splits the node's string, and reports false if an expression in it is not closed.
func (c Context) pieces(n *schema.Node, text string) ([]piece, bool) {
	pieces, unclosed := split(text)
	if unclosed >= 0 {
		c.Problems.Add(n.Within(unclosed, len(text)), "this ${{ is never closed by }}").Hint =
			`check its quotes and brackets, and quote the value if it holds " #"; $${{ is a literal ${{`
	}
	return pieces, unclosed < 0
}
