// Package typecheck works out the types of a workflow's values, from the schemas of kinds and from what the author
// builds, and finds the uses that cannot be right. What it cannot prove wrong it allows, at most with a warning.
package typecheck

import (
	"fmt"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/schema"
)

// A Checker collects what is found in one workflow.
//
// One place may be compiled several times, as a file is for each use, and with other types each time.
// It is at fault only if it is wrong every time.
type Checker struct {
	Kinds *kinds.Catalog
	// objects holds the type of each kind that has been met.
	objects map[kinds.ID]*Type

	found map[query]*finding
	// tested holds the absent fields for which some expression has a default or a test for nil.
	tested map[string]bool
	// kindAsked holds the kinds, and typeAsked the types, that the workflow tests for. It may then have steps that are
	// meant for another kind or type, so their findings are only warnings.
	kindAsked map[string]bool
	typeAsked map[*Type]bool
	// ruledOut holds the author's scalars that the workflow tests for, as it does for false in a place where a map may be.
	ruledOut map[*Type]bool

	keyLog
	guessLog
	memo
	// work is what following shapes has cost.
	work int

	readings  map[*schema.Node]*reading
	decisions []part

	// problems are the mistakes that no other use of their place can excuse.
	problems, warnings schema.Problems
	// losses are the problems for which a run would lose data, and replacing their places. patched holds the kinds whose
	// schemas that depends on.
	losses    schema.Problems
	replacing []schema.Span
	patched   map[kinds.ID]bool
}

// A query is a place, and the question that was asked of it.
type query struct {
	at       schema.Span
	question string
}

type finding struct {
	message, hint string
	// of are the types that are at fault.
	of []*Type
	// doubtful is true if a run would not fail here and the author may have meant it, which makes it a warning.
	doubtful bool
	// absent names the field that is missing, unless it looks like a misspelling of a schema's.
	absent string
	// authors means that the map is one that the author built, and declared that it has no optional keys.
	authors, declared bool
	// like says how the field's name differs from the nearest, and near holds the author's keys that have that one.
	name string
	like likeness
	near []*key
}

func NewChecker(catalog *kinds.Catalog) *Checker {
	return &Checker{
		Kinds: catalog, objects: map[kinds.ID]*Type{}, patched: map[kinds.ID]bool{},
		found: map[query]*finding{}, readings: map[*schema.Node]*reading{},
		tested: map[string]bool{}, kindAsked: map[string]bool{}, typeAsked: map[*Type]bool{}, ruledOut: map[*Type]bool{},
		keyLog: newKeyLog(), guessLog: newGuessLog(), memo: newMemo(),
	}
}

// judge records one answer to a question about a place: nil if nothing is wrong. A single nil answer clears the place.
func (c *Checker) judge(at schema.Span, question string, answer *finding) {
	if earlier, asked := c.found[query{at, question}]; earlier != nil && answer != nil && answer.like > earlier.like {
		c.found[query{at, question}] = answer
	} else if !asked || answer == nil {
		c.found[query{at, question}] = answer
	}
}

// Need checks that the value at a place may be of a sort. The message has a %s for the sort that it is instead.
func (c *Checker) Need(at schema.Span, t *Type, sort Sort, message, hint string) {
	var answer *finding
	if t.Never(sort) {
		answer = &finding{message: fmt.Sprintf(message, t.Sort), hint: hint, of: t.choices()}
	}
	c.judge(at, message, answer)
}

// NeedCondition checks that the value at a place may be a boolean.
func (c *Checker) NeedCondition(at schema.Span, t *Type) {
	comparison := "x != nil"
	switch {
	case t == nil:
	case t.Sort == String:
		comparison = `x == "true" or x != nil`
	case t.Never(^Number):
		comparison = "x > 0"
	case t.Sort == List:
		comparison = "len(x) > 0"
	}
	c.Need(at, t, Boolean, "a condition must be true or false, not %s", "compare it, as in "+comparison)
}

// Warn records what is allowed, but likely a mistake.
func (c *Checker) Warn(at schema.Span, format string, args ...any) *schema.Recorded {
	return c.warnings.Add(at, format, args...)
}

// Report adds all that was found, once the whole workflow has been seen.
func (c *Checker) Report(problems, warnings *schema.Problems) {
	problems.Include(&c.problems)
	problems.Include(&c.losses)
	warnings.Include(&c.warnings)
	for about, f := range c.found {
		switch c.weigh(f) {
		case harmless:
		case doubtful:
			warnings.Add(about.at, "%s", f.message).Hint = c.hint(f)
		case wrong:
			problems.Add(about.at, "%s", f.message).Hint = c.hint(f)
		}
	}
	c.checkGuesses(warnings)
	c.reportKeys(problems, warnings)
}
