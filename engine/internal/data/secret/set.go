// Package secret remembers the secret text that a run has seen, and masks it in what leaves the engine.
package secret

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"flowd.dev/flowd/engine/internal/data/value"
)

// LastApplied is the annotation in which kubectl keeps a copy of an object, and so of a Secret's values.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Set is the secret text of one run. The zero value is empty, and a nil Set stays empty.
// It is not safe for concurrent use: even Mask and In change it.
type Set struct {
	// seen holds each text, and whether its base64 decoding has been remembered too.
	seen map[string]bool
	// pending is not yet in index. Most runs that read a Secret never search for it.
	pending []string
	index   trie
	public
	keys
}

// Len grows whenever the set does.
func (s *Set) Len() int {
	if s == nil {
		return 0
	}
	return len(s.seen) + len(s.parsed)
}

func (s *Set) Empty() bool { return s.Len() == 0 }

// IsKind reports whether objects of a kind are Secrets.
func IsKind(apiVersion, kind string) bool { return apiVersion == "v1" && kind == "Secret" }

// AddObject remembers the name of an object and, if it is a Secret, its values.
func (s *Set) AddObject(obj map[string]any) {
	kind := value.String(obj, "kind")
	if s == nil || kind == "" {
		return
	}
	s.AddName(kind, value.String(obj, "metadata", "namespace"), value.String(obj, "metadata", "name"))
	if !IsKind(value.String(obj, "apiVersion"), kind) {
		return
	}
	for _, item := range value.Map(obj, "data") {
		s.Add(item)
		encoded, _ := item.(string)
		if encoded == "" || s.seen[encoded] {
			continue
		}
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			s.remember(string(decoded))
		}
		s.seen[encoded] = true
	}
	s.Add(obj["stringData"])
	s.remember(value.String(obj, "metadata", "annotations", LastApplied))
}

// Add remembers the text of every scalar in v. Booleans and map keys are left out, since masking such common words
// would make messages unreadable. See AddDocument.
func (s *Set) Add(v any) {
	if s != nil {
		eachText(v, s.remember)
	}
}

func eachText(v any, visit func(string)) {
	switch v := v.(type) {
	case nil, bool:
	case []any:
		for _, item := range v {
			eachText(item, visit)
		}
	case map[string]any:
		for _, item := range v {
			eachText(item, visit)
		}
	default:
		if text, err := value.Text(v); err == nil {
			visit(text)
		}
	}
}

// In reports whether any scalar or map key in v holds remembered text, or a key was parsed from some.
func (s *Set) In(v any) bool {
	if s.Empty() {
		return false
	}
	switch v := v.(type) {
	case nil, bool:
	case []any:
		return slices.ContainsFunc(v, s.In)
	case map[string]any:
		for key, item := range v {
			if s.holds(key) || s.In(item) || s.isLeafKey(key, item) {
				return true
			}
		}
	default:
		text, err := value.Text(v)
		return err == nil && s.holds(text)
	}
	return false
}

func (s *Set) remember(text string) {
	if _, known := s.seen[text]; known || text == "" {
		return
	}
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	s.seen[text] = false
	s.pending = append(s.pending, text)
}

// updateIndex makes the pending texts searchable: whole, trimmed and line by line.
func (s *Set) updateIndex() {
	for _, text := range s.pending {
		trimmed := strings.TrimSpace(text)
		if trimmed == "" {
			continue
		}
		s.indexForms(text)
		if trimmed != text {
			s.indexForms(trimmed)
		}
		if !strings.Contains(trimmed, "\n") {
			continue
		}
		for line := range strings.Lines(trimmed) {
			// A line of punctuation, such as a closing brace, gives nothing away.
			if strings.ContainsFunc(line, isWordRune) {
				s.indexForms(strings.TrimSpace(line))
			}
		}
	}
	s.pending = nil
}

// indexForms indexes text as it is, and as Go, JSON and URLs quote it.
func (s *Set) indexForms(text string) {
	s.index.add(text)
	if len(text) > maxShort {
		// The API server turns stringData into this.
		s.index.add(base64.StdEncoding.EncodeToString([]byte(text)))
	}
	query := url.QueryEscape(text)
	if query == text {
		return // Nothing in it is special anywhere.
	}
	s.index.add(query)
	s.index.add(strings.ReplaceAll(query, "+", "%20"))
	s.index.add(url.PathEscape(text))
	s.index.add((&url.URL{Path: text}).EscapedPath())
	s.index.add(url.User(text).String())
	s.index.add(strings.ReplaceAll(text, "'", "''"))
	s.index.add(inner(strconv.QuoteToASCII(text)))

	escapedHTML, _ := json.Marshal(text) // A string always encodes.
	plainJSON, _ := value.ToJSON(text)
	for _, quoted := range []string{strconv.Quote(text), string(escapedHTML), plainJSON} {
		if form := inner(quoted); form != text {
			s.index.add(form)
			// A server that refuses a patch quotes the JSON that it was sent.
			s.index.add(inner(strconv.Quote(form)))
		}
	}
}

