package run

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"flowd.dev/flowd/engine/internal/expression"
	"flowd.dev/flowd/engine/internal/outcome"
	"flowd.dev/flowd/engine/internal/plugin"
	"flowd.dev/flowd/engine/internal/program"
	"flowd.dev/flowd/engine/internal/value"
	"flowd.dev/flowd/engine/step"
)

// A Panic is a recovered panic.
type Panic struct {
	Value any
	Stack string
}

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v", p.Value) }

// Guard turns a panic in do into a *Panic.
func Guard(do func() error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = &Panic{recovered, string(debug.Stack())}
		}
	}()
	return do()
}

func (r *interpreter) plugin(s *program.Step, scope *expression.Scope) (any, Ending) {
	var output any
	err := Guard(func() error {
		built, err := s.Plugin.Input.Build(scope)
		if err != nil {
			return err
		}
		if risky, ok := built.(step.Unrepeatable); ok && risky.Unrepeatable() != "" {
			return outcome.Terminalf("%s is allowed only in a tick or under once", risky.Unrepeatable())
		}
		output, err = built.Run(r.ctx, (*step.Call)(plugin.NewCall(&host{r.cluster, r, s, scope})))
		if err != nil || s.ID == "" {
			return err
		}
		if output, err = value.Normalize(output); err != nil {
			return outcome.Terminalf("output of %s: %w", s.Plugin.Definition.Name, err)
		}
		return nil
	})
	if err == nil {
		return output, Ending{}
	}
	e := EndingOf(err)
	e.excused = s.Plugin.Definition.OnlyApplies && isRefusal(err)
	return nil, e
}

// A host is what one step of one run can reach.
type host struct {
	plugin.Cluster
	run   *interpreter
	step  *program.Step
	scope *expression.Scope
}

func (h *host) Apply(ctx context.Context, objects []plugin.Object, options plugin.ApplyOptions) ([]plugin.Object, error) {
	options.Step = h.step.Ordinal
	return h.Cluster.Apply(ctx, objects, options)
}

func (h *host) Variable(name string) any {
	if name != "self" && name != "params" && name != "workflow" {
		return nil
	}
	v, _ := h.scope.Lookup(name)
	return value.Plain(v)
}

func (h *host) Now() time.Time { return h.run.env.Now() }

func (h *host) WakeAt(t time.Time) {
	if h.run.wakeAt.IsZero() || t.Before(h.run.wakeAt) {
		h.run.wakeAt = t
	}
}

// Conceal leaves alone what was only moved from the source, such as the name beside a password.
func (h *host) Conceal(result, source any) {
	secrets := h.run.env.Secrets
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
