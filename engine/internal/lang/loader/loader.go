// Package loader turns the WORKFLOW arguments of a command into programs, again and again as their files change.
package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/schema"
)

// A Loader is not safe for concurrent use.
type Loader struct {
	options  compile.Options
	sources  []*source.Source
	lastGood [][]*program.Program
}

// New checks that each argument names something. It reads no workflow yet.
func New(args []string, builtin fs.FS, options compile.Options) (*Loader, error) {
	l := &Loader{options: options, lastGood: make([][]*program.Program, len(args))}
	var problems []error
	for _, arg := range args {
		from, err := source.Open(arg, builtin)
		l.sources, problems = append(l.sources, from), append(problems, err)
	}
	return l, errors.Join(problems...)
}

// First is the load that decides whether to start at all. It also refuses a param that no workflow has.
func (l *Loader) First() ([]*program.Program, error) {
	programs, err := l.Load()
	if err != nil {
		return nil, err
	}
	return programs, compile.CheckParams(programs, l.options.Params)
}

// Load reads every source afresh. One that has a problem gives its last good programs, and adds to the error.
func (l *Loader) Load() ([]*program.Program, error) {
	var problems []error
	for i, from := range l.sources {
		programs, err := compile.Load(from, l.options)
		if err == nil {
			err = l.checkUnique(i, programs)
		}
		if err == nil {
			l.lastGood[i] = programs
		}
		problems = append(problems, err)
	}
	return slices.Concat(l.lastGood...), errors.Join(problems...)
}

func (l *Loader) checkUnique(index int, programs []*program.Program) error {
	for other, theirs := range l.lastGood {
		for _, p := range programs {
			if other != index && slices.ContainsFunc(theirs, func(q *program.Program) bool { return q.FullName() == p.FullName() }) {
				return fmt.Errorf("%s: workflow %s is also in %s", l.sources[index], p.FullName(), l.sources[other])
			}
		}
	}
	return nil
}

// Warnings returns what is allowed but likely a mistake, as text to print, or nothing.
func Warnings(programs []*program.Program) string {
	var text strings.Builder
	for _, p := range programs {
		for _, warning := range p.Warnings {
			text.WriteString(strings.TrimRight(warning.Snippet(), "\n") + "\n")
		}
	}
	return text.String()
}

// Lines gives each problem in an error from Load on one line.
func Lines(err error) []string {
	var lines []string
	parts := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // Only Load's own join is taken apart.
		parts = joined.Unwrap()
	}
	for _, part := range parts {
		diagnostics := schema.Diagnostics(part)
		for _, d := range diagnostics {
			lines = append(lines, d.Error())
		}
		if len(diagnostics) == 0 {
			lines = append(lines, part.Error())
		}
	}
	return lines
}

// ByFileOrName loads workflows whose files may not be at hand. An argument that is no file, and reads as NAME or
// NAMESPACE/NAME, gives a program that has only that name.
func ByFileOrName(args []string, builtin fs.FS, options compile.Options) ([]*program.Program, error) {
	var named []*program.Program
	var paths []string
	for _, arg := range args {
		namespace, name, qualified := strings.Cut(arg, "/")
		if !qualified {
			namespace, name = options.Namespace, arg
		}
		if _, err := os.Stat(arg); err != nil && len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) == 0 {
			named = append(named, &program.Program{Namespace: namespace, Name: name})
		} else {
			paths = append(paths, arg)
		}
	}
	files, err := New(paths, builtin, options)
	if err != nil {
		return nil, err
	}
	programs, err := files.First()
	return append(programs, named...), err
}
