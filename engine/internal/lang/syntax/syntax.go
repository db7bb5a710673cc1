// Package syntax puts values into text that has a syntax, such as a URL, so that a value stays one value whatever it
// holds. A step names the syntax of an input in a tag.
package syntax

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/influence"
)

// A Piece is a stretch of the text: what the author wrote, or a value.
type Piece struct {
	Text string
	// Source is the expression that gave a value. It is empty for what the author wrote or vouched for.
	Source string
	// Traits say what may have been done to the value.
	Traits influence.Traits
	// Own means that a value comes only from the workflow's text and params, so that no outsider chooses it.
	Own bool
}

// WithText gives the same piece with other text.
func (p Piece) WithText(text string) Piece {
	p.Text = text
	return p
}

func (p Piece) isValue() bool { return p.Source != "" }

// A Syntax gives the text that stands for each piece. It leaves text alone that is plainly not of its kind.
// Its errors quote no value, since that may be secret.
type Syntax func(pieces []Piece) ([]string, error)

var syntaxes = map[string]Syntax{"url": URL, "body": Body, "pointer": Pointer, "selector": Selector}

// Named returns the syntax that a tag names, or nil.
func Named(name string) Syntax { return syntaxes[name] }

// Names lists what Named knows.
func Names() []string { return slices.Sorted(maps.Keys(syntaxes)) }

// Passes is about how often a syntax may read the text. Most do so once for each value, but none does for a document.
func Passes(pieces []Piece) int {
	const overADocument = 4
	if len(pieces) > overADocument && documentStart.MatchString(pieces[0].Text) {
		return overADocument
	}
	return len(pieces)
}

const orVerbatim = "; to let it through as it is, write verbatim(…)"

// Texts returns the pieces as they are.
func Texts(pieces []Piece) []string {
	return lo.Map(pieces, func(p Piece, _ int) string { return p.Text })
}

// skeleton is what the author wrote, with a stand-in for each value.
func skeleton(pieces []Piece, standIn string) string {
	var out strings.Builder
	for _, p := range pieces {
		out.WriteString(lo.Ternary(p.isValue(), standIn, p.Text))
	}
	return out.String()
}

// eachValue replaces each value by what place makes of it. That is given the result so far, and the value's index.
func eachValue(pieces []Piece, place func(before string, i int) (string, error)) (texts []string, err error) {
	texts = Texts(pieces)
	var before strings.Builder
	for i, p := range pieces {
		if p.isValue() {
			if texts[i], err = place(before.String(), i); err != nil {
				return nil, err
			}
		}
		before.WriteString(texts[i])
	}
	return texts, nil
}
