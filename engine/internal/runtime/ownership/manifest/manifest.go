// Package manifest works out what to apply over an object that others write to as well: which of a manifest's fields
// are left to them, and which of theirs have to go. It sends no request, and changes none of its arguments.
package manifest

import (
	"fmt"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
)

// A Manifest is an object as a step gave it.
type Manifest struct {
	// Content has nil in the place of each value.Null.
	Content map[string]any
	// removed are the fields that the author wrote null for. A nil in any other place came inside a computed value.
	removed, nils []site
	initial       []site
	placeholders  []site
	builtIn       bool
}

// New takes the paths of the fields that are only set when the object is made.
func New(content map[string]any, initial []object.Path) (Manifest, error) {
	kind := object.KindOf(content).GroupKind()
	m := Manifest{Content: content, builtIn: kinds.OfKubernetes(kind)}
	var way [16]object.Segment
	site(way[:0]).eachMap(content, func(at site, fields map[string]any) {
		for key, v := range fields {
			switch v {
			case nil:
				m.nils = append(m.nils, at.under(object.Field(key)))
			case value.Null:
				m.removed = append(m.removed, at.under(object.Field(key)))
			}
		}
	})
	for _, s := range m.removed {
		m.Content = s.put(m.Content, nil)
	}
	for _, path := range initial {
		sites, err := site{}.sitesOf(path, m.Content)
		if err != nil {
			return m, fmt.Errorf("initial %s: %w", path, err)
		}
		m.initial = append(m.initial, sites...)
	}
	m.placeholders = placeholdersIn(kind, m.Content)
	m.removed = slices.DeleteFunc(m.removed, func(s site) bool {
		if !s.within(m.initial) && !s.within(m.placeholders) {
			return false
		}
		m.nils = append(m.nils, s)
		return true
	})
	return m, nil
}

func (s site) within(others []site) bool {
	return slices.ContainsFunc(others, func(other site) bool { return len(other) <= len(s) && slices.Equal(other, s[:len(other)]) })
}

// Enforced is the content without its initial fields. While that stays the same, the object needs no update.
func (m Manifest) Enforced() map[string]any { return without(m.Content, m.initial) }

// Fresh is what to make the object from. In a custom resource nil may be a value, so there it stays.
func (m Manifest) Fresh() map[string]any {
	if m.builtIn {
		return m.WithoutNils()
	}
	return without(m.Content, m.removed)
}

func (m Manifest) WithoutNils() map[string]any { return without(without(m.Content, m.removed), m.nils) }

func without(content map[string]any, sites []site) map[string]any {
	for _, s := range sites {
		content = s.put(content, value.Omit)
	}
	return content
}

// FirstNull is the first field that the author wrote null for, or nil.
func (m Manifest) FirstNull() object.Path {
	if len(m.removed) == 0 {
		return nil
	}
	return object.Path(slices.MinFunc(m.removed, func(a, b site) int {
		return strings.Compare(object.Path(a).String(), object.Path(b).String())
	}))
}

// Live is an object as the server has it.
type Live struct {
	Content map[string]any
	// Held gives the fields that the workflow holds. It is called only if they matter.
	Held func() fieldset.Set
	// Replicas is the field that the kind's scale subresource shows, if it has one.
	Replicas object.Path
}

// Over is what to apply over an object. If that repeats some of its values, it is right only for this very version.
func (m Manifest) Over(live Live) (content map[string]any, repeats bool) {
	content = m.Fresh()
	at := func(s site) counterpart { return s.counterpart(m.Content, live.Content, live.Held()) }
	for _, s := range m.nils {
		// The server would take a nil for an order to wipe someone else's value.
		if c := at(s); !m.builtIn && c.value != nil && c.held == nil {
			content = s.put(content, value.Omit)
		}
	}
	for _, s := range m.placeholders {
		if c := at(s); c.held == nil && !c.inNewItem {
			content = s.put(content, value.Omit)
		}
	}
	left := m.initial
	// A count that nobody holds any more would fall back to its default.
	if s := site(live.Replicas); s != nil && s.in(m.Content) == nil && !s.within(m.removed) && at(s).held != nil {
		left = append(slices.Clip(left), s)
	}
	for _, s := range left {
		switch c := at(s); {
		case c.inNewItem:
		case c.value == nil, c.apart && c.held == nil && s[len(s)-1].Pick == object.ByKey:
			content, repeats = leaveOut(s, content, m.Content, live), repeats || !c.apart || c.held != nil
		default:
			// Leaving out a field that the workflow holds, or one in a list that is replaced whole, would remove it.
			content, repeats = s.put(content, c.held.Extract(c.value)), true
		}
	}
	return content, repeats
}

// leaveOut also takes out the maps that were there only for this field, unless the object has them.
func leaveOut(s site, content, given map[string]any, live Live) map[string]any {
	content = s.put(content, value.Omit)
	if around := s[:len(s)-1]; len(around) > 0 && around[len(around)-1].Pick == object.ByKey &&
		len(value.Map(around.in(content))) == 0 && around.counterpart(given, live.Content, nil).value == nil {
		return leaveOut(around, content, given, live)
	}
	return content
}

// Unwanted are the fields of an object that the author wrote null for.
func (m Manifest) Unwanted(live Live) Fields { return m.present(m.removed, live) }

func (m Manifest) present(sites []site, live Live) Fields {
	found := Fields{content: m.Content, live: live.Content}
	for _, s := range sites {
		if s.counterpart(m.Content, live.Content, live.Held()).value != nil {
			found.sites = append(found.sites, s)
		}
	}
	return found
}

// Fields are some fields of a live object.
type Fields struct {
	sites         []site
	content, live map[string]any
}

func (f Fields) Any() bool { return len(f.sites) > 0 }

// Paths names the fields as managedFields does, by the keys in a set. It leaves out those in a list that is replaced whole.
func (f Fields) Paths(anyones fieldset.Set) (paths []fieldset.Path) {
	for _, s := range f.sites {
		if members := s.counterpart(f.content, f.live, anyones).members; members != nil {
			paths = append(paths, members)
		}
	}
	return paths
}

// Nulled returns what is to be applied with nil for each of the fields.
func (f Fields) Nulled(content map[string]any) map[string]any {
	for _, s := range f.sites {
		content = s.put(content, nil)
	}
	return content
}

// And has the fields of both, which must be of one object.
func (f Fields) And(other Fields) Fields {
	f.sites = slices.Concat(f.sites, other.sites)
	return f
}
