// Package textdiff shows how two texts differ.
package textdiff

import (
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
)

// Unified returns a unified diff with three lines of context. It is empty if the texts are equal.
func Unified(fromName, from, toName, to string) string {
	diff := difflib.UnifiedDiff{FromFile: fromName, A: lines(from), ToFile: toName, B: lines(to), Context: 3}
	text, _ := difflib.GetUnifiedDiffString(diff) // Writing to a buffer cannot fail.
	return text
}

func lines(text string) []string {
	all := slices.Collect(strings.Lines(text))
	if text != "" && !strings.HasSuffix(text, "\n") {
		all[len(all)-1] += "\n\\ No newline at end of file\n"
	}
	return all
}
