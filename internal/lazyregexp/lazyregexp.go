// Package lazyregexp compiles a regular expression when it is first used. Compiling all of flowd's would take a tenth
// of the time of a short command, which uses few of them.
package lazyregexp

import (
	"regexp"
	"sync"
	"testing"
)

// A Regexp has those methods of a [regexp.Regexp] that flowd uses.
type Regexp struct{ compiled func() *regexp.Regexp }

// New is regexp.MustCompile. Under go test it compiles at once, so that no mistake waits for a rare path.
func New(pattern string) *Regexp {
	r := &Regexp{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
	if testing.Testing() {
		r.compiled()
	}
	return r
}

func (r *Regexp) MatchString(text string) bool { return r.compiled().MatchString(text) }

func (r *Regexp) Match(text []byte) bool { return r.compiled().Match(text) }

func (r *Regexp) FindString(text string) string { return r.compiled().FindString(text) }

func (r *Regexp) FindStringIndex(text string) []int { return r.compiled().FindStringIndex(text) }

func (r *Regexp) FindStringSubmatch(text string) []string {
	return r.compiled().FindStringSubmatch(text)
}

func (r *Regexp) FindStringSubmatchIndex(text string) []int {
	return r.compiled().FindStringSubmatchIndex(text)
}

func (r *Regexp) FindAllString(text string, n int) []string {
	return r.compiled().FindAllString(text, n)
}

func (r *Regexp) FindAllStringIndex(text string, n int) [][]int {
	return r.compiled().FindAllStringIndex(text, n)
}

func (r *Regexp) FindAllStringSubmatch(text string, n int) [][]string {
	return r.compiled().FindAllStringSubmatch(text, n)
}

func (r *Regexp) FindAllStringSubmatchIndex(text string, n int) [][]int {
	return r.compiled().FindAllStringSubmatchIndex(text, n)
}

func (r *Regexp) ReplaceAllString(text, with string) string {
	return r.compiled().ReplaceAllString(text, with)
}

func (r *Regexp) ReplaceAllLiteralString(text, with string) string {
	return r.compiled().ReplaceAllLiteralString(text, with)
}

func (r *Regexp) ReplaceAllStringFunc(text string, with func(string) string) string {
	return r.compiled().ReplaceAllStringFunc(text, with)
}

func (r *Regexp) Split(text string, n int) []string { return r.compiled().Split(text, n) }

func (r *Regexp) FindSubmatch(text []byte) [][]byte { return r.compiled().FindSubmatch(text) }

func (r *Regexp) String() string { return r.compiled().String() }

func (r *Regexp) ExpandString(into []byte, template, text string, match []int) []byte {
	return r.compiled().ExpandString(into, template, text, match)
}
