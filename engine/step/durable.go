package step

import (
	"encoding/json"

	"flowd.dev/flowd/engine/internal/data/outcome"
)

// Key identifies this step and loop item in this firing of a tick or `once`. It is the same after a retry or a
// crash, and differs from every other's. It is 32 lowercase letters and digits; a part of it suits a name.
// In a plain reconcile it is empty.
func (c *Call) Key() string { return c.host().Key() }

// Remember decides something once. In a tick or under `once` the plan is stored before the step's next effect, and
// a later attempt gets it back instead of planning again. In a plain reconcile it just calls plan.
// T must survive JSON, and a step that remembers several things must do so in the same order each time.
func Remember[T any](c *Call, plan func() (T, error)) (T, error) {
	var decided T
	stored, err := c.host().Remember(func() ([]byte, error) {
		planned, err := plan()
		if err != nil {
			return nil, err
		}
		return json.Marshal(planned)
	})
	if err == nil {
		err = json.Unmarshal(stored, &decided)
	}
	return decided, err
}

// Foresee gives the output that the step is about to bring about. If the step then never finishes,
// a `finally` sees this instead of nil, and can undo whatever part of it happened.
func (c *Call) Foresee(output any) { c.host().Foresee(output) }

// StartOver fails a run so that it begins anew after a back-off: a reconcile from its first step, and a `once`
// after its `finally`. A tick ends as failed.
func StartOver(reason string, err error) error {
	return &outcome.Error{Kind: outcome.Retry, Reason: reason, Err: err, Anew: true}
}
