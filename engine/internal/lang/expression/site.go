package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/expr-lang/expr/ast"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
)

const (
	// setupBytes is added to the size of what is parsed or encoded, for the work that any input takes.
	setupBytes = 32
	// secretEffort is the steps to search a byte for secrets.
	secretEffort = 10
	// secretCopies is the memory to remember a byte, with its quoted forms.
	secretCopies = 8
)

// site is one call of a function in an expression. It checks the arguments, charges the budget,
// follows secrets into the result and words the error.
type site struct {
	function
	name     string
	isMethod bool
	// literal marks the arguments written in the source, which are no secret whatever they spell.
	literal []bool
}

func newSite(name string, fn function, args []ast.Node) *site {
	s := &site{function: fn, name: name, literal: make([]bool, len(args))}
	for i, arg := range args {
		_, s.literal[i] = arg.(*ast.ConstantNode)
	}
	return s
}

func (s *site) call(e *evaluation, args []any) (any, error) {
	result, err := s.attempt(e, args)
	if err != nil {
		return nil, named(s.name, withoutSecrets(e, args, err))
	}
	return result, nil
}

func (s *site) attempt(e *evaluation, args []any) (any, error) {
	fromSecret := false
	for i, given := range args {
		arg, err := s.argument(i, given)
		if err != nil {
			return nil, err
		}
		if err := s.charge(e, given, arg); err != nil {
			return nil, err
		}
		// The argument as given, since converting may change its text.
		if s.derives && !s.literal[i] && !fromSecret {
			if fromSecret, err = e.holdsSecret(given); err != nil {
				return nil, err
			}
		}
		args[i] = arg
	}
	result, err := s.run(e, args)
	if err != nil {
		return nil, err
	}
	if result, err = normal(result); err != nil {
		return nil, mistake(err.Error())
	}
	if s.reach != few {
		if err := e.allocate(size(result)); err != nil {
			return nil, err
		}
	}
	if fromSecret {
		return result, e.rememberSecret(result)
	}
	return result, nil
}

func (s *site) argument(i int, given any) (any, error) {
	arg, err := normal(given)
	if err != nil {
		return nil, err
	}
	want := s.params[min(i, len(s.params)-1)]
	if converted, ok := want.convert(arg); ok {
		return converted, nil
	}
	if !s.isMethod {
		i++
	}
	switch {
	case i == 0:
		return nil, wrongType("the value before the dot", want.name, arg)
	case len(s.literal) == 1:
		return nil, wrongType("the argument", want.name, arg)
	}
	return nil, wrongType(fmt.Sprintf("argument %d", i), want.name, arg)
}

func (s *site) charge(e *evaluation, given, arg any) (err error) {
	bytes, effort := 0, max(1, s.effort)
	text, isText := given.(string)
	switch {
	case isText:
		bytes = len(text)
		if _, stillText := arg.(string); !stillText {
			effort = max(effort, parseEffort)
		}
		if effort > 1 {
			bytes += setupBytes
		}
	case s.reach == items:
		bytes = size(arg)
	case s.reach == everything:
		if bytes, err = e.weigh(arg, 0); err != nil {
			return err
		}
		bytes += setupBytes
	}
	if effort > 1 && s.derives && (isText || s.reach == everything) {
		// Its result is counted only when it is there, and its buffers not at all.
		if err := e.borrow(handlingBytes(given, bytes)); err != nil {
			return err
		}
	}
	return e.spend(itemSteps + bytes*effort)
}

func (e *evaluation) holdsSecret(v any) (bool, error) {
	if e.env.Secrets.Empty() {
		return false, nil
	}
	weight, err := e.weigh(v, 0)
	if err == nil {
		err = e.spend(weight * secretEffort)
	}
	return err == nil && e.env.Secrets.In(v), err
}

func (e *evaluation) rememberSecret(v any) error {
	weight, err := e.weigh(v, 0)
	if err == nil {
		err = e.allocate(weight * secretCopies)
	}
	if err == nil {
		e.env.Secrets.AddDocument(v)
	}
	return err
}

// A mistake is an error that quotes no data, and so shows even if an argument is secret.
type mistake string

func (m mistake) Error() string { return string(m) }

func wrongType(what, want string, got any) error {
	return mistake(fmt.Sprintf("%s must be %s, not %s%s", what, want, value.TypeName(got), nilHint(got)))
}

const defaultHint = "; give a default with ??"

// IsNilOperand reports whether an error of Eval is that a function or an operator was given nil.
func IsNilOperand(err error) bool {
	m, ok := errors.AsType[mistake](err)
	return ok && strings.HasSuffix(string(m), defaultHint)
}

func nilHint(operands ...any) string {
	if slices.Contains(operands, nil) {
		return defaultHint
	}
	return ""
}

// unreadable is the error for text that does not parse.
type unreadable struct {
	text, want string
	cause      error // May be nil, and may quote the text.
}

func (u unreadable) Error() string {
	const limit = 60
	quoted := fmt.Sprintf("%.*q", limit, u.text)
	if byteOffset(u.text, limit) < len(u.text) {
		quoted += "..."
	}
	if u.cause == nil {
		return quoted + " is not " + u.want
	}
	return fmt.Sprintf("%s is not %s: %.200s", quoted, u.want, strings.Join(strings.Fields(u.cause.Error()), " "))
}

// withoutSecrets replaces an error that may quote a secret argument. Masking would not be enough, since a parser may
// quote only a fragment.
func withoutSecrets(e *evaluation, args []any, err error) error {
	_, harmless := errors.AsType[mistake](err)
	_, fromClaim := errors.AsType[*outcome.Error](err)
	if harmless || fromClaim || errors.Is(err, errSteps) || errors.Is(err, errMemory) || errors.Is(err, value.ErrTooDeep) {
		return err
	}
	if found, budgetErr := e.holdsSecret(args); budgetErr != nil {
		return budgetErr
	} else if !found {
		return err
	}
	if parse, ok := errors.AsType[unreadable](err); ok {
		return mistake(secret.Placeholder + " is not " + parse.want)
	}
	return mistake("an argument, which holds a secret, is not valid")
}

func named(name string, err error) error {
	if !unicode.IsLetter(rune(name[0])) {
		name = "operator " + name
	}
	return fmt.Errorf("%s: %w", name, err)
}
