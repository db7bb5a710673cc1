// Package typecheck works out the types of a workflow's values, from the schemas of kinds and from what the author
// builds, and finds the uses that cannot be right. What it cannot prove wrong it allows, at most with a warning.
package typecheck

import (
	"fmt"
	"slices"
	"time"

	"github.com/expr-lang/expr/parser"
	"github.com/samber/lo"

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

	// keys holds the author's keys by their places, and spelt the places where each name is defined or read.
	keys  map[schema.Span]*key
	spelt map[string]map[schema.Span]bool
	// readBlindly holds the names that are read from values of unknown shape, and fieldWords those that schemas have.
	readBlindly, fieldWords map[string]bool
	// escaped and offered hold what has been followed already.
	escaped map[*Type]bool
	offered map[[2]*Type]bool
	// openReads, unplaced and texts are what checkGuesses goes by: the reads of open maps, the objects to apply whose
	// kinds are not known, and the strings that may name kinds.
	openReads map[schema.Span]*openRead
	unplaced  []*Type
	texts     map[string]bool
	anyObject *Type

	// calls holds the results of each function's body by its arguments, which numbers and likeTypes identify.
	calls     map[*schema.Node]map[string]*Type
	calling   map[*schema.Node]bool
	numbers   map[*Type]int
	likeTypes map[likeType]int
	// trees and kept save parsing an expression again.
	trees map[string]*parser.Tree
	kept  map[schema.Span]any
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
		tested: map[string]bool{}, kindAsked: map[string]bool{}, typeAsked: map[*Type]bool{},
		keys: map[schema.Span]*key{}, spelt: map[string]map[schema.Span]bool{}, readBlindly: map[string]bool{},
		escaped: map[*Type]bool{}, offered: map[[2]*Type]bool{}, openReads: map[schema.Span]*openRead{}, texts: map[string]bool{},
		calls: map[*schema.Node]map[string]*Type{}, calling: map[*schema.Node]bool{}, numbers: map[*Type]int{},
		likeTypes: map[likeType]int{}, trees: map[string]*parser.Tree{}, kept: map[schema.Span]any{},
	}
}

// maxWork bounds the following of shapes to about a second. Past it, what has not been worked out is unknown.
const maxWork = 30_000_000

// spend charges for work, and reports whether it may be done.
func (c *Checker) spend(work int) bool {
	c.work += work
	return !c.exhausted()
}

// spendOn charges for a look at each part of each of a value's shapes.
func (c *Checker) spendOn(t *Type) {
	layers := t.layers()
	for _, layer := range layers {
		c.spend(len(layers) + len(layer.writtenKeys()) + len(layer.Item.choices()))
	}
}

func (c *Checker) exhausted() bool { return c.work > maxWork }

// Cost is about how long the following of shapes has taken.
func (c *Checker) Cost() time.Duration {
	return time.Duration(min(c.work, maxWork)) * time.Second / maxWork
}

// WarnIfCutShort says, at the place of the whole workflow, if there was too much to follow.
func (c *Checker) WarnIfCutShort(at schema.Span) {
	if c.exhausted() {
		c.Warn(at, "the values of this workflow have too many shapes to follow, so not all keys are checked")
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

func (c *Checker) reportKeys(problems, warnings *schema.Problems) {
	for at, k := range c.keys {
		if s, how := c.misspelt(k); how != harmless {
			message, hint := c.describe(k, s)
			lo.Ternary(how == wrong, problems, warnings).Add(at, "%s", message).Hint = hint
		}
	}
}

// hint does not offer a key that is itself the misspelling.
func (c *Checker) hint(f *finding) string {
	if k := lo.FirstOrEmpty(f.near); k != nil && !c.isUsed(k) && c.isOddOne(k.name, f.name) {
		return fmt.Sprintf("it is spelt %q at %s", k.name, k.at.Start())
	}
	return f.hint
}

// weigh says how sure it is that a finding, which may be nil, is a mistake.
func (c *Checker) weigh(f *finding) severity {
	asked := func(t *Type) bool { return c.typeAsked[t] || c.kindAsked[t.owner()] }
	switch {
	case f == nil:
		return harmless
	case f.authors:
		return c.weighKey(f)
	case f.doubtful || c.tested[f.absent] || slices.ContainsFunc(f.of, asked):
		return doubtful
	}
	return wrong
}

// weighKey is weigh for a map of the author's, which may leave out what is optional. Such a key may well be like
// another, but that one is then of use too.
func (c *Checker) weighKey(f *finding) severity {
	tested, used := c.tested[f.absent], slices.ContainsFunc(f.near, c.isUsed)
	switch {
	case f.like == slip, f.declared && (!tested || f.like == variant):
		return wrong
	case f.like == unlike, used && (tested || f.like == akin):
		return harmless
	case used || tested:
		return doubtful
	}
	return wrong
}

// mayBeOptional reports whether a read that is an error could still be of a key that the author leaves out on purpose.
func (c *Checker) mayBeOptional(f *finding) bool {
	return f.authors && (f.like == unlike || c.tested[f.absent] && slices.ContainsFunc(f.near, c.isUsed))
}
