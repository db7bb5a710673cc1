package template

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/schema"
)

// A Place is a part of a workflow and the name that messages give it, such as with.object.metadata.name.
type Place struct {
	Span schema.Span
	Path string
}

// failure is an error at a place.
type failure struct {
	place Place
	cause error
	// others are the further nils of the same input.
	others []*failure
}

func (f *failure) Error() string { return f.own() + f.othersText() }

func (f *failure) own() string {
	if f.place.Span == (schema.Span{}) {
		return fmt.Sprintf("%s: %v", f.place.Path, f.cause)
	}
	return fmt.Sprintf("%s: %s: %v", f.place.Span.Start(), f.place.Path, f.cause)
}

func (f *failure) Unwrap() error { return f.cause }

// Errorf makes a Terminal error that reads `file:line:col: path: cause`. It keeps the reason of a wrapped error.
func (p Place) Errorf(format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	_, reason := outcome.Of(cause)
	return &outcome.Error{Kind: outcome.Terminal, Reason: reason, Err: &failure{place: p, cause: cause}}
}

// IsFailure reports whether an error is from [Place.Errorf], and so means that a value could not be computed.
func IsFailure(err error) bool {
	_, ok := errors.AsType[*failure](err)
	return ok && !outcome.IsPending(err)
}

// Headings are the parts of an error from [Place.Errorf] that only repeat the workflow's text: each position, and for
// an expression also its path and source. Other errors have none.
func Headings(err error) (headings []string) {
	if f, ok := errors.AsType[*failure](err); ok {
		for _, part := range append([]*failure{f}, f.shownOthers()...) {
			headings = append(headings, part.heading())
		}
	}
	return headings
}

func (f *failure) heading() string {
	cause := f.cause.Error()
	if source, _, closed := strings.Cut(cause, " "+closing); closed && strings.HasPrefix(source, opening) {
		return strings.TrimSuffix(f.own(), cause) + source
	}
	if f.place.Span == (schema.Span{}) {
		return ""
	}
	// The path of an input may hold a computed key.
	return f.place.Span.Start().String() + ": "
}

// Report adds an error from [Place.Errorf], met while loading, as a problem. It ignores nil.
func Report(problems *schema.Problems, err error) {
	if f, ok := errors.AsType[*failure](err); ok {
		problems.Add(f.place.Span, "%s", strings.TrimPrefix(f.place.Path+": "+f.cause.Error(), ": "))
	}
}

// Quote shows text from a run in a message. It neither cuts nor escapes the text, since a secret could then not be
// masked. Text that cannot be printed is left out.
func Quote(text string) string {
	if !printable(text) {
		return `"…"`
	}
	return `"` + text + `"`
}

// Child gives the path of a map's key.
func Child(path, key string) string {
	if key == "" || strings.ContainsAny(key, ". ") || !printable(key) {
		return path + "[" + Quote(key) + "]"
	}
	return path + "." + key
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// wrap adds the place to an error, which may be nil.
func (p Place) wrap(err error) error {
	if err == nil {
		return nil
	}
	return p.Errorf("%w", err)
}
