package workflowstatus

import (
	"cmp"
	"slices"
	"strings"
)

const mostWarnings, longestWarning = 20, 500

// A Warning is one that an API server gave. Its text has secrets masked.
type Warning struct {
	Message string `json:"message"`
	// About names one of the objects that it was given for. It is empty for a kind in flowd's own cluster, which the
	// message names.
	About string `json:"about,omitempty"`
}

// Clipped drops the part that no status would show.
func (w Warning) Clipped() Warning {
	return Warning{strings.Clone(clip(w.Message, longestWarning)), strings.Clone(clip(w.About, longestWarning))}
}

// Distinct gives as many warnings as a status shows, each message once, and those about kinds first. It reorders all.
func Distinct(all []Warning) (distinct []Warning) {
	slices.SortFunc(all, func(a, b Warning) int {
		return cmp.Or(cmp.Compare(a.About, b.About), cmp.Compare(a.Message, b.Message))
	})
	for _, w := range all {
		if len(distinct) < mostWarnings && !slices.ContainsFunc(distinct, func(other Warning) bool { return other.Message == w.Message }) {
			distinct = append(distinct, w)
		}
	}
	return distinct
}
