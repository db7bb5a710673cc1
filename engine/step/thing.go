package step

import (
	"context"
	"time"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/plugin"
)

// A Thing is something outside the cluster that a subject can own. The engine stores it as JSON, and removes it by that
// alone, even when the step has gone from the workflow. So it says where the thing is, and holds no credentials.
// The step's [Definition] must have NewThing.
type Thing interface {
	Identity() Identity
	// Connect reads what the service's calls need, such as a Secret. It must not call the service.
	Connect(ctx context.Context, call *Call) (Service, error)
}

// An Identity says which thing is meant, and how its service makes one.
type Identity struct {
	// Kind is a CamelCase word by which the brake counts such things.
	Kind string
	// Service is the address of the service, and Name tells the thing from the others there. If either changes, it is
	// another thing. Messages show one after the other.
	Service, Name string
	// Stem is what any other address of the same thing would have in common with Name, such as the last part of a path.
	// A thing is not pruned in favour of an adopted one with the same Stem, in any letters. The default is Name.
	Stem string
	// Assigned means that the service gives each new thing an id, so that a second Create makes a second thing.
	Assigned bool
	// With Assigned, Searchable means that Find works with no id. Without it, Name need only be unique in the subject.
	Searchable bool
	// With Assigned, Keyed means that for 24 hours a Create with the same key gives the first one's answer.
	Keyed bool
}

// A Service makes the calls for one thing. As in [Work.Do], its methods run off the worker, must not use the [Call], and
// must set themselves a time limit. Their id is empty unless the service has assigned one. See [Setback] for their errors.
type Service interface {
	// Find returns nil only if the service has said that there is no such thing. If the thing is Assigned and not Searchable,
	// the id may be the one that it had at another address.
	Find(ctx context.Context, id string) (*Found, error)
	// Create may return a [Terminal] error to say that the service refuses this content, and so has never made it.
	Create(ctx context.Context, desired any, key string) (Receipt, error)
	Update(ctx context.Context, id string, desired any) (Receipt, error)
	// Delete succeeds if the thing is gone already.
	Delete(ctx context.Context, id string) (Receipt, error)
}

// Found is a thing as its service shows it: its ID, if one is assigned, and its Value, which must be a plain value.
type Found = plugin.Found

// A Receipt is the answer to a write. It has the ID of a new thing, if one is assigned and known. Later means that the
// service has only accepted the work, and Pause is how long it wants to be left alone for that.
type Receipt = plugin.Receipt

// A Setback says more about an error, Err, of a [Service]. NoEffect means that the call surely changed nothing; any other
// write that fails may have been carried out. Pause is how long the service wants to be left alone.
type Setback = plugin.Setback

// OwnOptions say how a thing should be, and how to treat it.
type OwnOptions struct {
	// Desired is a plain value. It is written when it changes, and when the service shows one of its fields otherwise than
	// it did after the last write.
	Desired any
	// WriteOnly are the paths of fields that are never compared. Derived are those of fields that the service computes from
	// Desired, such as a password's hash, whose change is drift too. See [CheckPath].
	WriteOnly, Derived []string
	// Keep and Adopt are as in [ApplyOptions]. Adopt is given the Value that was found.
	Keep  bool
	Adopt func(live any) (bool, error)
	// Every is the time between reads, on the engine's clock. The default is 5 minutes.
	Every time.Duration
}

// CheckPath refuses what cannot be a path in [OwnOptions].
func CheckPath(path string) error {
	_, err := object.ParsePath(path)
	return err
}

// Own makes a thing exist as desired, owned by the subject, and returns it as its service shows it. Like [Outside] it
// holds no worker, and the step must return its error. Call it on every run, or the thing is pruned. While the step's
// `after` is false a thing that does not exist is not made, and the result is nil. Declare it with [Needs.Own].
func (c *Call) Own(ctx context.Context, thing Thing, options OwnOptions) (*Found, error) {
	return c.host().Own(ctx, plugin.Thing{
		Identity: plugin.Identity(thing.Identity()), Stored: thing,
		Connect: func() (plugin.Service, error) { return thing.Connect(ctx, c) },
	}, plugin.OwnOptions(options))
}

// Own declares [Call.Own]. Of the options only Keep matters.
func (n *Needs) Own(options OwnOptions) {
	n.add(plugin.Need{Action: plugin.Own, Options: plugin.ApplyOptions{Keep: options.Keep}})
}

// Hide is [Call.Hide] for the methods of a [Service], with their context. It suits a token that they have fetched.
func Hide(ctx context.Context, secrets ...string) { plugin.Hide(ctx, secrets) }
