package interpreter

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/outside"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/step"
)

// afterReconcile is more than any ordinal. A tick's things may rest on what the reconcile makes, and so go before it.
const afterReconcile = 1 << 20

// Own hands a thing outside the cluster to package outside.
func (h *host) Own(ctx context.Context, thing plugin.Thing, options plugin.OwnOptions) (*plugin.Found, error) {
	definition, fired := h.step.Plugin.Definition, h.firing.active()
	if definition.NewThing == nil {
		return nil, outcome.Terminalf("%s cannot own a thing, since its Definition has no NewThing", definition.Name)
	}
	// A finally or teardown does all that it says, and what it makes is deleted with the rest.
	readOnly := h.restraint.leaving && !h.firing.inFinally
	order := h.step.Ordinal
	if fired && h.firing.isTick {
		order += afterReconcile
	}
	found, err := outside.Own(ctx, h.thingSetting(), outside.Wish{
		Thing: thing, OwnOptions: options, Step: definition.Name, Order: order, Cluster: h.at.cluster,
		Fired: fired, NotYet: h.at.notYet || readOnly, ReadOnly: readOnly,
	})
	if err != nil {
		return nil, err
	}
	if found == nil && readOnly && h.step.OutputRead {
		return nil, errLeaving
	}
	// Later steps would take a missing output for a reason to leave their own objects out.
	h.tally.doubt(found == nil && h.step.Decides)
	h.requests += thing.String()
	return found, nil
}

func (h *host) thingSetting() outside.Setting {
	s := outside.Setting{Ledger: h.caller.things, Calls: thingCalls{h}, Now: h.Now(), Secrets: h.vars.env.Secrets}
	if preview := h.vars.program.Preview; preview != nil {
		s.Offline, s.Foretell = preview.Offline(), func(f plugin.Forecast) { preview.Foretell(f, s.Secrets) }
	}
	return s
}

// Dispose takes a listed thing a step closer to being gone, by the plugin that made it. It returns nil once it is, and
// otherwise also when to try again, which may be zero.
func Dispose(ctx context.Context, setting Setting, name string) (wakeAt time.Time, err error) {
	listed, definitions := setting.Things.Things()[name], setting.Program.Definitions
	at := slices.IndexFunc(definitions, func(d step.Definition) bool { return d.Name == listed.Step && d.NewThing != nil })
	if at < 0 {
		return wakeAt, outcome.Terminalf("this flowd lacks the step %s", listed.Step)
	}
	w := newWalker(ctx, setting, Gone)
	s, here := &program.Step{Label: listed.Step, Plugin: &program.Plugin{Definition: definitions[at]}}, w.vars.start(setting.Program)
	here.cluster = listed.Cluster
	h := w.caller.host(s, here)
	h.disposing = true
	_, err = Guard(func() (_ any, err error) {
		thing := definitions[at].NewThing()
		text, _ := value.ToJSON(progress.Decode(listed.Stored, setting.Env.Secrets)) // It was JSON before.
		if err := json.Unmarshal([]byte(text), thing); err != nil {
			return nil, fmt.Errorf("read what is stored of it: %w", err)
		}
		if h.Session, err = sessionIn(ctx, setting.Session, here.cluster); err != nil {
			return nil, err
		}
		connect := func() (plugin.Service, error) { return thing.Connect(ctx, (*step.Call)(plugin.NewCall(h))) }
		return nil, outside.Remove(ctx, h.thingSetting(), name, plugin.Thing{Identity: plugin.Identity(thing.Identity()), Connect: connect})
	})
	return w.tally.wakeAt, err
}

// A login that was read is kept for this long after its last use, unless it is larger than this.
const loginLifetime, largestLogin = time.Hour, 16 << 10

// orLastLogin is given what a step that owns things has found of a Secret. A namespace takes its Secrets and its subjects
// at once, so the delete of a thing gets the Secret as it was last read, if it has gone.
func (h *host) orLastLogin(name string, found []plugin.Object) []plugin.Object {
	key, cache := "login "+name, h.Cache()
	if len(found) > 0 {
		if text, _ := value.ToJSON(value.Map(found[0], "data")); len(text) <= largestLogin {
			cache.Put(key, text, loginLifetime)
		}
		return found
	}
	text, left := cache.Get(key)
	if left == 0 || !h.disposing {
		return nil
	}
	cache.Put(key, text, loginLifetime) // An outage may last longer than that.
	data, _ := value.FromJSON(text)     // It was written above.
	secret := plugin.Object{"apiVersion": "v1", "kind": "Secret", "data": data}
	h.vars.env.Secrets.AddObject(secret)
	return []plugin.Object{secret}
}

// thingCalls implements outside.Calls. The calls are never owed, even in a firing, since a thing's stages are stored.
type thingCalls struct{ *host }

func (c thingCalls) Result(place, request string) (any, bool, error) {
	result, known, err := c.caller.calls.Result(place, request, c.Now())
	result, err = resultOf(result, err)
	return result, known, err
}

func (c thingCalls) Start(place, request string, work plugin.Work) error {
	if c.timeouts.overdue(c.at) {
		return errOverdue
	}
	expected, err := expectAnswer(c.vars.env.Budget.Claim.Share(), len(request))
	if err != nil {
		return err
	}
	calls := c.caller.calls
	calls.Start(place, request, c.vars.began, true, func(ctx context.Context) (any, error) { return expected.await(ctx, work) })
	if work.Changes {
		calls.Changes(place)
		c.changedOutside = true
	}
	return nil
}

func (c thingCalls) Changing(place string) bool         { return c.caller.calls.ChangingAt(place) }
func (c thingCalls) Drop(place string)                  { c.caller.calls.Drop(place) }
func (c thingCalls) Hold(place string, until time.Time) { c.WakeAt(c.caller.calls.Hold(place, until)) }
