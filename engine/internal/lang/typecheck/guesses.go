package typecheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// Where a value may have any key, nothing can be proved. This file finds the keys that are one slip from a known one
// all the same, which get warnings.

// A guessLog is what checkGuesses goes by.
type guessLog struct {
	openReads map[schema.Span]*openRead
	// unplaced are the objects to apply whose kinds are not known, and texts the strings that may name kinds.
	unplaced  []*Type
	texts     map[string]bool
	anyObject *Type
}

func newGuessLog() guessLog {
	return guessLog{openReads: map[schema.Span]*openRead{}, texts: map[string]bool{}}
}

// A guess stands for a part of an object whose kind only a run can tell. That is likely one of the kinds that the
// workflow names somewhere, and which those are is known only at the end.
type guess struct {
	// of is the guess that this is a field of, or an item if the field is empty. It is nil for the object itself.
	of    *guess
	field string
	parts map[string]*Type
}

// other returns the type of an open map's value that is no known field, or of a list's item if the field is empty.
func (t *Type) other(field string) *Type {
	if t.guess == nil {
		return t.Item
	}
	if t.guess.parts[field] == nil {
		t.guess.parts[field] = &Type{Sort: anything.Sort, Open: true, guess: &guess{t.guess, field, map[string]*Type{}}}
	}
	return t.guess.parts[field]
}

// AnyObject returns the type of an object whose kind is not known.
func (c *Checker) AnyObject() *Type {
	if c.anyObject == nil {
		c.anyObject = objectOf(kinds.Schema{}, "an object")
		c.anyObject.guess = &guess{parts: map[string]*Type{}}
	}
	return c.anyObject
}

// NoteText notes a string that the workflow holds, which may name a kind.
func (c *Checker) NoteText(text string) {
	if text != "" && 'A' <= text[0] && text[0] <= 'Z' {
		c.texts[text] = true
	}
}

// An openRead is the reading of a field that no shape of a value is known to have, though some may.
type openRead struct {
	name string
	from []*Type
}

// noteOpenRead is told of each read that is possible. One use that knows the field clears the place.
func (c *Checker) noteOpenRead(from *Type, name string, at schema.Span) {
	switch read, noted := c.openReads[at]; {
	case from.declares(name):
		c.openReads[at] = nil
	case noted && read == nil:
	case !noted:
		c.openReads[at] = &openRead{name, []*Type{from}}
	case len(read.from) < maxLayers:
		read.from = append(read.from, from)
	}
}

// checkGuesses holds what is read from open maps, and what is put into objects of unknown kinds, against the keys that
// they likely have.
func (c *Checker) checkGuesses(warnings *schema.Problems) {
	var likely *Type
	if len(c.unplaced) > 0 || c.anyObject != nil && len(c.anyObject.guess.parts) > 0 {
		likely = c.likelyObject()
	}
	for _, object := range c.unplaced {
		c.Offer(object, Union(likely, nil))
	}
	for at, read := range c.openReads {
		if read == nil || c.exhausted() {
			continue
		}
		var shapes []*Type
		for _, from := range read.from {
			for _, layer := range from.layers() {
				shapes = append(shapes, layer, layer.guess.within(likely))
			}
		}
		from := Union(shapes...)
		c.spendOn(from)
		meant, _ := c.nearest(read.name, from.FieldNames())
		hint := ""
		if c.isStraySlip(read.name, meant) {
			hint = fmt.Sprintf("did you mean %q?", meant)
		} else if meant = c.strayedFrom(read.name); meant != "" {
			hint = c.strayHint(meant)
		}
		if hint != "" && !from.declares(read.name) {
			warnings.Add(at, "no field %q is known here", read.name).Hint = hint
		}
	}
	for _, k := range c.keys {
		if meant := c.strayedFrom(k.name); meant != "" {
			k.suspect(suspicion{name: meant, message: fmt.Sprintf("nothing else is called %q", k.name), hint: c.strayHint(meant)})
		}
	}
}

// pathEnd matches the last name of each path in an expression.
var pathEnd = lazyregexp.New(`([A-Za-z]\w*)(?:[^\w.("'\[]|$)`)

// CompareWithValue suspects a key that is nearly the name of what its value, an expression, reads. In a short name, a
// changed letter does not count.
func (c *Checker) CompareWithValue(name string, at schema.Span, source string) {
	if strings.Contains(source, name) && slices.Contains(strings.FieldsFunc(source, isNoLetter), name) {
		return
	}
	for _, match := range pathEnd.FindAllStringSubmatch(source, maxLayers) {
		read := match[1]
		isChanged := len(read) == len(name) && len(name) <= shortestStumble && !spelling.SameLetters(name, read)
		if compare(name, read) == slip && !isChanged && !strings.EqualFold(name, read) && !strings.ContainsFunc(name+read, isNoLetter) {
			c.key(name, at).suspect(suspicion{name: read, message: fmt.Sprintf("%q is nearly the name of its value", name)})
		}
	}
}

func isNoLetter(r rune) bool { return !unicode.IsLetter(r) }

// isStraySlip reports whether a name is a slip from another, and is met nowhere else. Outside schemas, names that
// differ in case are often both right, as hostname and hostName are.
func (c *Checker) isStraySlip(name, meant string) bool {
	return compare(name, meant) == slip && !c.isWord(name) && !strings.EqualFold(name, meant)
}

func (c *Checker) likelyObject() *Type {
	var objects []*Type
	for _, kind := range slices.Sorted(maps.Keys(c.texts)) {
		for _, apiVersion := range c.Kinds.APIVersionsOf(kind) {
			if object := c.knownObject(kinds.ID{APIVersion: apiVersion, Kind: kind}); object != nil {
				objects = append(objects, object)
			}
		}
	}
	return Union(append(objects, objectOf(kinds.Schema{}, "an object"))...)
}

// within returns the type of this part of an object. The guess may be nil.
func (g *guess) within(object *Type) *Type {
	switch {
	case g == nil:
		return nil
	case g.of == nil:
		return object
	case g.field == "":
		return g.of.within(object).items()
	}
	field, _ := g.of.within(object).Field(g.field)
	return field
}
