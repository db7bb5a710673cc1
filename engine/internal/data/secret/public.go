package secret

import (
	"strings"

	"flowd.dev/flowd/internal/lazyregexp"
)

// public is text that is no secret even where it spells one. To mask the "bob" of bob-credentials would garble the name,
// and tell whoever knows the name what the secret is.
type public struct {
	names map[name]bool
	// concealed are the names, by kind, and the namespaces that were made from a secret.
	concealed map[name]bool
	// phrases show whatever lies inside them, and revealed texts also themselves.
	phrases, revealed map[string]bool
	// vouched are keys with their values.
	vouched map[[2]string]bool
}

// A name is that of an object.
type name struct{ kind, namespace, name string }

// AddName has an object's name and namespace shown as they are, unless they are concealed.
func (s *Set) AddName(kind, namespace, objectName string) {
	if s != nil {
		put(&s.names, name{kind, namespace, objectName})
	}
}

// ConcealName says that the name of an object of a kind may have been made from a secret. It is masked if it holds one
// that no other name accounts for.
func (s *Set) ConcealName(kind, text string) { s.conceal(name{kind: kind, name: text}, text) }

// ConcealNamespace is ConcealName for a namespace.
func (s *Set) ConcealNamespace(text string) { s.conceal(name{namespace: text}, text) }

func (s *Set) conceal(n name, text string) {
	if put(&s.concealed, n); !s.Exposes(text) {
		delete(s.concealed, n)
	}
}

func (p *public) showsName(n name) bool      { return !p.concealed[name{kind: n.kind, name: n.name}] }
func (p *public) showsNamespace(n name) bool { return !p.concealed[name{namespace: n.namespace}] }

// IsName reports whether text is a name or a namespace that is shown as it is.
func (s *Set) IsName(text string) bool {
	return s != nil && s.anyName(func(n name) bool {
		return n.name == text && s.showsName(n) || n.namespace == text && s.showsNamespace(n)
	})
}

// Exposes reports whether a scalar holds remembered text, other than as part of an object's name.
func (s *Set) Exposes(v any) (exposes bool) {
	if !s.In(v) {
		return false
	}
	eachText(v, func(text string) {
		for i := 0; i < len(text) && !exposes; i++ {
			end := s.matchEnd(text, i)
			exposes = end > i && !s.inName(stretch{text, i, end})
		}
	})
	return exposes
}

// AddPhrase has text that was made from no secret shown as it is, unless all of it is a secret.
func (s *Set) AddPhrase(text string) {
	if s.In(text) {
		put(&s.phrases, text)
	}
}

// Reveal stops the masking of the text of every scalar and parsed key in v. It is still In the set.
func (s *Set) Reveal(v any) {
	eachEntry(v, func(key string, item any) {
		if s.IsKey(key, item) {
			put(&s.revealed, key)
		}
	})
	eachText(v, func(text string) {
		if s.In(text) {
			put(&s.revealed, text)
		}
	})
}

// Vouch says that no secret went into an entry of a map, so it may be published though it spells one.
func (s *Set) Vouch(key, text string) {
	if s != nil {
		put(&s.vouched, [2]string{key, text})
	}
}

// IsVouched reports whether Vouch was given just this entry.
func (s *Set) IsVouched(key string, item any) bool {
	text, isText := item.(string)
	return s != nil && isText && s.vouched[[2]string{key, text}]
}

func put[K comparable](set *map[K]bool, key K) {
	if *set == nil {
		*set = map[K]bool{}
	}
	(*set)[key] = true
}

func putAll[K comparable](set *map[K]bool, others map[K]bool) {
	for key := range others {
		put(set, key)
	}
}

func (p *public) anyName(fits func(name) bool) bool {
	for n := range p.names {
		if fits(n) {
			return true
		}
	}
	return false
}

func (p *public) include(other *public) {
	putAll(&p.names, other.names)
	putAll(&p.concealed, other.concealed)
	putAll(&p.phrases, other.phrases)
	putAll(&p.revealed, other.revealed)
	putAll(&p.vouched, other.vouched)
}

// shows reports whether the secret at text[start:end] is part of public text.
func (p *public) shows(text string, start, end int) bool {
	found := stretch{text, start, end}
	for revealed := range p.revealed {
		if found.within(revealed, nil) {
			return true
		}
	}
	for phrase := range p.phrases {
		if len(phrase) > end-start && found.within(phrase, nil) {
			return true
		}
	}
	return p.inName(found)
}

func (p *public) inName(found stretch) bool {
	return p.anyName(func(n name) bool {
		return found.within(n.name, n.isName) && p.showsName(n) ||
			found.within(n.namespace, n.isNamespace) && p.showsNamespace(n)
	})
}

// A stretch is a part of a text.
type stretch struct {
	text       string
	start, end int
}

// within reports whether the stretch lies in an occurrence of outer, which fits too if that is given.
func (s stretch) within(outer string, fits func(inner, outer stretch) bool) bool {
	for from := max(0, s.end-len(outer)); from <= s.start; from++ {
		if strings.HasPrefix(s.text[from:], outer) && (fits == nil || fits(s, stretch{s.text, from, from + len(outer)})) {
			return true
		}
	}
	return false
}

// serverName matches what an API server writes before a name, as in `users.example.com "bob"`.
var serverName = lazyregexp.New(`([A-Za-z0-9]+)[a-z0-9.-]* \\?"$`)

// isName needs more than the text if the secret is all of the name: what stands before it must say that it is one.
func (n name) isName(secret, at stretch) bool {
	before := at.text[max(0, at.start-maxKindText):at.start]
	switch quoted := serverName.FindStringSubmatch(before); {
	case !isWholeWord(at.text, at.start, at.end):
		return false
	case secret != at:
		return true
	case quoted != nil && n.kind != "":
		// A plural may change the last letter of its kind.
		return strings.HasPrefix(strings.ToLower(quoted[1]), strings.ToLower(n.kind[:len(n.kind)-1]))
	}
	return n.namespace != "" && strings.HasSuffix(before, n.namespace+"/") ||
		strings.HasSuffix(before, n.kind+" ") || strings.HasSuffix(before, n.kind+"/")
}

// maxKindText is more than a kind and its group take.
const maxKindText = 320

func (n name) isNamespace(secret, at stretch) bool {
	before := strings.TrimRight(at.text[:at.start], `"\`)
	return isWholeWord(at.text, at.start, at.end) &&
		(secret != at || strings.HasPrefix(at.text[at.end:], "/"+n.name) || strings.HasSuffix(before, "namespace "))
}
