package outcome

import (
	"fmt"
	"strings"

	"github.com/hashicorp/go-multierror"
)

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
	var parts []string
	for _, err := range errs[:min(len(errs), shownErrors)] {
		parts = append(parts, err.Error())
	}
	if more := len(errs) - shownErrors; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}
