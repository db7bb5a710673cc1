// Package validate checks workflows with no cluster, and words the result for people and for programs.
package validate

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/tools/objectfile"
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
		if err != nil {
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
