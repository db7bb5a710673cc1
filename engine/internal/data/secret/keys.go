package secret

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
)

// keys are those of the documents that were parsed from secrets. One may be a token, but most are words such as "host",
// which must not be masked wherever they occur. So a key becomes secret text only when it is taken out of its map.
type keys struct {
	// parsed tells a key from the same word in another map by the value beside it.
	parsed map[entry]bool
	// given are those that were in the input of some step, and atHand those in that of the latest.
	given  map[string]bool
	atHand []string
	// written is the text of that step.
	written []string
}

// An entry is a key and a sketch of its value.
type entry struct{ key, sketch string }

const (
	// nested is the sketch of a map or list that has entries or text of its own.
	nested = "nested"
	// longestSketch keeps a look-up cheap.
	longestSketch = 64
)

func entryOf(key string, item any) entry {
	switch item := item.(type) {
	case map[string]any:
		if len(item) > 0 {
			return entry{key, nested}
		}
	case []any:
		if len(item) > 0 && item[0] != nil && item[0] != true && item[0] != false {
			return entry{key, nested}
		}
	}
	text, _ := value.Text(item) // What is no scalar has none.
	return entry{key, "=" + text[:min(len(text), longestSketch)]}
}

// eachEntry visits the entries of every map in v.
func eachEntry(v any, visit func(key string, item any)) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			eachEntry(item, visit)
		}
	case map[string]any:
		for key, item := range v {
			visit(key, item)
			eachEntry(item, visit)
		}
	}
}

// AddDocument is Add for what was parsed from a secret, and so has its keys from there too.
func (s *Set) AddDocument(v any) {
	s.Add(v)
	eachEntry(v, s.AddKey)
}

// AddKey remembers one entry of such a document, without its value.
func (s *Set) AddKey(key string, item any) {
	if s != nil {
		put(&s.parsed, entryOf(key, item))
	}
}

// HasKeys reports whether IsKey can be true.
func (s *Set) HasKeys() bool { return s != nil && len(s.parsed) > 0 }

// IsKey reports whether the key of an entry may have been parsed from a secret.
func (s *Set) IsKey(key string, item any) bool { return s.HasKeys() && s.parsed[entryOf(key, item)] }

// ExposesKey is IsKey for an entry that would be published. If its value is nested, that must hold a secret too.
func (s *Set) ExposesKey(key string, item any) bool {
	return s.isLeafKey(key, item) || s.IsKey(key, item) && s.In(item)
}

// isLeafKey leaves out what only the key makes alike. Anything else of a nested value shows inside it.
func (s *Set) isLeafKey(key string, item any) bool {
	return s.IsKey(key, item) && entryOf(key, item).sketch != nested
}

// TakeKeys says that the keys of a map are now values.
func (s *Set) TakeKeys(fields map[string]any) {
	if !s.HasKeys() {
		return
	}
	for key, item := range fields {
		if s.IsKey(key, item) {
			s.remember(key)
		}
	}
}

// Derive remembers what a result has of its own, if its source holds a secret. What was only moved from the source, such
// as the name beside a password, is left alone.
func (s *Set) Derive(result, source any) {
	if !s.In(source) {
		return
	}
	moved := map[string]bool{}
	eachText(source, func(text string) { moved[text] = true })
	eachEntry(source, func(key string, item any) { moved[key] = moved[key] || !s.IsKey(key, item) })
	eachText(result, func(text string) {
		if !moved[text] {
			s.remember(text)
		}
	})
	eachEntry(result, func(key string, item any) {
		if !moved[key] {
			s.AddKey(key, item)
		}
	})
}

// GiveKeys says which keys are in the input of the step that is about to run, and what its author wrote there.
func (s *Set) GiveKeys(given, written []string) {
	s.atHand, s.written = given, written
	for _, key := range given {
		put(&s.given, key)
	}
}

// TakeQuotedKeys makes secret text of the keys that the step's error quotes. A word that its author wrote is no secret.
func (s *Set) TakeQuotedKeys(message string) {
	if s == nil || len(s.atHand) == 0 {
		return
	}
	var atHand Set
	for _, key := range s.atHand {
		atHand.remember(key)
	}
	atHand.updateIndex()
	quoted := map[string]bool{}
	for i := range len(message) {
		for n := range atHand.index.prefixesOf(message[i:]) {
			if n == pieceLength || isWholeWord(message, i, i+n) {
				quoted[message[i:i+n]] = true
			}
		}
	}
	for key := range quoted {
		if !slices.ContainsFunc(s.written, func(text string) bool { return hasWord(text, key) }) {
			s.remember(key)
		}
	}
}

func hasWord(text, word string) bool {
	for from := 0; ; from++ {
		at := strings.Index(text[from:], word)
		if from += at; at < 0 || isWholeWord(text, from, from+len(word)) {
			return at >= 0
		}
	}
}

// MaskKey is Mask for the key of an entry that is shown whole, as in a diff.
func (s *Set) MaskKey(key string, item any) string {
	if s != nil && s.given[key] && !s.revealed[key] && s.In(map[string]any{key: item}) {
		return Placeholder
	}
	return s.Mask(key)
}