func inner(quoted string) string {
	return quoted[1 : len(quoted)-1]
}

// Include remembers all that another set does.
func (s *Set) Include(other *Set) {
	for text := range other.seen {
		s.remember(text)
	}
	s.include(&other.public)
	putAll(&s.parsed, other.parsed)
	putAll(&s.given, other.given)
}

// Placeholder stands for secret text.
const Placeholder = "[secret]"

// maxShort is the length up to which a secret counts only as a whole word.
const maxShort = 3

// Mask replaces each stretch of remembered text with Placeholder, except inside public text. Masking twice changes nothing more.
func (s *Set) Mask(text string) string { return s.mask(text, false) }

// MaskCut is Mask for a text that was cut short, and so may end in the middle of a secret.
func (s *Set) MaskCut(text string) string { return s.mask(text, true) }

func (s *Set) mask(text string, cut bool) string {
	if s.Empty() {
		return text
	}
	s.updateIndex()
	var out strings.Builder
	hiddenTo, placeholderTo := -1, 0
	for i := range len(text) {
		if strings.HasPrefix(text[i:], Placeholder) {
			placeholderTo = i + len(Placeholder)
		}
		end := s.matchEnd(text, i)
		if cut && len(text)-i > maxShort && s.index.hasPrefix(text[i:]) {
			end = len(text)
		}
		if end > max(i, placeholderTo) && !s.shows(text, i, end) {
			if i > hiddenTo {
				out.WriteString(Placeholder)
			}
			hiddenTo = max(hiddenTo, end)
		}
		if i >= hiddenTo {
			out.WriteByte(text[i])
		}
	}
	return out.String()
}

// Join returns left + right. A very short secret is masked only as a whole word, so if the join makes one part of a
// longer word, that word is remembered as a secret.
func (s *Set) Join(left, right string) string {
	joined := left + right
	if s.Empty() {
		return joined
	}
	s.updateIndex()
	seam := len(left)
	for i := max(0, seam-maxShort); i < seam; i++ {
		if s.matchEnd(left, i) == seam && s.matchEnd(joined, i) < seam {
			s.remember(joined[i : len(joined)-len(strings.TrimLeftFunc(right, isWordRune))])
		}
	}
	if n := s.matchEnd(right, 0); n > 0 && s.matchEnd(joined, seam) < seam+n {
		s.remember(joined[len(strings.TrimRightFunc(left, isWordRune)) : seam+n])
	}
	return joined
}

// AddSeams does what Join does, for a finished text whose pieces meet at these rising offsets.
func (s *Set) AddSeams(text string, seams []int) {
	if s.Empty() || len(seams) == 0 {
		return
	}
	s.updateIndex()
	from, covered := 0, 0
	for _, to := range append(slices.Clip(seams), len(text)) {
		if to <= from || to > len(text) {
			continue
		}
		piece := text[from:to]
		// Only a secret at either end of a piece has new neighbours.
		for i := 0; i < len(piece); i = max(i+1, len(piece)-maxShort) {
			start, end := from+i, from+s.matchEnd(piece, i)
			if end > max(start, covered) && s.matchEnd(text, start) < end {
				// The word begins no earlier than the last one ended, so that no text is searched twice.
				start = min(start, covered+len(strings.TrimRightFunc(text[covered:max(start, covered)], isWordRune)))
				covered = len(text) - len(strings.TrimLeftFunc(text[end:], isWordRune))
				s.remember(text[start:covered])
			}
		}
		from = to
	}
}

func (s *Set) holds(text string) bool {
	s.updateIndex()
	for i := range len(text) {
		if s.matchEnd(text, i) > i {
			return true
		}
	}
	return false
}

// matchEnd returns where the longest secret that begins at start ends, or start if there is none.
func (s *Set) matchEnd(text string, start int) int {
	end := start
	for n := range s.index.prefixesOf(text[start:]) {
		if n > maxShort || isWholeWord(text, start, start+n) {
			end = start + n
		}
	}
	return end
}

func isWholeWord(text string, start, end int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	after, _ := utf8.DecodeRuneInString(text[end:])
	return !isWordRune(before) && !isWordRune(after)
}

func isWordRune(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r)
}
