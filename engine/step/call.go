package step

import (
	"context"
	"encoding/json"
	"net"
	"time"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
)

// Object is a Kubernetes object as plain values: maps, []any, strings, int64, float64 and booleans.
// Objects and inputs are shared, so never change one: use [Copy].
type Object = map[string]any

// A Call is how a running step reaches the cluster and the engine. It acts as the workflow's identity,
// and is valid only until Run returns, on Run's goroutine.
type Call plugin.Call

func (c *Call) host() plugin.Host { return plugin.HostOf((*plugin.Call)(c)) }

// Self returns the subject with this run's changes, or nil if the run has none.
func (c *Call) Self() Object { return c.host().Self() }

// List returns the objects at an address, by namespace and name. It reads the cache, and any change to the
// answer starts the run again, even if the answer was empty.
func (c *Call) List(ctx context.Context, address Address) ([]Object, error) {
	if address.IsSelf() {
		if c.Self() == nil {
			return nil, outcome.Terminalf("this run has no self, so the step needs an address")
		}
		return []Object{c.Self()}, nil
	}
	return c.list(ctx, address, false)
}

// ListOwned is List for the objects that the subject owns. An address with no namespace means those in all, and one
// with no kind those of all kinds.
func (c *Call) ListOwned(ctx context.Context, address Address) ([]Object, error) {
	return c.list(ctx, address, true)
}

func (c *Call) list(ctx context.Context, address Address, owned bool) ([]Object, error) {
	found, err := c.host().Read(ctx, plugin.Query{
		APIVersion: address.APIVersion, Kind: address.Kind,
		Namespace: address.Namespace, AllNamespaces: address.AllNamespaces,
		Name: address.Name, Selector: address.Selector.parsed, Owned: owned,
	})
	if err != nil || !address.Where.Given() {
		return found, err
	}
	var kept []Object
	for _, candidate := range found {
		matches, err := address.Where.Eval(map[string]any{"object": candidate})
		if err != nil {
			return nil, err
		}
		if matches {
			kept = append(kept, candidate)
		}
	}
	return kept, nil
}

// Read is List for one object. It returns nil if there is none, and fails if there are several.
func (c *Call) Read(ctx context.Context, address Address) (Object, error) {
	found, err := c.List(ctx, address)
	switch {
	case err != nil || len(found) == 0:
		return nil, err
	case len(found) > 1:
		return nil, outcome.Terminalf("%s matches %d objects, and one is wanted", address, len(found))
	}
	return found[0], nil
}

// FirstServed returns the first of the apiVersions in which the server has a kind, or "" if it has it in none. It asks
// the server. The run starts again if the kind was in none and now is, or if a watch finds that the answer has ceased
// to be served. It takes no rights.
func (c *Call) FirstServed(ctx context.Context, kind string, apiVersions []string) (string, error) {
	return c.host().FirstServed(ctx, kind, apiVersions)
}

// ApplyOptions say how to treat the objects of one [Call.Apply].
type ApplyOptions struct {
	// Keep means that flowd never deletes them.
	Keep bool
	// Adopt decides whether to take over an object that exists and has no owner in flowd. Nil means never.
	Adopt func(live Object) (bool, error)
	// Update is "always" (the default), "never" or "recreate".
	Update string
	// Initial are the paths of fields that are set when an object is made, and are then left to others. See [CheckInitial].
	Initial []string
	// NoPrune means that later runs need not apply them again. They stay until the subject goes.
	NoPrune bool
}

// CheckInitial refuses what cannot be a path in [ApplyOptions].
func CheckInitial(path string) error {
	_, err := object.ParseInitial(path)
	return err
}

// Null, as a field of an object to apply, removes that field whoever has set it. A nil there only leaves it out.
const Null = value.Null

