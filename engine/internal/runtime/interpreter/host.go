package interpreter

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
)

// stepValues gives a step the workflow's variables and the time, and takes the secrets that it finds.
type stepValues struct {
	scope *expression.Scope
	vars  *variables
	tally *tally
}

func (s *stepValues) Variable(name string) any {
	if name != "self" && name != "params" && name != "workflow" {
		return nil
	}
	v, _ := s.scope.Lookup(name)
	if _, err := s.vars.env.Budget.Weigh(v); err != nil {
		return nil // A let has given the name to a value that is too large to walk.
	}
	return value.Plain(v)
}

func (s *stepValues) Now() time.Time     { return s.vars.now() }
func (s *stepValues) WakeAt(t time.Time) { s.tally.wake(t) }

func (s *stepValues) Hide(v any) {
	v, _ = value.Normalize(v)
	s.vars.env.Secrets.Add(v)
}

// Conceal leaves alone what was only moved from the source, such as the name beside a password.
func (s *stepValues) Conceal(result, source any) {
	secrets := s.vars.env.Secrets
	if secrets.Empty() {
		return
	}
	if source, _ = value.Normalize(source); !secrets.In(source) {
		return
	}
	moved := map[any]bool{}
	eachScalar(source, func(v any) { moved[v] = true })
	result, _ = value.Normalize(result)
	eachScalar(result, func(v any) {
		if !moved[v] {
			secrets.Add(v)
		}
	})
}

func eachScalar(v any, visit func(any)) {
	switch v := v.(type) {
	case map[string]any:
		for key, item := range v {
			visit(key)
			eachScalar(item, visit)
		}
	case []any:
		for _, item := range v {
			eachScalar(item, visit)
		}
	default:
		visit(v)
	}
}

// outsideCalls makes a step's slow calls off the worker. The run that starts a call ends as pending, and a later run
// finds the answer.
type outsideCalls struct {
	session plugin.Session
	calls   *slowcall.Calls
	dial    dialer.Dialer
	try     *attempt
	tally   *tally
	// requests are the hashes of the requests that the step has made, one after the other.
	requests string
}

func (o *outsideCalls) Outside(ctx context.Context, work plugin.Work) (any, error) {
	text, err := json.Marshal(work.Request)
	if err != nil {
		return nil, outcome.Terminalf("the request of an outside call: %w", err)
	}
	sum := sha256.Sum256(text)
	request, try, path := string(sum[:]), o.try, o.try.at.path
	if result, known, err := o.calls.Result(path, request, try.timeouts.now()); known {
		try.acted = try.acted || work.Changes && try.firing.active()
		try.changedOutside = try.changedOutside || work.Changes
		o.requests += request
		return result, err
	}
	if work.Changes {
		err = o.session.BeforeEffect(ctx)
	} else if try.timeouts.overdue(try.at) {
		err = errOverdue
	}
	if err != nil {
		return nil, err
	}
	o.calls.Start(path, request, try.inputTime, !try.firing.active(), func(ctx context.Context) (result any, err error) {
		err = Guard(func() (err error) {
			result, err = work.Do(ctx)
			return err
		})
		return result, err
	})
	if work.Changes {
		o.calls.Changes(path)
	}
	return nil, outcome.ErrCalling
}

func (o *outsideCalls) HoldOutside(until time.Time) { o.tally.wake(o.calls.Hold(o.try.at.path, until)) }
func (o *outsideCalls) Dialer() dialer.Dialer       { return o.dial }
