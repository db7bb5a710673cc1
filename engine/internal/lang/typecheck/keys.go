package typecheck

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/schema"
)

// A keyLog is what has been seen of the author's keys.
type keyLog struct {
	keys map[schema.Span]*key
	// spelt holds the places where each name is defined or read.
	spelt map[string]map[schema.Span]bool
	// readBlindly holds the names that are read from values of unknown shape, and fieldWords those that schemas have.
	readBlindly, fieldWords map[string]bool
	// escaped and offered hold what has been followed already.
	escaped map[*Type]bool
	offered map[[2]*Type]bool
}

func newKeyLog() keyLog {
	return keyLog{
		keys: map[schema.Span]*key{}, spelt: map[string]map[schema.Span]bool{}, readBlindly: map[string]bool{},
		escaped: map[*Type]bool{}, offered: map[[2]*Type]bool{},
	}
}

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
	// message and hint replace the usual ones.
	message, hint string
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

func (c *Checker) mayBeOfUse(k *key) bool { return c.isUsed(k) || k.escapes }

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
