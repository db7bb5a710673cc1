package typecheck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/schema"
)

// A severity says how sure it is, once the whole workflow has been seen, that something is a mistake.
type severity int

const (
	harmless severity = iota
	doubtful
	wrong
)

// misspelt returns what is wrong with a key, if anything is.
func (c *Checker) misspelt(k *key) (worst suspicion, how severity) {
	if c.isUsed(k) || k.refused || c.exhausted() {
		return worst, harmless
	}
	// The order in which they were noted depends on that of Go's maps.
	slices.SortStableFunc(k.suspicions, func(a, b suspicion) int { return strings.Compare(a.name, b.name) })
	for _, s := range k.suspicions {
		if its := c.weighSuspicion(k, s); its > how {
			worst, how = s, its
		}
	}
	return worst, how
}

func (c *Checker) weighSuspicion(k *key, s suspicion) severity {
	miss := c.found[query{s.read, "field"}]
	isMiss := miss != nil && slices.Contains(miss.near, k)
	like := compare(k.name, s.name)
	switch {
	case s.read != schema.Span{} && c.isOddOne(s.name, k.name):
		// The read is the one that is misspelt.
		return harmless
	case isMiss:
		return c.weigh(miss)
	case s.evidence == resemblance:
		return lo.Ternary(c.isWord(k.name), harmless, doubtful)
	case s.evidence == needed && (like == slip || !k.escapes), like == slip && !k.escapes:
		return wrong
	case like == slip, s.evidence == needed, like == variant && !k.escapes:
		return doubtful
	}
	return harmless
}

// isOddOne reports whether the first of two names that are alike is the one to look misspelt.
func (c *Checker) isOddOne(name, other string) bool { return !c.isWord(name) && c.isWord(other) }

// isWord reports whether a name is known from more than one place: from two in the workflow, or from a schema.
func (c *Checker) isWord(name string) bool {
	if c.fieldWords == nil {
		c.fieldWords = map[string]bool{}
		seen := map[*Type]bool{nil: true}
		for rest := append(slices.Collect(maps.Values(c.objects)), objectMeta()); len(rest) > 0; rest = rest[1:] {
			if t := rest[0]; !seen[t] {
				seen[t], rest = true, append(rest, t.Item)
				for field, inner := range t.Fields {
					c.fieldWords[field], rest = true, append(rest, inner)
				}
			}
		}
	}
	return len(c.spelt[name]) > 1 || c.fieldWords[name]
}

// describe words a suspicion of a key.
func (c *Checker) describe(k *key, s suspicion) (message, hint string) {
	if s.message != "" {
		return s.message, cmp.Or(s.hint, fmt.Sprintf("did you mean %q?", s.name))
	}
	hint = "either this or %q at %s is misspelt"
	if c.isOddOne(k.name, s.name) {
		hint = "did you mean %q, which is read at %s?"
	}
	return fmt.Sprintf("nothing reads %q", k.name), fmt.Sprintf(hint, s.name, s.read.Start())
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
	case slices.ContainsFunc(f.of, func(t *Type) bool { return c.ruledOut[t] }):
		return harmless
	case f.doubtful || c.tested[f.absent] || slices.ContainsFunc(f.of, asked):
		return doubtful
	}
	return wrong
}

// weighKey is weigh for a map of the author's, which may leave out what is optional. Such a key may well be like
// another, but that one is then of use too.
func (c *Checker) weighKey(f *finding) severity {
	tested, used := c.tested[f.absent], slices.ContainsFunc(f.near, c.mayBeOfUse)
	switch {
	case f.like == slip && !f.declared && tested && used && c.isWord(f.name):
		// Both may be real words, as role and rule are.
		return doubtful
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
	return f.authors && (f.like != slip || slices.ContainsFunc(f.near, c.mayBeOfUse))
}
