package secret

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Placeholder stands for secret text.
const Placeholder = "[secret]"

// maxShort is the length up to which a secret counts only as a whole word.
const maxShort = 3

// Mask replaces each stretch of remembered text with Placeholder. Masking twice changes nothing more.
func (s *Set) Mask(text string) string {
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
		if end := s.matchEnd(text, i); end > max(i, placeholderTo) {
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
