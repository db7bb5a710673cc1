// Package validate checks workflows with no cluster, and words the result for people and for programs.
package validate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/schema"
)

// A Request says what to check.
type Request struct {
	// Workflows are files, folders and builtin:NAME, which is a folder of Builtin.
	Workflows []string
	Builtin   fs.FS
	Options   compile.Options
	// CRDs are files and folders that hold CustomResourceDefinitions.
	CRDs []string
}

// Run finds every problem, whichever of the arguments are unreadable.
func Run(request Request) *Report {
	report := &Report{Workflows: []string{}, Findings: []Finding{}, Unchecked: []string{}}
	var crds []map[string]any
	for _, path := range request.CRDs {
		read, err := objectfile.ReadCRDs([]string{path})
		if mistakes, ok := errors.AsType[objectfile.Mistakes](err); ok {
			report.add(Error, mistakes)
		} else if err != nil {
			report.addError(path, err)
		}
		crds = append(crds, read...)
	}
	var programs []*program.Program
	allRead := true
	for _, arg := range request.Workflows {
		found, err := check(arg, request, crds)
		if err != nil {
			report.addError(arg, err)
		}
		report.add(Error, found.Problems)
		report.add(Warning, found.Warnings)
		report.Unchecked = append(report.Unchecked, found.Unchecked...)
		programs, allRead = append(programs, found.Programs...), allRead && len(found.Programs) > 0
	}
	for _, p := range programs {
		if p.Name != "" {
			report.Workflows = append(report.Workflows, p.Name)
		}
	}
	// A param may be that of a workflow which could not be read.
	if err := compile.CheckParams(programs, request.Options.Params); err != nil && allRead {
		for line := range strings.Lines(err.Error()) {
			report.Findings = append(report.Findings, Finding{Severity: Error, Message: strings.TrimSpace(line)})
		}
	}
	report.sort()
	return report
}

func check(arg string, request Request, crds []map[string]any) (compile.Findings, error) {
	from, err := source.Open(arg, request.Builtin)
	if err != nil {
		return compile.Findings{}, err
	}
	return compile.Check(from, request.Options, crds)
}

func (r *Report) add(severity Severity, diagnostics []*schema.Diagnostic) {
	for _, d := range diagnostics {
		r.Findings = append(r.Findings, Finding{
			Severity: severity, File: d.Start.File, Line: d.Start.Line, Column: d.Start.Column,
			EndLine: d.End.Line, EndColumn: d.End.Column, Message: d.Message, Hint: d.Hint, diagnostic: d,
		})
	}
}

// addError adds what keeps a file from being read.
func (r *Report) addError(file string, err error) {
	if diagnostics := schema.Diagnostics(err); len(diagnostics) > 0 {
		r.add(Error, diagnostics)
		return
	}
	if located, ok := errors.AsType[*fs.PathError](err); ok {
		file, err = located.Path, located.Err
	}
	message := strings.TrimLeft(strings.TrimPrefix(err.Error(), file), ": ")
	r.Findings = append(r.Findings, Finding{Severity: Error, File: file, Message: message})
}

// sort orders the findings by position, and lists each once however many workflows share its file.
func (r *Report) sort() {
	order := func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column),
			cmp.Compare(a.Message, b.Message))
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return cmp.Or(order(a, b), cmp.Compare(a.Severity, b.Severity)) })
	r.Findings = slices.CompactFunc(r.Findings, func(a, b Finding) bool { return order(a, b) == 0 })
	slices.Sort(r.Unchecked)
	r.Unchecked = slices.Compact(r.Unchecked)
	r.Valid = r.Count(Error) == 0
}

// A Report is the result of a check. Its JSON form is a promise: fields may be added, but none changed.
type Report struct {
	// Valid means that no finding is an error.
	Valid bool `json:"valid"`
	// Workflows are the names of those that were read.
	Workflows []string  `json:"workflows"`
	Findings  []Finding `json:"findings"`
	// Unchecked are the kinds that have no schema, each as "apiVersion kind".
	Unchecked []string `json:"uncheckedKinds"`
}

// A Severity says whether a finding is sure to be a mistake.
type Severity string

// An Error is sure to be a mistake. A Warning is about something that is allowed, and may be meant.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// A Finding is one mistake. If it has no place in a file, its numbers are 0.
type Finding struct {
	Severity  Severity `json:"severity"`
	File      string   `json:"file"`
	Line      int      `json:"line"`
	Column    int      `json:"column"`
	EndLine   int      `json:"endLine"`
	EndColumn int      `json:"endColumn"`
	Message   string   `json:"message"`
	Hint      string   `json:"hint"`

	diagnostic *schema.Diagnostic
}

// String gives `file:line:col: message`, then the line with a caret and the hint.
func (f Finding) String() string {
	if f.diagnostic == nil {
		return strings.TrimPrefix(f.File+": "+f.Message, ": ")
	}
	shown := *f.diagnostic
	if f.Severity == Warning {
		shown.Message = "warning: " + shown.Message
	}
	return shown.Snippet()
}

// Count returns how many findings are of a severity.
func (r *Report) Count(severity Severity) int {
	return lo.CountBy(r.Findings, func(f Finding) bool { return f.Severity == severity })
}

// Summary says in a few words how the check went.
func (r *Report) Summary() string {
	summary := counted(r.Count(Error), "error")
	if r.Valid && len(r.Workflows) == 1 {
		summary = r.Workflows[0] + " is valid"
	} else if r.Valid {
		summary = counted(len(r.Workflows), "workflow") + " are valid"
	}
	if warnings := r.Count(Warning); warnings > 0 {
		summary += ", with " + counted(warnings, "warning")
	}
	return summary
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
