package compile

import (
	"cmp"
	"slices"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

// Findings are all that is wrong with a source.
type Findings struct {
	// Programs are for showing, and must not be run. If there is a problem, only their names and params are complete.
	Programs           []*program.Program
	Problems, Warnings []*schema.Diagnostic
	// Unchecked are the kinds that have no schema, each as "apiVersion kind".
	Unchecked []string
}

// Check finds what [Load] would, except that a required param need not be given. It also holds paths and objects against
// the schemas of the built-in kinds, of crds and of each workflow's own CRDs. The error is for an unreadable source.
func Check(from *source.Source, options Options, crds []map[string]any) (Findings, error) {
	snapshot, err := from.Load()
	if err != nil {
		return Findings{}, err
	}
	var found Findings
	var problems, warnings, typeProblems, typeWarnings schema.Problems
	found.Programs = compileAll(snapshot, options, &problems, func(c *compiler) *program.Program {
		c.checker = typecheck.NewChecker(kinds.NewCatalog(slices.Concat(crds, c.workflow.CRDs)))
		p := c.compile()
		c.checker.Report(&typeProblems, &typeWarnings)
		warnings.Include(c.warnings)
		found.Unchecked = append(found.Unchecked, c.checker.Unchecked()...)
		return p
	})
	found.Problems = problems.Sorted()
	found.Problems = append(found.Problems, apartFrom(found.Problems, typeProblems.Sorted())...)
	warnings.Include(&typeWarnings)
	found.Warnings = apartFrom(found.Problems, warnings.Sorted())
	return found, nil
}

// apartFrom drops the diagnostics that begin inside one of those known, and so likely follow from it.
func apartFrom(known, others []*schema.Diagnostic) []*schema.Diagnostic {
	before := func(a, b schema.Position) bool {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column)) < 0
	}
	return slices.DeleteFunc(others, func(d *schema.Diagnostic) bool {
		return slices.ContainsFunc(known, func(k *schema.Diagnostic) bool {
			return k.Start.File == d.Start.File && !before(d.Start, k.Start) && before(d.Start, k.End)
		})
	})
}
