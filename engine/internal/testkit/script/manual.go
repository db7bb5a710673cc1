package script

import (
	"iter"
	"strings"
)

// Commands gives each command's synopsis, and what it does in Markdown.
func Commands() iter.Seq2[string, string] {
	return func(yield func(synopsis, doc string) bool) {
		for _, c := range commands {
			if !yield(strings.TrimSpace(c.name+" "+c.usage), c.doc) {
				return
			}
		}
	}
}