// Apply makes the objects exist as given, owned by the subject, and returns them as they are in the cluster.
// It sends nothing for one that is up to date, and one that fails does not hold up the others.
// While the step's `after` is false, one that the subject does not have yet is not made, and is nil in the result.
func (c *Call) Apply(ctx context.Context, objects []Object, options ApplyOptions) ([]Object, error) {
	return c.host().Apply(ctx, objects, plugin.ApplyOptions{
		Keep: options.Keep, Adopt: options.Adopt, Update: options.Update, Initial: options.Initial, NoPrune: options.NoPrune,
	})
}

// Patch sends a JSON merge patch to an object that this run has read, and returns the result. It takes no
// ownership and sends nothing that would change nothing. It lands only on the version that was read;
// if the object has changed since, the run starts over.
func (c *Call) Patch(ctx context.Context, target Object, mergePatch map[string]any) (Object, error) {
	return c.host().Patch(ctx, target, mergePatch)
}

// SetFields sets fields of objects that this run has read, by server-side apply, and returns the results. They are given
// up, and get their former values back, once the step no longer sets them or the subject leaves. So give all the fields
// of an object in one call. The step must declare it with [Needs.SetFields].
func (c *Call) SetFields(ctx context.Context, targets []Object, fields map[string]any) ([]Object, error) {
	return c.host().SetFields(ctx, targets, fields, plugin.Setter{})
}

// Delete deletes an object that this run has read, and never a namesake or one that is to be kept.
// It reports false for those, and for one that is gone or already being deleted.
func (c *Call) Delete(ctx context.Context, target Object) (deleted bool, err error) {
	return c.host().Delete(ctx, target)
}

// A StatusChange is an edit of an object's status.
type StatusChange struct {
	// Fields are merged, and nil removes.
	Fields map[string]any
	// Conditions are merged by type. The engine keeps lastTransitionTime and observedGeneration.
	Conditions []map[string]any
}

// SetStatus changes the status of an object that this run has read. Changes to self show in [Call.Self] at once,
// and are written together before the run's next write or when it stops.
func (c *Call) SetStatus(ctx context.Context, target Object, change StatusChange) error {
	return c.host().SetStatus(ctx, target, plugin.StatusChange(change))
}

// SetFinalizer adds a finalizer to self, or removes it.
func (c *Call) SetFinalizer(ctx context.Context, name Finalizer, present bool) error {
	return c.host().SetFinalizer(ctx, string(name), present)
}

// An Event is a Kubernetes event. Its Type is "Normal" or "Warning".
type Event struct{ Type, Reason, Message string }

// Emit records an event on self, or on the workflow if there is no self, unless the server still holds it.
func (c *Call) Emit(ctx context.Context, event Event) error {
	return c.host().Emit(ctx, plugin.Event(event))
}

// Variable returns "self", "params" or "workflow" as the step's expressions see it, and nil for any other name:
// the engine must know from the workflow's text which outputs are read.
func (c *Call) Variable(name string) any { return c.host().Variable(name) }

// Conceal tells the engine that result was computed from source. If source holds text from a Secret,
// the text in result is masked from then on, wherever the engine reports something.
func (c *Call) Conceal(result, source any) { c.host().Conceal(result, source) }

// ConcealKeys tells the engine that the keys of a map are about to be used as values. Those that were parsed from a
// secret are masked from then on.
func (c *Call) ConcealKeys(fields map[string]any) { c.host().ConcealKeys(fields) }

// ConcealSeams tells the engine that text was put together from pieces, which meet at these rising byte offsets.
// A very short secret is then masked even where it has run into its neighbour.
func (c *Call) ConcealSeams(text string, seams []int) { c.host().ConcealSeams(text, seams) }

// IsSecret reports whether the step's input may come from a Secret, and v holds text that is masked.
func (c *Call) IsSecret(v any) bool { return c.host().IsSecret(v) }

// Vouch lets this run publish an entry, such as a label, that spells a secret by chance. The step must be sure that
// no secret went into it.
func (c *Call) Vouch(key, text string) { c.host().Vouch(key, text) }

// A Piece is a stretch of text: a value, which Source names in errors, or with no Source what the author wrote.
// Own says that a value is one of the workflow's params.
type Piece = plugin.Piece

