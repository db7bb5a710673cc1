package simpleschema

import (
	"fmt"
	"strings"
	"unicode"
)

// A word is a part of a field's text, and its place there in bytes.
type word struct {
	text     string
	from, to int
}

// A declaration is the text of a field, taken apart.
type declaration struct {
	// containers are "[]" or "map[string]", outermost first. They hold the type that name names.
	containers []word
	name       word
	markers    []marker
}

// A marker is key=value. The value has lost its quotes. Only a validation has a message.
type marker struct {
	key, value word
	message    string
}

// A mistake is in the text of a field.
type mistake struct {
	at            word
	message, hint string
}

func wrong(at word, hint, format string, args ...any) *mistake {
	return &mistake{at, fmt.Sprintf(format, args...), hint}
}

const (
	listPrefix, mapPrefix = "[]", "map[string]"
	messagePrefix         = ",message="
	messageHint           = `write validation="…",message="…" with no space`
)

// A scanner reads the text of a field from left to right.
type scanner struct {
	text string
	at   int
}

func (s *scanner) rest() string        { return s.text[s.at:] }
func (s *scanner) since(from int) word { return word{s.text[from:s.at], from, s.at} }

func (s *scanner) until(ends func(rune) bool) word {
	from := s.at
	if i := strings.IndexFunc(s.rest(), ends); i >= 0 {
		s.at += i
	} else {
		s.at = len(s.text)
	}
	return s.since(from)
}

func (s *scanner) skipSpace() { s.until(func(r rune) bool { return !unicode.IsSpace(r) }) }

func (s *scanner) take(prefix string) bool {
	found := strings.HasPrefix(s.rest(), prefix)
	if found {
		s.at += len(prefix)
	}
	return found
}

// parse reads TYPE, or TYPE | MARKER MARKER….
func parse(text string) (d declaration, _ *mistake) {
	s := &scanner{text: text}
	for s.skipSpace(); ; s.skipSpace() {
		from := s.at
		if !s.take(listPrefix) && !s.take(mapPrefix) {
			break
		}
		d.containers = append(d.containers, s.since(from))
	}
	d.name = s.until(func(r rune) bool { return r == '|' || unicode.IsSpace(r) })
	switch s.skipSpace(); {
	case d.name.text == "":
		return d, wrong(word{to: len(text)}, "write it as in string, []integer or map[string]boolean", "the type is missing")
	case strings.HasPrefix(d.name.text, "map["):
		return d, wrong(d.name, "write map[string]TYPE", "the keys of a map are strings")
	case s.rest() == "":
		return d, nil
	case !s.take("|"):
		return d, wrong(s.until(unicode.IsSpace), `put a "|" before the markers`, "the type ends before this")
	}
	for s.skipSpace(); s.rest() != ""; s.skipSpace() {
		m, err := s.marker()
		if err != nil {
			return d, err
		}
		d.markers = append(d.markers, m)
	}
	return d, nil
}

func (s *scanner) marker() (m marker, err *mistake) {
	if from := s.at; s.take("|") {
		return m, wrong(s.since(from), "separate markers by spaces", `a field has only one "|"`)
	}
	m.key = s.until(func(r rune) bool { return r == '=' || unicode.IsSpace(r) })
	switch s.skipSpace(); {
	case m.key.text == "":
		return m, wrong(word{from: s.at, to: s.at + 1}, "", "the marker's name is missing")
	case !s.take("="):
		return m, wrong(m.key, "write markers as in required=true, and quote a value that has spaces", "%q has no value", m.key.text)
	}
	m.value, err = s.value()
	if err == nil {
		err = s.slip(m)
	}
	if err == nil && m.key.text == "validation" && s.take(messagePrefix) {
		var message word
		message, err = s.value()
		m.message = message.text
	}
	if extra := s.until(unicode.IsSpace); err == nil && extra.text != "" {
		err = wrong(extra, `separate markers by spaces, and write \" for a quote in a value`, "the value of %s ends before this", m.key.text)
	}
	return m, err
}

// slip finds what was not meant as a part of the value that has just been read.
func (s *scanner) slip(m marker) *mistake {
	ahead := *s
	ahead.skipSpace()
	next, written := ahead.until(unicode.IsSpace).text, s.text[m.value.from:m.value.to]
	switch isRule := m.key.text == "validation"; {
	case isRule && next == ",":
		return wrong(ahead.since(ahead.at-1), messageHint, "no message follows this comma")
	case strings.HasPrefix(written, `"`):
	case written == "" && next != "" && !strings.Contains(next, "="):
		return wrong(ahead.since(m.key.from), "leave it out", "there is a space before the value of %s", m.key.text)
	case isRule && strings.Contains(written, messagePrefix):
		return wrong(m.value, messageHint, "a rule that has a message needs quotes")
	case m.key.text == "enum" && strings.HasPrefix(written, "["):
		return wrong(m.value, `write it as in enum="a,b"`, "an enum has no brackets")
	case len(written) > 1 && strings.HasSuffix(written, ",") && strings.Contains(next, "="):
		return wrong(s.since(s.at-1), "quote the value if the comma is a part of it", "markers are separated by spaces, not commas")
	}
	return nil
}

var unescape = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// value reads quoted text, or else up to a space that is outside any brackets and quotes.
func (s *scanner) value() (word, *mistake) {
	from := s.at
	if strings.HasPrefix(s.rest(), `"`) {
		if err := s.skipQuoted(); err != nil {
			return word{}, err
		}
		return word{unescape.Replace(s.text[from+1 : s.at-1]), from, s.at}, nil
	}
	for _, quote := range []string{"'", "‘", "“"} {
		if s.take(quote) {
			return word{}, wrong(s.since(from), "", `a value is quoted with ", not %s`, quote)
		}
	}
	for open := 0; ; {
		s.until(func(r rune) bool { return strings.ContainsRune(`"[]{}`, r) || open == 0 && unicode.IsSpace(r) })
		switch {
		case strings.HasPrefix(s.rest(), `"`):
			if err := s.skipQuoted(); err != nil {
				return word{}, err
			}
		case s.take("[") || s.take("{"):
			open++
		case s.take("]") || s.take("}"):
			if open--; open < 0 {
				return word{}, wrong(s.since(s.at-1), "quote the value", "this bracket closes nothing")
			}
		case open > 0:
			return word{}, wrong(s.since(from), "", "a bracket in this value is never closed")
		default:
			return s.since(from), nil
		}
	}
}

func (s *scanner) skipQuoted() *mistake {
	from := s.at
	for s.at++; s.at < len(s.text); s.at++ {
		switch s.text[s.at] {
		case '\\':
			s.at++
		case '"':
			s.at++
			return nil
		}
	}
	s.at = len(s.text)
	return wrong(s.since(from), `if the value holds " #", put the whole field in single quotes`, "this quote is never closed")
}
