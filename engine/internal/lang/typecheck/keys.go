package typecheck

import (
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// A key is one that the author wrote: of a map, or the name of a variable or a step.
//
// It is taken for misspelt if nothing uses it, while something looks for a name near it in the same map.
type key struct {
	name string
	at   schema.Span
	// used means that something reads it by name, or that it reaches a schema which has it.
	used bool
	// escapes means that its map goes where keys cannot be followed, so it may be of use there.
	escapes bool
	// refused means that it has been reported.
	refused    bool
	suspicions []suspicion
}

// A suspicion is a name that was looked for in vain, near a key.
type suspicion struct {
	name     string
	evidence evidence
	// read is the place that looks for the name. It is zero if a schema or another map has the name instead.
	read schema.Span
	// message replaces the usual one.
	message string
}

type evidence int

const (
	// resemblance is a likeness to a name that this map need not have.
	resemblance evidence = iota
	// sought means that the name is looked for here, and may be meant for other maps.
	sought
	// needed means that only the name will do.
	needed
)

type severity int

const (
	harmless severity = iota
	doubtful
	wrong
)

// A likeness says how two names differ.
type likeness int

const (
	unlike likeness = iota
	// akin names are some edits apart, as minReplicas and maxReplicas are.
	akin
	// variants are one edit apart, of a kind that real names often are: port and ports, ipv4 and ipv6, uid and gid.
	variant
	// slip is any other single edit.
	slip
)

func compare(a, b string) likeness {
	switch found, mayBeMeant := spelling.OneEdit(a, b); {
	case !found:
		return unlike
	case mayBeMeant:
		return variant
	}
	return slip
}

// longestName bounds the names that are compared, since that takes time by the square of their length.
const longestName = 100

// nearest returns the one of some names that was likely meant, and how the two differ.
func (c *Checker) nearest(name string, names []string) (string, likeness) {
	if len(name) > longestName || !c.spend(len(name)*len(name)*len(names)/8) {
		return "", unlike
	}
	if near := spelling.Nearest(name, names); near != "" {
		return near, max(akin, compare(name, near))
	}
	return "", unlike
}

func (c *Checker) key(name string, at schema.Span) *key {
	if c.keys[at] == nil {
		c.keys[at] = &key{name: name, at: at}
		c.NoteSpelling(name, at)
	}
	return c.keys[at]
}

// Finish ends the making of a WrittenMap. computed are the values of the keys that only a run can tell.
func (c *Checker) Finish(t *Type, computed []*Type) *Type {
	for name, at := range t.writtenKeys() {
		c.key(name, at)
		c.NoteText(name)
	}
	if t.Open = len(computed) > 0; t.Open {
		t.Item = Union(computed...)
	}
	return t
}

// keysCalled returns the keys of a name that the author wrote in the shapes of a value.
func (c *Checker) keysCalled(name string, t *Type) (found []*key) {
	for _, layer := range t.layers() {
		if at, isWritten := layer.writtenKeys()[name]; isWritten {
			found = append(found, c.key(name, at))
		}
	}
	return found
}

// use notes that a key of a value is read.
func (c *Checker) use(t *Type, name string) {
	for _, k := range c.keysCalled(name, t) {
		k.used = true
	}
	// Nothing says where such a value came from.
	if slices.ContainsFunc(t.layers(), func(layer *Type) bool { return layer.Sort == anything.Sort }) {
		c.readBlindly[name] = true
	}
}

func (c *Checker) isUsed(k *key) bool { return k.used || c.readBlindly[k.name] }

// maxSuspicions bounds those that are kept for one key.
const maxSuspicions = 32

func (k *key) suspect(s suspicion) {
	if !k.used && len(k.suspicions) < maxSuspicions && !slices.Contains(k.suspicions, s) {
		k.suspicions = append(k.suspicions, s)
	}
}

// seek suspects the keys that are one edit from a name, in each shape of a value that lacks that name.
func (c *Checker) seek(t *Type, name string, read schema.Span) {
	for _, layer := range t.layers() {
		keys := layer.writtenKeys()
		if _, has := keys[name]; has || !c.spend(len(keys)) {
			continue
		}
		for other, at := range keys {
			if compare(name, other) != unlike {
				c.key(other, at).suspect(suspicion{name: name, evidence: sought, read: read})
			}
		}
	}
}

// Escape notes that a value goes, whole, where its keys cannot be followed. The Checker may be nil.
func (c *Checker) Escape(t *Type) {
	if c == nil {
		return
	}
	for _, layer := range t.layers() {
		if c.escaped[layer] || layer.Name != "" || !c.spend(1+len(layer.Fields)) {
			continue
		}
		c.escaped[layer] = true
		c.ListKeys(layer)
		if lo.CountBy(identityKeys, layer.declares) > 1 {
			c.Offer(layer, Union(c.kindOf(layer), nil))
		}
		c.Escape(layer.Item)
		for _, field := range layer.Fields {
			c.Escape(field)
		}
	}
}

// ListKeys notes that the keys of a value are used as data, as a loop over it does. The Checker may be nil.
func (c *Checker) ListKeys(t *Type) {
	for _, layer := range t.layers() {
		if keys := layer.writtenKeys(); c != nil && c.spend(len(keys)) {
			for name, at := range keys {
				c.key(name, at).escapes = true
			}
		}
	}
}

// A Name is a variable, with the place where the author named it.
type Name struct {
	Text string
	At   schema.Span
}

// ReadVariable notes a use of a variable. Those that were named later are suspected if they were likely meant to hide it.
func (c *Checker) ReadVariable(variable Name, at schema.Span, later []Name) {
	c.key(variable.Text, variable.At).used = true
	c.NoteSpelling(variable.Text, at)
	for _, other := range later {
		if compare(variable.Text, other.Text) == slip {
			c.key(other.Text, other.At).suspect(suspicion{name: variable.Text, evidence: resemblance, read: at})
		}
	}
}

// MissVariable notes a use of a variable that does not exist, among those that do.
func (c *Checker) MissVariable(missing Name, variables []Name) {
	c.NoteSpelling(missing.Text, missing.At)
	for _, variable := range variables {
		if _, like := c.nearest(missing.Text, []string{variable.Text}); like != unlike {
			c.key(variable.Text, variable.At).suspect(suspicion{name: missing.Text, evidence: needed, read: missing.At})
		}
	}
}

// CompareItems suspects a key that one of a list's maps has, where others of the same shape have a name near it.
func (c *Checker) CompareItems(list *Type) {
	items, counts := list.items().choices(), map[string]int{}
	for _, item := range items {
		for name := range item.writtenKeys() {
			counts[name]++
		}
	}
	for _, item := range items {
		for name, at := range item.writtenKeys() {
			if counts[name] > 1 || !c.spend(len(counts)) {
				continue
			}
			for other, count := range counts {
				if _, has := item.Fields[other]; count > 1 && !has && compare(name, other) == slip {
					c.key(name, at).suspect(suspicion{name: other, message: fmt.Sprintf("no other item of the list has a key %q", name)})
				}
			}
		}
	}
}

// NoteSpelling notes a place where a name is defined or read. The Checker may be nil.
func (c *Checker) NoteSpelling(name string, at schema.Span) {
	if c == nil {
		return
	}
	if c.spelt[name] == nil {
		c.spelt[name] = map[schema.Span]bool{}
	}
	c.spelt[name][at] = true
}

// misspelt returns what is wrong with a key, if anything is.
func (c *Checker) misspelt(k *key) (worst suspicion, how severity) {
	if c.isUsed(k) || k.refused || c.exhausted() {
		return worst, harmless
	}
	// The order in which they were noted depends on that of Go's maps.
	slices.SortStableFunc(k.suspicions, func(a, b suspicion) int { return slices.Compare([]byte(a.name), []byte(b.name)) })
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
		return doubtful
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
		return s.message, fmt.Sprintf("did you mean %q?", s.name)
	}
	hint = "either this or %q at %s is misspelt"
	if c.isOddOne(k.name, s.name) {
		hint = "did you mean %q, which is read at %s?"
	}
	return fmt.Sprintf("nothing reads %q", k.name), fmt.Sprintf(hint, s.name, s.read.Start())
}
