package validate

import (
	"fmt"
	"strings"

	"flowd.dev/flowd/schema"
)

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
func (r *Report) Count(severity Severity) (count int) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			count++
		}
	}
	return count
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
