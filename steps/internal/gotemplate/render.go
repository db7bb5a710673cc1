// Package gotemplate renders Go templates so that the same input gives the same bytes, no missing value
// slips into the text, and no template takes more than its share of time or memory.
package gotemplate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"text/template"
	"unicode"
	"unicode/utf8"

	"flowd.dev/flowd/engine/step"
)

// The parser recurses for each block, and searches all the variables for each use of one.
const (
	maxSource    = 2 << 20
	maxActions   = 50_000
	maxVariables = 2000
)

func checkSize(source string, mostBytes int) error {
	switch {
	case len(source) > mostBytes:
		return fmt.Errorf("the template is larger than %d MiB", mostBytes>>20)
	case strings.Count(source, "{{") > maxActions:
		return fmt.Errorf("the template has more than %d actions", maxActions)
	case strings.Count(source, ":=") > maxVariables:
		return fmt.Errorf("the template declares more than %d variables", maxVariables)
	}
	return nil
}

func parseWith(functions template.FuncMap, name, source string) (*template.Template, error) {
	if err := checkSize(source, maxSource); err != nil {
		return nil, err
	}
	return template.New(name).Funcs(functions).Parse(source)
}

// Check reports a mistake in a template's syntax or in the name of a function.
func Check(name, source string) error {
	_, err := parseWith(functionsFor(source, nil), name, source)
	return err
}

// Render executes a template on a copy of data. Its work and its memory also count towards the run's.
func Render(ctx context.Context, run Run, name, source string, data map[string]any) (string, error) {
	return (&meter{ctx: ctx, run: run, steps: maxSteps, bytes: maxBytes}).render(name, source, data, nil)
}

// A follower is shown a text as it is written.
type follower interface {
	// admit is told of each string that an action is about to print.
	admit(action, text string) error
	advance(text []byte)
}

// render may be given no follower.
func (m *meter) render(name, source string, data map[string]any, at follower) (string, error) {
	if err := m.prepare(source, data); err != nil {
		return "", err
	}
	parsed, err := parseWith(functionsFor(source, m), name, source)
	if err != nil {
		return "", err
	}
	printable := func(written string, v any) (any, error) {
		if text, isText := v.(string); isText && at != nil {
			if err := at.admit(written, text); err != nil {
				return nil, err
			}
		}
		return m.printable(written, v)
	}
	// They come after parsing, so that a template cannot call them.
	parsed.Funcs(template.FuncMap{
		printFunction: printable, enterFunction: m.enter, comparedFunction: m.compared, rangedFunction: m.ranged, keyedFunction: m.keyed,
	})
	variables := strings.Count(source, ":=")
	for _, defined := range parsed.Templates() {
		instrument(defined.Root, variables)
	}
	out := &limitedText{meter: m, at: at}
	// Sprig's set and merge change their argument.
	if err := parsed.Execute(out, step.Copy(data)); err != nil {
		return "", cmp.Or(m.stopped, m.report(), m.ctx.Err(), errors.New(withoutInstruments.Replace(err.Error())))
	}
	m.run.ConcealSeams(out.text.String(), out.seams)
	return out.text.String(), m.report()
}

func (m *meter) printable(written string, v any) (any, error) {
	if v == nil {
		return nil, fmt.Errorf("%s has no value; give it a default", written)
	}
	if number, ok := v.(float64); ok {
		return step.ToJSON(number) // 21000000, not 2.1e+07
	}
	m.spend(callSteps / 2)
	m.afford(m.weigh(v))
	if keys := appendKeys(nil, v); keys != nil {
		m.run.Conceal(keys, v) // A map is printed with its keys.
	}
	return v, nil
}

func appendKeys(keys []any, v any) []any {
	switch v := v.(type) {
	case map[string]any:
		for key, item := range v {
			keys = appendKeys(append(keys, key), item)
		}
	case []any:
		for _, item := range v {
			keys = appendKeys(keys, item)
		}
	}
	return keys
}

type limitedText struct {
	meter *meter
	at    follower
	text  strings.Builder
	// seams are where one write runs into the next, with a word on either side.
	seams []int
}

func (l *limitedText) Write(p []byte) (int, error) {
	if l.text.Len()+len(p) > maxOutput {
		return 0, errOutput
	}
	bytes := len(p)
	if before := l.text.String(); before != "" && len(p) > 0 && (mayBeWord(before[len(before)-1]) || mayBeWord(p[0])) {
		l.seams, bytes = append(l.seams, len(before)), bytes+seamBytes
	}
	if l.meter.stopped = l.meter.run.Reserve(bufferCopies * bytes); l.meter.stopped != nil {
		return 0, l.meter.stopped
	}
	l.meter.unreported += float64(len(p))
	if l.at != nil {
		l.at.advance(p)
	}
	return l.text.Write(p)
}

// mayBeWord reports whether a byte may belong to a letter or a digit.
func mayBeWord(b byte) bool {
	return b >= utf8.RuneSelf || unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b))
}
