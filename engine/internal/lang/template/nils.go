package template

import (
	"errors"
	"fmt"
	"strings"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
)

// shownNils is how many of an input's nils a message names.
const shownNils = 10

// errNil is the cause of a failure whose expression gave nil where a value is needed.
var errNil = errors.New("is nil")

// nilAdvice follows errNil. A message gives it only once.
const nilAdvice = "; write ?? default"

func isNilFailure(err error) bool { return errors.Is(err, errNil) || expression.IsNilOperand(err) }

// searchedValues bounds the search for other nils. No failure ends it, so it may meet far more than a run could.
const searchedValues = 50_000

// withOtherNils adds to the failure of a nil all the others in the template, so that they can be mended together. It
// goes over the template a second time, which costs a run that succeeds nothing.
func (t *Template) withOtherNils(first error, scope *expression.Scope) error {
	f, ok := errors.AsType[*failure](first)
	if !ok || !isNilFailure(first) {
		return first
	}
	if scope.Env().NilSearch == nil {
		env := *scope.Env()
		env.NilSearch = new(searchedValues)
		scope = scope.In(&env)
	}
	var pending error
	seen := map[string]bool{f.own(): true}
	for _, other := range analyse(nilFinder{scope, &pending, max(1, t.values)}, t.root) {
		// A loop meets the same one many times.
		if text := other.own(); !seen[text] {
			seen[text], f.others = true, append(f.others, other)
		}
	}
	if pending != nil {
		return pending
	}
	return first
}

// shownOthers are those that the message names.
func (f *failure) shownOthers() []*failure { return f.others[:min(len(f.others), shownNils-1)] }

// othersText is the end of a failure's message.
func (f *failure) othersText() string {
	var text strings.Builder
	for _, other := range f.shownOthers() {
		message := other.own()
		if at := strings.LastIndex(message, nilAdvice); at >= 0 {
			message = message[:at]
		}
		text.WriteString("; also " + message)
	}
	if more := len(f.others) - len(f.shownOthers()); more > 0 {
		fmt.Fprintf(&text, "; and %d more nil", more)
	}
	return text.String()
}

// A nilFinder is the domain of the failures that nils cause. It evaluates in a run's own scope, and passes over
// whatever a condition or a loop that fails would govern.
type nilFinder struct {
	scope *expression.Scope
	// pending is set if the run must be repeated, and so the failures may not be all.
	pending *error
	// values is the size of the template, and so the most that one item of a loop can add to the search.
	values int
}

// goesOn takes one more pass over a template from what is left of a search for nils, if there is one and it has room.
func goesOn(env *expression.Env, values int) bool {
	if env.NilSearch == nil || *env.NilSearch < values {
		return false
	}
	*env.NilSearch -= values
	return true
}

var errSearchedEnough = errors.New("the search for nils has ended")

type failures = []*failure

func (d nilFinder) note(err error) failures {
	if outcome.IsPending(err) {
		*d.pending = err
	}
	if f, ok := errors.AsType[*failure](err); ok && isNilFailure(err) {
		return append(failures{f}, f.others...)
	}
	return nil
}

func (nilFinder) constant(constant) failures { return nil }
func (nilFinder) captured(captured) failures { return nil }

func (d nilFinder) expression(w whole) failures {
	_, err := w.eval(d.scope)
	return d.note(err)
}

func (d nilFinder) text(j joined) (found failures) {
	for _, e := range j.expressions {
		result, err := e.evalPieces(d.scope)
		if err == nil && result == nil {
			_, err = j.notScalar(e, nil)
		}
		found = append(found, d.note(err)...)
	}
	return found
}

func (d nilFinder) guarded(g guarded) failures {
	if truth, err := g.condition.Eval(d.scope); !truth {
		return d.note(err)
	}
	return analyse(d, g.body)
}

func (d nilFinder) named(b Binding) domain[failures] {
	bound, err := b.Value.Eval(d.scope)
	if err != nil {
		return passedOver(d.note(err))
	}
	d.scope = d.scope.With(b.Name, bound)
	return d
}

func (d nilFinder) repeat(l *Loop) (bodies []domain[failures], _ failures) {
	d.note(l.each(d.scope, func(_, _ any, inner *expression.Scope) error {
		if !goesOn(inner.Env(), d.values) {
			return errSearchedEnough
		}
		bodies = append(bodies, nilFinder{inner, d.pending, d.values})
		return nil
	}))
	return bodies, nil
}

func (d nilFinder) list(l list, items []itemOf[failures]) (found failures) {
	for _, item := range l.items {
		if item.loop != nil {
			_, err := item.loop.over.eval(d.scope)
			found = append(found, d.note(err)...)
		}
	}
	for _, item := range items {
		found = append(found, item.value...)
	}
	return found
}

func (d nilFinder) mapping(_ mapping, merged failures, entries []entryOf[failures]) failures {
	for _, e := range entries {
		// An entry whose key is omit needs no value.
		if key, _ := e.written.key.eval(d.scope); key != value.Omit {
			merged = append(append(merged, e.key...), e.value...)
		}
	}
	return merged
}

// passedOver is the domain under a $let that has failed. Every part gives that failure, and nothing is evaluated.
type passedOver failures

func (p passedOver) constant(constant) failures                              { return p }
func (p passedOver) expression(whole) failures                               { return p }
func (p passedOver) text(joined) failures                                    { return p }
func (p passedOver) captured(captured) failures                              { return p }
func (p passedOver) guarded(guarded) failures                                { return p }
func (p passedOver) named(Binding) domain[failures]                          { return p }
func (p passedOver) repeat(*Loop) ([]domain[failures], failures)             { return nil, nil }
func (p passedOver) list(list, []itemOf[failures]) failures                  { return p }
func (p passedOver) mapping(mapping, failures, []entryOf[failures]) failures { return p }
