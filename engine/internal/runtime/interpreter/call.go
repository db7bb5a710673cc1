package interpreter

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/runtime/outside"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/step"
)

// A Panic is a recovered panic.
type Panic struct {
	Value any
	Stack string
}

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v", p.Value) }

// Guard turns a panic in do into a *Panic.
func Guard[T any](do func() (T, error)) (_ T, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = &Panic{recovered, string(debug.Stack())}
		}
	}()
	return do()
}

// A caller builds a plugin's input, gives it a host, runs it, and says how it ended.
type caller struct {
	session   plugin.Session
	calls     *slowcall.Calls
	outside   Outside
	things    outside.Ledger
	log       func(level slog.Level, message string, details ...string)
	timeStep  func(plugin string) (done func())
	vars      *variables
	recorder  *recorder
	timeouts  *timeouts
	meter     *meter
	tally     *tally
	restraint *restraint
}

func (c *caller) host(s *program.Step, at place) *host {
	h := &host{caller: c, attempt: attempt{step: s, at: at, firing: c.vars.firing, recorder: c.recorder, timeouts: c.timeouts}}
	h.stepCluster = stepCluster{Session: c.session, try: &h.attempt, vars: c.vars, meter: c.meter, tally: c.tally, restraint: c.restraint}
	return h
}

// call runs a plugin, and reports whether that was in a firing and may have had an effect.
func (c *caller) call(ctx context.Context, s *program.Step, at place) (output any, acted bool, e Ending) {
	f, h := c.vars.firing, c.host(s, at)
	c.session.At(plugin.Reading{
		Step: s.Ordinal, Label: s.Label, Used: s.OutputRead || s.ErrorRead || s.Decides,
		Decides: s.Decides, DecidingKeys: s.DecidingKeys,
	})
	if f.active() {
		c.session.Enter(&plugin.Firing{
			ID: f.Seed, Key: h.Key(), Scope: f.scope, IsTick: f.isTick, InFinally: f.inFinally,
			BeforeEffect: func(context.Context) error { return h.storeBeforeEffect(ctx) },
		})
		defer c.session.Enter(nil)
	}
	if c.timeStep != nil {
		defer c.timeStep(s.Plugin.Definition.Name)()
	}
	writes := c.session.Writes()
	output, err := Guard(func() (any, error) { return c.run(ctx, h) })
	e = EndingOf(err)
	if f.active() {
		e = h.conclude(e, c.session.Writes() > writes)
	} else if s.Plugin.Definition.OnlyApplies {
		_, e.excused = errors.AsType[*outcome.Refusal](err)
	}
	if e.Failed() && c.restraint.leaving && !f.active() && apierrors.HasStatusCause(e.Err, corev1.NamespaceTerminatingCause) {
		// Its objects have gone with their namespace, and the steps after it may still have an answer to note.
		e = Ending{}
	}
	if e = c.timeouts.enforce(e, at); e.Kind != outcome.Finished {
		output = nil
	} else if h.changedOutside && s.LastReader > 0 && !f.inFinally {
		if c.restraint.noting.answered(s); h.teardownMayNeed() {
			progress.Put(&c.recorder.Progress().Answered, s.Key, true)
		} else if f.isTick && len(c.vars.program.Teardown) > 0 {
			progress.Put(&f.Answered, s.Key, true)
		}
	}
	if e.timedOut && f.active() {
		c.calls.Drop(at.path)
	} else if h.answered && e.ended() {
		c.calls.Ended(at.path)
	}
	return output, h.acted, e
}

func (c *caller) run(ctx context.Context, h *host) (output any, err error) {
	s := h.step
	built, err := c.build(h)
	if err != nil || built == nil {
		return nil, err
	}
	if risky, ok := built.(step.Unrepeatable); ok && !h.firing.active() && risky.Unrepeatable() != "" {
		return nil, outcome.Terminalf("%s is allowed only in a tick or under once", risky.Unrepeatable())
	}
	if h.Session, err = sessionIn(ctx, c.session, h.at.cluster); err != nil {
		return nil, err
	}
	run := func(host plugin.Host) (any, error) { return built.Run(ctx, (*step.Call)(plugin.NewCall(host))) }
	if preview := c.vars.program.Preview; preview != nil {
		output, err = preview.Step(s, h, h.at.cluster, c.vars.env.Secrets, run)
	} else {
		output, err = run(h)
	}
	if err != nil || s.ID == "" {
		return nil, err
	}
	if output, err = value.Normalize(output); err != nil {
		return nil, outcome.Terminalf("output of %s: %w", s.Plugin.Definition.Name, err)
	}
	if h.requests != "" {
		c.session.Heard(h.requests, output)
	}
	return output, nil
}

