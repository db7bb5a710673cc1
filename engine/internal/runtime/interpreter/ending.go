package interpreter

import (
	"cmp"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
)

// An Ending is how a step ended. The zero value is a step that finished. Its text is not yet masked.
type Ending struct {
	Kind outcome.Kind
	Err  error
	// Step is the label of the innermost step that it came from.
	Step string
	// Reason is empty if neither the workflow nor the plugin gave one.
	Reason string
	// ownReason means that the step itself chose the reason, so that a group around it does not override it.
	ownReason bool
	// excused marks a refused apply that need not keep the run from pruning, as it hides no other object.
	excused bool
	// uncomputed means that only expressions or inputs failed.
	uncomputed bool
	// timedOut marks a timeout, and expired one of a step further out, which no onError inside that step catches.
	timedOut, expired bool
	// anew asks for a once to start over, and spent marks the remembered failure of a once that has ended.
	anew, spent bool
	// replayed means that it was restored from stored progress, and so has been reported before.
	replayed bool
}

// EndingOf classifies an error, which may be nil.
func EndingOf(err error) Ending {
	kind, reason := outcome.Of(err)
	return Ending{
		Kind: kind, Err: err, Reason: reason, ownReason: reason != "" && kind != outcome.Waiting,
		uncomputed: kind == outcome.Terminal && template.IsFailure(err),
	}
}

// Failed is true of the endings that onError catches.
func (e Ending) Failed() bool { return e.Kind == outcome.Terminal || e.Kind == outcome.Retry }

// ended is true if a firing's step is not to be tried again.
func (e Ending) ended() bool { return e.Kind == outcome.Finished || e.Kind == outcome.Terminal }

// premature is true of the endings that are to be expected while an after is false.
func (e Ending) premature() bool { return e.Kind == outcome.Waiting || e.uncomputed }

// from adds the label and the reason of the step that an ending came from.
func (e Ending) from(s *program.Step, scope *expression.Scope) Ending {
	if e.Kind == outcome.Finished {
		return e
	}
	e.Step, e.excused = cmp.Or(e.Step, s.Label), e.excused && !s.OutputRead
	if s.Reason != nil && (s.Plugin != nil || !e.ownReason) {
		// A reason that cannot be computed must not hide the ending that it was meant to explain.
		if reason, _ := s.Reason.Eval(scope); value.String(reason) != "" {
			e.Reason, e.ownReason = value.String(reason), true
		}
	}
	return e
}

// And combines two endings.
func (e Ending) And(other Ending) Ending { return combine([]Ending{e, other}) }

// combine joins the errors, and takes the kind, step and reason from the first of the worst endings.
func combine(endings []Ending) Ending {
	var worst Ending
	var errs []error
	excused, anew, expired, replayed, spent := true, false, false, true, true
	for _, e := range endings {
		if e.Kind == outcome.Finished {
			continue
		}
		errs, excused = append(errs, e.Err), excused && e.excused
		anew, expired, replayed, spent = anew || e.anew, expired || e.expired, replayed && e.replayed, spent && e.spent
		if e.Kind > worst.Kind {
			worst = e
		}
	}
	worst.Err, worst.excused = outcome.Combine(errs), excused && len(errs) > 0
	otherFailure := func(e Ending) bool { return e.Failed() && !e.uncomputed }
	worst.uncomputed = worst.uncomputed && !slices.ContainsFunc(endings, otherFailure)
	worst.anew, worst.expired, worst.replayed, worst.spent = anew, expired, replayed, spent
	return worst
}
