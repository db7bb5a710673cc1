// Package outcome says how a step or a run ended. It travels as an error, and nil means finished.
package outcome

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/go-multierror"
	"github.com/samber/lo"

	"flowd.dev/flowd/internal/lazyregexp"
)

// Kind is what the engine does next. Kinds are ordered: where items of a loop differ, the highest counts.
type Kind int

const (
	// Finished needs nothing more.
	Finished Kind = iota
	// Waiting rests until something that the run read changes.
	Waiting
	// Terminal rests too, and is reported as a failure.
	Terminal
	// Retry is reported as a failure and tried again with back-off.
	Retry
	// Pending means that the run needs a cache or a call that is not ready. It is repeated, and nothing is reported.
	Pending
)

// Error is an ending other than Finished. Any other error counts as Retry.
type Error struct {
	Kind Kind
	// Reason is a CamelCase word for conditions and events. It may be empty.
	Reason string
	Err    error
	// Anew, with Retry, ends a tick or once instead of having the step tried again.
	Anew bool
	// Final, with Retry, means that the same input will always fail. A reconcile may compute other input next time, but
	// a tick or once cannot.
	Final bool
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// ErrSyncing ends a run that needs a watch which has only just started. The watch wakes it.
var ErrSyncing error = &Error{Kind: Pending, Err: errors.New("the cache is still loading")}

// ErrCalling ends a run that waits for a call to an outside service. The answer wakes it.
var ErrCalling error = &Error{Kind: Pending, Err: errors.New("an outside service has not answered")}

// ErrCrowded ends a run that must give its memory back, so that others can go on. It is repeated after a pause.
var ErrCrowded error = &Error{Kind: Pending, Err: errors.New("the run has made room for others")}

// Stale ends a run whose request showed that the cache is behind the server.
func Stale(cause error) error { return &Error{Kind: Pending, Err: cause} }

func Waitf(reason, format string, args ...any) error {
	return &Error{Kind: Waiting, Reason: reason, Err: fmt.Errorf(format, args...)}
}

// Terminalf makes a Terminal error with no reason of its own.
func Terminalf(format string, args ...any) error {
	return &Error{Kind: Terminal, Err: fmt.Errorf(format, args...)}
}

// Of classifies any error.
func Of(err error) (kind Kind, reason string) {
	if err == nil {
		return Finished, ""
	}
	if errors.Is(err, ErrCrowded) {
		// It interrupts expressions, whose errors are wrapped as terminal, but it says nothing of the workflow.
		return Pending, ""
	}
	if ending, ok := errors.AsType[*Error](err); ok {
		return ending.Kind, ending.Reason
	}
	return Retry, ""
}

// Traits returns an error's Anew and Final.
func Traits(err error) (anew, final bool) {
	ending, ok := errors.AsType[*Error](err)
	return ok && ending.Anew, ok && (ending.Final || ending.Kind == Terminal)
}

// IsPending reports whether an error only means that the run must be repeated.
func IsPending(err error) bool {
	kind, _ := Of(err)
	return kind == Pending
}

// Refusal is a failed apply in which the name of every object was known. It is the one error that need not stop
// pruning, since the run still knows which objects it wants.
type Refusal struct{ Err error }

func (r *Refusal) Error() string { return r.Err.Error() }
func (r *Refusal) Unwrap() error { return r.Err }

// ValidReason is the API's rule for a condition's reason, within the length that an event allows.
var ValidReason = lazyregexp.New(`^[A-Za-z]([A-Za-z0-9_,:]{0,126}[A-Za-z0-9_])?$`)

// shownErrors keeps the message of a loop over thousands of items readable.
const shownErrors = 3

// Combine folds the endings of independent pieces of work into one. It has the highest kind among them,
// and the messages of the failures or, if there are none, of the waits.
func Combine(errs []error) error {
	if len(errs) == 1 {
		return errs[0]
	}
	worst, reason := Finished, ""
	for _, err := range errs {
		kind, its := Of(err)
		if kind == Pending {
			return err
		}
		if kind > worst {
			worst, reason = kind, its
		}
	}
	if worst == Finished {
		return nil
	}
	all := &multierror.Error{ErrorFormat: oneLine}
	combined := &Error{Kind: worst, Reason: reason, Err: all, Final: true}
	for _, err := range errs {
		if kind, _ := Of(err); kind >= min(worst, Terminal) {
			anew, final := Traits(err)
			all.Errors, combined.Anew, combined.Final = append(all.Errors, err), combined.Anew || anew, combined.Final && final
		}
	}
	return combined
}

func oneLine(errs []error) string {
	parts := lo.Map(errs[:min(len(errs), shownErrors)], func(err error, _ int) string { return err.Error() })
	if more := len(errs) - shownErrors; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}
