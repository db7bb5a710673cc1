// Package spelling finds the name that was likely meant.
package spelling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hbollon/go-edlib"
)

// fewChoices is the longest list of names that a hint spells out.
const fewChoices = 8

// Suggest gives a hint for a word that is not among the choices: the nearest one, else all of them if they are few.
func Suggest(word string, choices []string) string {
	if nearest := Nearest(word, choices); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(choices)))
	switch begun := slices.IndexFunc(sorted, func(choice string) bool { return beginAlike(word, choice) }); {
	case len(sorted) > fewChoices && begun >= 0:
		return fmt.Sprintf("did you mean %q?", sorted[begun])
	case len(sorted) == 0 || len(sorted) > fewChoices:
		return ""
	case len(sorted) == 1:
		return "the only choice is " + sorted[0]
	}
	return "the choices are " + strings.Join(sorted, ", ")
}

// beginAlike reports whether one word is the start of the other, as apply is of apply-object.
func beginAlike(a, b string) bool {
	const enough = 4
	a, b = strings.ToLower(a), strings.ToLower(b)
	return min(len(a), len(b)) >= enough && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a))
}

// Nearest returns the choice of which word is likely a misspelling, or "".
func Nearest(word string, choices []string) string {
	written := []rune(strings.ToLower(word))
	if len(written) <= 2 {
		// So short a word is near many others, and says nothing unless just one of them is a choice.
		near := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(choices))), func(choice string) bool {
			found, _ := OneEdit(word, choice)
			return !found && choice != word
		})
		if i := slices.IndexFunc(near, func(choice string) bool { return strings.EqualFold(choice, word) }); i >= 0 || len(near) == 1 {
			return near[max(i, 0)]
		}
		return ""
	}
	best, least := "", min((len(written)+1)/3, 3)+1
	for _, choice := range slices.Sorted(slices.Values(choices)) {
		candidate := []rune(strings.ToLower(choice))
		if max(len(written)-len(candidate), len(candidate)-len(written)) > least {
			continue
		}
		d := distance(written, candidate)
		// Of two that are as near, the one with the same letters is likelier: objecst is objects, and not object.
		if d < least || d == least && best != "" && SameLetters(word, choice) {
			best, least = choice, d
		}
	}
	return best
}

// widestGap is the longest stretch of a word, from its first mistake to its last, that is compared.
const widestGap = 20

// distance counts the mistakes between two words, of which a swap of neighbours is one. The work is by the square of the
// length, so it is only done for the part that differs.
func distance(a, b []rune) int {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	if longer := max(len(a), len(b)); longer > widestGap {
		return longer
	}
	return edlib.OSADamerauLevenshteinDistance(string(a), string(b))
}

// SameLetters reports whether two words are made of the same letters, in any order and number.
func SameLetters(a, b string) bool {
	return strings.Trim(a, b) == "" && strings.Trim(b, a) == ""
}

// OneEdit reports whether two names differ only in case, or by one letter that is dropped, added, changed or swapped with
// the next. mayBeMeant is true if real names often differ so: by an ending as port and ports do, by a digit, or when short.
func OneEdit(a, b string) (found, mayBeMeant bool) {
	if len(a) > len(b) {
		a, b = b, a
	}
	if a == b || len(b)-len(a) > 1 {
		return false, false
	}
	if strings.EqualFold(a, b) {
		return true, false
	}
	word, shorter := a, len(a)
	for a != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	inflected := a == "" && (b == "s" && !strings.HasSuffix(word, "s") || b == "d" && strings.HasSuffix(word, "e"))
	for a != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	numbered := strings.Trim(a+b, "0123456789") == ""
	switch {
	case len(a) == 0:
		return shorter > 0, inflected || numbered || shorter <= 2
	case len(b) == 1:
		return shorter > 1, numbered || shorter <= 3
	}
	return len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0], numbered
}
