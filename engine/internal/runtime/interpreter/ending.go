package interpreter

import (
	"errors"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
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
	// excused marks a refused apply that hides no other object from pruning.
	excused bool
	// uncomputed marks a failure of nothing but expressions and inputs.
	uncomputed bool
	// timedOut marks a timeout, and expired one of a step further out, which no onError inside that step catches.
	timedOut, expired bool
	// anew asks for a once to start over, and spent is the failure of one that has ended.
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

func unended(endings []Ending) []Ending {
	return slices.DeleteFunc(slices.Clone(endings), Ending.ended)
}

// And folds in another ending.
func (e Ending) And(other Ending) Ending { return combine([]Ending{e, other}) }

// combine takes its step and reason from the first of the endings that count most.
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
	worst.uncomputed = worst.uncomputed && !slices.ContainsFunc(endings, func(e Ending) bool { return e.Failed() && !e.uncomputed })
	worst.anew, worst.expired, worst.replayed, worst.spent = anew, expired, replayed, spent
	return worst
}

func isRefusal(err error) bool {
	var refusal *outcome.Refusal
	return errors.As(err, &refusal)
}