// build computes the input. In a firing that has had an effect, it does so from the self and the time it saw then.
//
// While an after is false, the content of objects may not be computable yet. The step then gets only their names, and
// leaves them as they are. If the names cannot be computed either, build returns nil.
func (c *caller) build(h *host) (built step.Step, err error) {
	s, at := h.step, &h.at
	evaluate := func() { built, err = s.Plugin.Input.Build(at.scope) }
	if h.inputTime = c.vars.began; h.firing.active() {
		h.inputTime = c.calls.RequestTime(at.path, c.vars.now())
		h.snapshot = c.vars.withSnapshot(at.record, h.inputTime, evaluate)
	} else {
		evaluate()
	}
	if !at.notYet || !s.Applies {
		return built, err
	}
	if c.tally.doubt(s.Unsteady.Names); !template.IsFailure(err) {
		return built, err
	}
	if built, h.namesOnly = s.Plugin.Input.BuildNames(at.scope); !h.namesOnly {
		c.tally.cutShort(s)
	}
	return built, nil
}

// A host implements plugin.Host, which is all that one step of one run can reach. To the cluster and the attempt it
// adds the workflow's variables, the time, secrets and outside calls.
type host struct {
	stepCluster
	attempt
	caller *caller
	// requests are the hashes of the outside requests that the step has made, one after the other.
	requests string
	// disposing means that no step is running, and a thing outside is being deleted.
	disposing bool
}

func (h *host) Variable(name string) any {
	if name != "self" && name != "params" && name != "workflow" {
		return nil
	}
	v, _ := h.at.scope.Lookup(name)
	if _, err := h.vars.env.Budget.Weigh(v); err != nil {
		return nil // A let has given the name to a value that is too large to walk.
	}
	return value.Plain(v)
}

func (h *host) Now() time.Time     { return h.vars.now() }
func (h *host) WakeAt(t time.Time) { h.tally.wake(t) }

func (h *host) Hide(v any) {
	v, _ = value.Normalize(v)
	h.vars.env.Secrets.Add(v)
}

// hashRequest tells one outside call from another, and gives the size of its request as JSON.
func hashRequest(work plugin.Work) (hash string, size int, err error) {
	text, err := json.Marshal(work.Request)
	if err != nil {
		return "", 0, outcome.Terminalf("the request of an outside call: %w", err)
	}
	sum := sha256.Sum256(text)
	return string(sum[:]), len(text), nil
}

// Outside makes a slow call off the worker. The run that starts it ends as pending, and a later run finds the answer.
func (h *host) Outside(ctx context.Context, work plugin.Work) (any, error) {
	if work.Lasting && !work.Changes {
		return h.lasting(ctx, work)
	}
	request, size, err := hashRequest(work)
	if err != nil {
		return nil, err
	}
	calls, path := h.caller.calls, h.at.path
	owed := work.Changes && h.firing.active()
	if result, known, err := calls.Result(path, request, h.Now()); known {
		result, err = resultOf(result, err)
		h.acted = h.acted || owed
		h.changedOutside = h.changedOutside || work.Changes
		h.requests += request
		if h.answered = owed && err == nil; owed && err != nil && !errors.Is(err, outcome.ErrCalling) {
			h.restraint.unanswered(&h.attempt, err)
		}
		return result, err
	}
	var expected *answer
	share := h.vars.env.Budget.Claim.Share()
	if !owed {
		expected, err = expectAnswer(share, size)
	}
	switch {
	case err != nil:
	case (work.Changes || h.restraint.leaving) && calls.ChangingAt(path):
		// The service may act on the earlier request even if that is cancelled, and after this one.
		err = outcome.ErrCalling
	case owed:
		err = h.beforeAsking(ctx, func() (err error) {
			expected, err = reserveAnswer(share, calls, size, work.MostKept, h.Now())
			return err
		})
	case work.Changes:
		err = h.caller.session.BeforeEffect(ctx)
	case h.timeouts.overdue(h.at):
		err = errOverdue
	}
	if err != nil {
		expected.Free()
		return nil, err
	}
	calls.Start(path, request, h.inputTime, !h.firing.active(), func(ctx context.Context) (any, error) {
		return expected.await(ctx, work)
	})
	if work.Changes {
		calls.Changes(path)
		if h.caller.log != nil {
			h.caller.log(slog.LevelInfo, "sent", "step", h.step.Label, "request", work.Label)
		}
	}
	return nil, outcome.ErrCalling
}

// beforeAsking stores that a firing's step is about to send a request that changes something.
func (h *host) beforeAsking(ctx context.Context, reserve func() error) error {
	record := h.at.record
	if h.answered {
		record.Asked, h.answered = false, false
	}
	if err := h.restraint.allowCall(&h.attempt); err != nil {
		return err
	}
	if err := reserve(); err != nil {
		return err
	}
	asked := record.Asked
	if record.Asked = true; !h.at.lazy {
		h.recorder.Touch()
	}
	if h.teardownMayNeed() && !h.restraint.leaving {
		h.recorder.Progress().Unnoted = true
	}
	err := h.caller.session.BeforeEffect(ctx)
	if err != nil {
		record.Asked = asked
	}
	return err
}

// teardownMayNeed reports whether the step is in a once whose results the reconcile may note for a teardown.
func (h *host) teardownMayNeed() bool {
	f := h.firing
	return f.active() && !f.isTick && !f.Teardown && !f.inFinally && len(h.vars.program.Teardown) > 0
}

func (h *host) HoldOutside(until time.Time) { h.tally.wake(h.caller.calls.Hold(h.at.path, until)) }
