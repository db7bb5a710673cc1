package step

import "context"

// ServerVersion asks the server for its version, such as v1.34.3. It takes no rights.
func (c *Call) ServerVersion(ctx context.Context) (string, error) { return c.host().ServerVersion(ctx) }

// Served asks the server what it has, and returns each apiVersion, and each kind as apiVersion/kind, sorted. It takes
// no rights. The list may lack a group that is down, so call [Call.ConfirmUnserved] before acting on an absence.
func (c *Call) Served(ctx context.Context) ([]string, error) { return c.host().Served(ctx) }

// ConfirmUnserved fails unless the server surely lacks a kind, or with an empty kind all of an apiVersion. The run
// starts again when that arrives.
func (c *Call) ConfirmUnserved(ctx context.Context, apiVersion, kind string) error {
	return c.host().ConfirmUnserved(ctx, apiVersion, kind)
}

// AppliedEarlier is for a step that must act after a later one has applied its output. It reports whether an earlier
// reconcile, in which it was given the same token, went on to apply the objects and did not fail. Some
// of them are enough if it got to its end. If this one does that, another follows. The answer is false again after a restart.
func (c *Call) AppliedEarlier(token string, objects []Object) bool {
	return c.host().AppliedEarlier(token, objects)
}

// Postpone is for a wait or a failure that leaves the step's output good. The reconcile goes on, and then ends with err.
// Where it cannot, as in a tick, Postpone returns err, which the step must return.
func (c *Call) Postpone(err error) error { return c.host().Postpone(err) }

// Previewing reports whether the run is one of `flowd render` or `flowd diff`, where no controller acts on what it writes.
func (c *Call) Previewing() bool { return c.host().Previewing() }

// Note writes a line to the log, unless the subject's last run wrote the same.
func (c *Call) Note(message string) { c.host().Note(message) }
