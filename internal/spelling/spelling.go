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
	best, least := "", min((len(written)+1)/3, 3)+1
	if len(written) <= 2 {
		least = 1
	}
	for _, choice := range slices.Sorted(slices.Values(choices)) {
		candidate := []rune(strings.ToLower(choice))
		if max(len(written)-len(candidate), len(candidate)-len(written)) >= least {
			continue
		}
		// This distance counts a swap of neighbours as one mistake.
		if d := edlib.OSADamerauLevenshteinDistance(string(written), string(candidate)); d < least {
			best, least = choice, d
		}
	}
	return best
}