// Joiner is for a step whose output is text. If that may reach an input with a syntax, such as a URL, the result puts
// its pieces together so that each value stays one value. Otherwise it is nil.
func (c *Call) Joiner() func([]Piece) (string, error) { return c.host().Joiner() }

// Now reads the engine's clock, which tests move.
func (c *Call) Now() time.Time { return c.host().Now() }

// WakeAt starts the run again at that time on the engine's clock, if nothing else does sooner.
func (c *Call) WakeAt(t time.Time) { c.host().WakeAt(t) }

// Create makes an object that nobody owns, so that it outlives the subject and is never pruned or repaired.
// If this workflow has already made one of that name, Create returns it. Derive the name from [Call.Key].
func (c *Call) Create(ctx context.Context, o Object) (Object, error) { return c.host().Create(ctx, o) }

// Made reports whether [Call.Create] made an object in the same series. Each timer of each subject has its own,
// and all the rest of the workflow shares one. A copy of an object does not count.
func (c *Call) Made(o Object) bool { return c.host().Made(o) }

// Kept reports whether flowd must never delete an object.
func (c *Call) Kept(o Object) bool { return c.host().Kept(o) }

// ErrReplicasUnset is wrapped by the error of [Call.Replicas] for a custom resource that leaves its count unset.
// The count that comes with it is the one in the resource's status, and [Call.SetReplicas] can still set it.
var ErrReplicasUnset = plugin.ErrReplicasUnset

// Replicas reads the scale subresource of an object that this run has read.
func (c *Call) Replicas(ctx context.Context, target Object) (int64, error) {
	return c.host().Replicas(ctx, target)
}

// SetReplicas writes the scale subresource of an object that this run has read, and never a namesake's.
// If the run has read the count with [Call.Replicas] and someone has changed it since, the error has the run repeated.
func (c *Call) SetReplicas(ctx context.Context, target Object, replicas int64) error {
	return c.host().SetReplicas(ctx, target, replicas)
}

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

// Work is a call to something other than the cluster.
type Work[T any] struct {
	// Request is all that the call depends on, as anything that marshals to JSON. If it changes, the call starts anew.
	Request any
	// Changes is true unless the call only reads.
	Changes bool
	// Label names such a call in the log, as in "POST https://example.com/jobs". Secrets in it are masked.
	Label string
	// Lasting says that the call only reads, and that its result never changes. It is then made once for all subjects,
	// and the result is kept until the workflow is edited or its memory is needed. Nobody may change that result.
	// `flowd render` makes such a call too.
	Lasting bool
	// MostKept is the most bytes that Do counts with [Keep]. In a change from a tick or `once`, Keep waits for room
	// for that many once the result is over 64 KiB.
	MostKept int
	// Do runs on a goroutine of its own, so it must not use the Call. It must set itself a time limit.
	Do func(context.Context) (T, error)
}

// Outside does slow work without holding a worker. At first it returns an error, which the step must return;
// when the work is done the step is run again, and Outside then returns what Do did.
// The result is dropped when the run comes to rest, so the next run or retry calls again.
func Outside[T any](ctx context.Context, c *Call, work Work[T]) (T, error) {
	result, err := c.host().Outside(ctx, plugin.Work{
		Request: work.Request, Changes: work.Changes, Label: work.Label, Lasting: work.Lasting, MostKept: work.MostKept,
		Do: func(ctx context.Context) (any, error) { return work.Do(ctx) },
	})
	typed, _ := result.(T)
	return typed, err
}

// HoldOutside makes [Outside] keep returning its last result until a time on the engine's clock, whatever wakes
// the run, and wakes it then. The first time given for a result stands.
func (c *Call) HoldOutside(until time.Time) { c.host().HoldOutside(until) }

// A Dialer opens connections for a step.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Dialer returns the one to use for every connection that the step makes. It may be used in [Work.Do].
func (c *Call) Dialer() Dialer { return c.host().Dialer() }

// Hide has the engine mask a value, such as a password, wherever it reports something about this run.
func (c *Call) Hide(v any) { c.host().Hide(v) }
