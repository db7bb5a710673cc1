package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"
	"github.com/samber/lo"
	"golang.org/x/text/width"
)

// String gives file:line:col.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// A Diagnostic is one problem in a file. End is just past the last character at fault.
type Diagnostic struct {
	Start   Position `json:"start"`
	End     Position `json:"end"`
	Message string   `json:"message"`
	// Hint says how to mend it, and may be empty.
	Hint string `json:"hint,omitempty"`

	line []rune
}

func (s Span) diagnostic(format string, args ...any) *Diagnostic {
	s = s.onDisk()
	start, end := s.file.lineAround(s.start)
	return &Diagnostic{
		Start: s.Start(), End: s.file.position(max(s.start, s.end)),
		Message: strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", `\n`),
		line:    s.file.runes[start:end],
	}
}

// Error gives the diagnostic on one line, hint included.
func (d *Diagnostic) Error() string {
	if d.Hint == "" {
		return fmt.Sprintf("%s: %s", d.Start, d.Message)
	}
	return fmt.Sprintf("%s: %s; %s", d.Start, d.Message, d.Hint)
}

// shownColumns is how much of a long line, such as one of compact JSON, is shown on each side of the fault.
const shownColumns = 100

// Snippet gives `file:line:col: message`, then the line with the fault underlined and the hint.
func (d *Diagnostic) Snippet() string {
	from := min(max(d.Start.Column-1, 0), len(d.line))
	to := len(d.line)
	if d.End.Line == d.Start.Line {
		to = min(max(d.End.Column-1, from), to)
	}
	first, last := max(from-shownColumns, 0), min(from+shownColumns, len(d.line))
	number := fmt.Sprintf("%4d", d.Start.Line)
	carets := cmp.Or(cover(d.line[from:min(to, last)], "^"), "^")
	return strings.TrimRight(fmt.Sprintf("%s: %s\n%s | %s\n%*s | %s%s %s",
		d.Start, d.Message,
		number, strings.ReplaceAll(string(d.line[first:last]), "\t", " "),
		len(number), "", cover(d.line[first:from], " "), carets, d.Hint), " ")
}

// cover repeats a mark until it is as wide on a terminal as the text.
func cover(text []rune, mark string) string {
	cells := len(text)
	for _, r := range text {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			cells++
		}
	}
	return strings.Repeat(mark, cells)
}

// Problems collects diagnostics, so that work can go on after a mistake. The zero value is empty.
type Problems struct{ found []*Diagnostic }

// Recorded is a diagnostic that has been added. Its Hint may still be set, but it is no error to pass on.
type Recorded Diagnostic

// Add records a problem.
func (p *Problems) Add(at Span, format string, args ...any) *Recorded {
	return record(&p.found, at.diagnostic(format, args...))
}

func record(list *[]*Diagnostic, d *Diagnostic) *Recorded {
	*list = append(*list, d)
	return (*Recorded)(d)
}

// Include records the problems of other too.
func (p *Problems) Include(other *Problems) { p.found = append(p.found, other.found...) }

// Len grows with each Add.
func (p *Problems) Len() int { return len(p.found) }

// Sorted returns the problems by position. One that was found twice, as through an alias, is listed once.
func (p *Problems) Sorted() []*Diagnostic {
	order := func(a, b *Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Start.File, b.Start.File), cmp.Compare(a.Start.Line, b.Start.Line),
			cmp.Compare(a.Start.Column, b.Start.Column), cmp.Compare(a.Message, b.Message))
	}
	sorted := slices.SortedStableFunc(slices.Values(p.found), order)
	return slices.CompactFunc(sorted, func(a, b *Diagnostic) bool { return order(a, b) == 0 })
}

// Err is nil if there are no problems. Otherwise its text is their snippets, and [Diagnostics] lists them.
func (p *Problems) Err() error {
	all := &multierror.Error{ErrorFormat: func(errs []error) string {
		snippets := lo.Map(diagnosticsAmong(errs), func(d *Diagnostic, _ int) string { return d.Snippet() })
		return strings.Join(snippets, "\n")
	}}
	for _, d := range p.Sorted() {
		all.Errors = append(all.Errors, d)
	}
	return all.ErrorOrNil()
}

// Diagnostics returns those in an error from [Problems.Err], wrapped or not. Any other error has none.
func Diagnostics(err error) []*Diagnostic {
	all, _ := errors.AsType[*multierror.Error](err)
	return diagnosticsAmong(all.WrappedErrors())
}

func diagnosticsAmong(errs []error) (found []*Diagnostic) {
	for _, err := range errs {
		if d, ok := errors.AsType[*Diagnostic](err); ok {
			found = append(found, d)
		}
	}
	return found
}
