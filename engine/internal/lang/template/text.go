package template

import (
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/syntax"
	"flowd.dev/flowd/schema"
)

// whole is a value that is one expression, and keeps its type.
type whole struct {
	*embedded
	allowNil, plain bool
	// alias is true if the expression is all of a variable's value, so that nothing is copied.
	alias bool
	// newline is what ends the block that it stands in. Only a string keeps it.
	newline string
}

func (w whole) eval(scope *expression.Scope) (any, error) {
	result, err := w.embedded.eval(scope)
	if err == nil && !w.alias {
		// The value is charged as if it were copied. Otherwise a few lets that each use the one before twice would
		// cheaply make a value too large to walk.
		err = w.place.wrap(scope.Env().Budget.Hold(result))
	}
	switch text, isText := result.(string); {
	case err != nil:
		return nil, err
	case isText && w.newline != "":
		return text + w.newline, nil
	case result == nil && !w.allowNil:
		return nil, w.place.Errorf("%s %w%s, ?? omit or ?? null", w.embedded, errNil, nilAdvice)
	case w.plain && !value.IsNil(result):
		return value.Plain(result), nil
	}
	return result, nil
}

// joined is a string with expressions in it. There is a literal before each, and one more after the last.
type joined struct {
	literals    []string
	expressions []*embedded
	// isKey lets an expression that is the whole key leave its entry out.
	isKey bool
	// isMessage means that it is the value of a field called message, which is masked before it is shown.
	isMessage bool
	node      *schema.Node
}

func (j joined) eval(scope *expression.Scope) (any, error) {
	if len(j.expressions) > 0 && j.expressions[0].syntax != nil {
		return j.compose(scope)
	}
	out, secrets, budget := j.literals[0], scope.Env().Secrets, scope.Env().Budget
	// public is where the last stretch begins that holds no secret, though its words and names may spell one.
	public, sparing := 0, j.isMessage && !secrets.Empty()
	for i, e := range j.expressions {
		result, err := e.eval(scope)
		if err != nil {
			return nil, err
		}
		text, err := value.Text(result)
		if err != nil {
			return j.notScalar(e, result)
		}
		_ = budget.Spend(len(out)) // Keep fails too.
		if err := budget.Keep(len(text)); err != nil {
			return nil, e.place.wrap(err)
		}
		if sparing && (!e.public || secrets.In(text) && !secrets.IsName(text)) {
			secrets.AddPhrase(out[public:])
			public = len(out) + len(text)
		}
		out = secrets.Join(secrets.Join(out, text), j.literals[i+1])
	}
	if sparing {
		secrets.AddPhrase(out[public:])
	}
	return out, nil
}

// leads reports whether an expression gives the beginning of the text: the first does, and so does one that goes
// straight on from it, as a path does from a base.
func (j joined) leads(i int) bool { return i < 2 && j.literals[0]+j.literals[i] == "" }

func (j joined) follow(in syntax.Syntax, origins *expression.Scope) {
	for i, e := range j.expressions {
		e.follow(in, j.leads(i), origins)
	}
}

// compose is eval for text that has a syntax.
func (j joined) compose(scope *expression.Scope) (any, error) {
	all := expression.Pieces{{Text: j.literals[0]}}
	for i, e := range j.expressions {
		result, err := e.evalPieces(scope)
		if err != nil {
			return nil, err
		}
		pieces, isText := result.(expression.Pieces)
		if !isText {
			text, err := value.Text(result)
			if err != nil {
				return j.notScalar(e, result)
			}
			pieces = expression.Pieces{{Text: text, Source: e.String()}}
		}
		all = append(append(all, pieces...), syntax.Piece{Text: j.literals[i+1]})
	}
	first := j.expressions[0]
	text, err := all.Join(first.syntax, scope.Env())
	return text, Place{j.node.Span(), first.place.Path}.wrap(err)
}

func (j joined) notScalar(e *embedded, result any) (any, error) {
	around := strings.Join(j.literals, "")
	alone := len(j.expressions) == 1 && strings.TrimSpace(around) == ""
	switch {
	case j.isKey && alone && result == value.Omit:
		return value.Omit, nil
	case result == nil:
		return nil, e.place.Errorf("%s %w%s", e, errNil, nilAdvice)
	case value.IsNil(result):
		return nil, e.place.Errorf(`%s is %s, which cannot be part of a string; write ?? ""`, e, result)
	case alone && !j.isKey:
		return nil, e.place.Errorf("%s is %s, and the white space around it makes the value a string; remove it",
			e, value.TypeName(result))
	}
	return nil, e.place.Errorf("%s is %s, which cannot be part of a string; use toJSON or join", e, value.TypeName(result))
}

func (c compiler) text(n *schema.Node, text, path string) part {
	pieces, closed := c.pieces(n, text)
	c.warnOfPlaceholders(n, pieces)
	switch {
	case !closed && c.asWritten:
		return joined{node: n}
	case !closed:
		return broken
	}
	newline := ""
	if len(pieces) == 2 && n.IsBlock() && strings.Trim(pieces[1].text, "\n") == "" && !pieces[1].isExpression {
		pieces, newline = pieces[:1], pieces[1].text
	}
	if len(pieces) != 1 || !pieces[0].isExpression {
		return c.join(n, pieces, path, false)
	}
	context := c.Context
	context.inInput = !c.binding
	w := whole{embedded: context.embed(n, pieces[0], path), allowNil: c.binding || c.merging, plain: !c.binding, newline: newline}
	if in := c.syntax(); in != nil {
		w.follow(in, true, expression.Origins())
	}
	return c.foldIf(w.fixed, w)
}

func (c compiler) syntax() syntax.Syntax {
	if c.guide == nil {
		return nil
	}
	return c.guide.Syntax()
}

func (c compiler) join(n *schema.Node, pieces []piece, path string, isKey bool) part {
	j, fixed := joined{literals: []string{""}, isKey: isKey, node: n}, true
	j.isMessage = !isKey && strings.HasSuffix(path, ".message")
	for _, p := range pieces {
		if !p.isExpression {
			j.literals[len(j.expressions)] = p.text
			continue
		}
		if c.Problems.Len() > MaxProblems {
			return broken
		}
		e := c.embed(n, p, path)
		c.needScalar(e)
		j.expressions, j.literals, fixed = append(j.expressions, e), append(j.literals, ""), fixed && e.fixed
	}
	if fixed && c.asWritten {
		return constant{j.literals[0], n}
	}
	if in := c.syntax(); in != nil && !isKey {
		j.follow(in, expression.Origins())
	}
	// A message is evaluated in each run, to tell that run's mask which words are the author's.
	return c.foldIf(fixed && (!j.isMessage || len(j.expressions) > 0), j)
}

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
	for done := 0; ; {
		before, after, found := strings.Cut(text[done:], opening)
		done = len(text) - len(after)
		if unescaped, escaped := strings.CutSuffix(before, "$"); found && escaped {
			literal.WriteString(unescaped + opening)
			continue
		}
		literal.WriteString(before)
		if literal.Len() > 0 {
			pieces = append(pieces, piece{text: literal.String()})
			literal.Reset()
		}
		if !found {
			return pieces, -1
		}
		length, closed := expression.End(after)
		if !closed {
			return nil, done - len(opening)
		}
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
