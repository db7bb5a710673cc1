package gotemplate

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// RenderDocument is Render for text that will be read as YAML or JSON. It refuses a value that would break out of its
// place, since whoever wrote that value could then add fields to the document. It also returns the strings that it
// printed which may be documents themselves.
func RenderDocument(
	ctx context.Context, run Run, name, source string, data map[string]any,
) (text string, embedded []string, err error) {
	m, at := &meter{ctx: ctx, run: run, steps: maxSteps, bytes: maxBytes}, &cursor{}
	text, err = m.render(name, source, data, at)
	return text, at.embedded, err
}

// A cursor follows the line of a document that is being written.
type cursor struct {
	// last is the line's last byte that is no space, or 0. quote is the one that is open, or 0.
	last, quote    byte
	begun, escaped bool
	embedded       []string
}

func (c *cursor) advance(text []byte) {
	for _, b := range text {
		switch {
		case b == '\n':
			*c = cursor{embedded: c.embedded}
			continue
		case c.escaped:
			c.escaped = false
		case c.quote == '"' && b == '\\':
			c.escaped = true
		case b == c.quote:
			c.quote = 0
		// A quote opens only at the start of a scalar, or as the second of the two that stand for one.
		case c.quote == 0 && (b == '"' || b == '\'') && strings.IndexByte("\x00:-,[{'", c.last) >= 0:
			c.quote = b
		}
		if c.begun = true; b != ' ' {
			c.last = b
		}
	}
}

// laysOutLines matches an action in which the author has seen to line breaks.
var laysOutLines = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(n?indent|toYaml|\w+PrettyJson|println)\b|\\n`) })

var (
	// encodes matches an action that writes a value out, so that reading it back finds nothing new.
	encodes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(toYaml|(to|mustTo)\w*Json|quote)\b`) })
	// structured matches text that may be a map or a list.
	structured = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*([\[{]|-\s)|:\s`) })
)

// admit checks the text that an action is about to print.
func (c *cursor) admit(action, text string) error {
	if c.quote == 0 && structured().MatchString(text) && !encodes().MatchString(action) {
		c.embedded = append(c.embedded, text)
	}
	var what string
	switch {
	case vouchesFor().MatchString(action):
		return nil
	case c.quote == '"' && strings.ContainsAny(text, `"\`) && !json.Valid([]byte(`"`+text+`"`)),
		c.quote == '\'' && strings.Contains(strings.ReplaceAll(text, "''", ""), "'"):
		what = "a quote or a backslash"
	case c.begun && strings.ContainsAny(strings.TrimSuffix(text, "\n"), "\n\r\u0085\u2028\u2029") && !laysOutLines().MatchString(action):
		what = "a line break"
	default:
		return nil
	}
	return fmt.Errorf("%s holds %s, which would change the document around it; print it with toJson and no quotes, or with indent", action, what)
}
