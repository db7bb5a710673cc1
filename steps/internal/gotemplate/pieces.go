package gotemplate

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/step"
)

// RenderPieces is Render for text that has a syntax. It tells the strings that actions print from what the author wrote.
func RenderPieces(ctx context.Context, run Run, name, source string, data map[string]any) ([]step.Piece, error) {
	c := &cutter{meter: &meter{ctx: ctx, run: run, steps: maxSteps, bytes: maxBytes}}
	if _, err := c.meter.render(name, source, data, c); err != nil {
		return nil, err
	}
	return c.ended(), nil
}

// A cutter gathers the pieces of a text.
type cutter struct {
	meter  *meter
	pieces []step.Piece
	// written is the text since the last value, and skip is how much of that value is still to come.
	written strings.Builder
	skip    int
}

var (
	// vouchesFor matches an action that prints a literal, or whose last function is verbatim.
	vouchesFor = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^{{("([^"\\]|\\.)*"|verbatim [^|]*|.*\| verbatim)}}$`)
	})
	ownValue = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^{{\$?\.(params|workflow)\.[\w.]+}}$`) })
)

func (c *cutter) admit(action, text string) error {
	if vouchesFor().MatchString(action) {
		return nil
	}
	c.meter.allocate(2 * entryBytes)
	value := []step.Piece{{Text: text, Source: action, Own: ownValue().MatchString(action)}}
	// What begins the text is taken as it is, so a printf that makes all of a URL has to be looked into.
	if len(c.pieces) == 0 && strings.TrimSpace(c.written.String()) == "" && c.meter.formatted != nil {
		if formatted := formatPieces(c.meter.formatted, "an argument of "+action); joined(formatted) == text {
			value = formatted
		}
	}
	c.pieces, c.skip = append(c.ended(), value...), len(text)
	return nil
}

func (c *cutter) advance(text []byte) {
	skipped := min(c.skip, len(text))
	c.skip -= skipped
	c.written.Write(text[skipped:])
}

// ended returns the pieces with what has been written since the last.
func (c *cutter) ended() []step.Piece {
	defer c.written.Reset()
	if c.written.Len() == 0 {
		return c.pieces
	}
	return append(c.pieces, step.Piece{Text: c.written.String()})
}

func joined(pieces []step.Piece) string {
	return strings.Join(lo.Map(pieces, func(p step.Piece, _ int) string { return p.Text }), "")
}

// gap stands for a string in formatted text.
const gap = "\x00"

// A gapped string prints as a gap, and adds its own text to a list.
type gapped struct {
	text   string
	values *[]string
}

func (g gapped) Format(out fmt.State, verb rune) {
	if verb == 'q' {
		_, _ = fmt.Fprintf(out, fmt.FormatString(out, verb), g.text) // It is in quotes of its own.
		return
	}
	*g.values = append(*g.values, fmt.Sprintf(fmt.FormatString(out, verb), g.text))
	_, _ = fmt.Fprint(out, gap)
}

// formatPieces repeats a call of printf, given its format and the list of its other arguments.
func formatPieces(call []any, source string) (pieces []step.Piece) {
	var values []string
	args := lo.Map(call[1].([]any), func(arg any, _ int) any {
		if text, isText := arg.(string); isText {
			return gapped{text, &values}
		}
		return arg
	})
	for i, written := range strings.SplitN(fmt.Sprintf(call[0].(string), args...), gap, len(values)+1) {
		if i > 0 {
			pieces = append(pieces, step.Piece{Text: values[i-1], Source: source})
		}
		pieces = append(pieces, step.Piece{Text: written})
	}
	return pieces
}
