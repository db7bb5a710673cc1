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
	"flowd.dev/flowd/engine/internal/lang/program"
)

// A host is what one step of one run can reach.
type host struct {
	plugin.Session
	run  *interpreter
	step *program.Step
	at   place
	// request stands for the outside calls that the step has made.
	request string
	// namesOnly means that the objects which the step applies have no content.
	namesOnly bool
	attempt
}

var _ plugin.Host = (*host)(nil)

func (h *host) Variable(name string) any {
	if name != "self" && name != "params" && name != "workflow" {
		return nil
	}
	v, _ := h.at.scope.Lookup(name)
	if _, err := h.run.Env.Budget.Weigh(v); err != nil {
		return nil // A let has given the name to a value that is too large to walk.
	}
	return value.Plain(v)
}

func (h *host) Now() time.Time     { return h.run.now() }
func (h *host) WakeAt(t time.Time) { h.run.wake(t) }

func (h *host) Hide(v any) {
	v, _ = value.Normalize(v)
	h.run.Env.Secrets.Add(v)
}

// Conceal leaves alone what was only moved from the source, such as the name beside a password.
func (h *host) Conceal(result, source any) {
	secrets := h.run.Env.Secrets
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

func (h *host) Outside(ctx context.Context, work plugin.Work) (any, error) {
	text, err := json.Marshal(work.Request)
	if err != nil {
		return nil, outcome.Terminalf("the request of an outside call: %w", err)
	}
	sum := sha256.Sum256(text)
	request, calls := string(sum[:]), h.run.Calls
	if result, known, err := calls.Result(h.at.path, request, h.Now()); known {
		h.acted = h.acted || work.Changes && h.run.firing != nil
		h.changedOutside = h.changedOutside || work.Changes
		h.request += request
		return result, err
	}
	if work.Changes {
		err = h.BeforeEffect(ctx)
	} else if h.overdue() {
		err = errOverdue
	}
	if err != nil {
		return nil, err
	}
	calls.Start(h.at.path, request, h.inputTime, h.run.firing == nil, func(ctx context.Context) (result any, err error) {
		err = Guard(func() (err error) {
			result, err = work.Do(ctx)
			return err
		})
		return result, err
	})
	if work.Changes {
		calls.Changes(h.at.path)
	}
	return nil, outcome.ErrCalling
}

func (h *host) HoldOutside(until time.Time) { h.WakeAt(h.run.Calls.Hold(h.at.path, until)) }

func (h *host) Dialer() dialer.Dialer { return h.run.Dial }
