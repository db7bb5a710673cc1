package interpreter

import (
	"fmt"
	"runtime/debug"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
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

// plugin runs a plugin, and reports whether that was in a firing and may have had an effect.
func (r *interpreter) plugin(s *program.Step, at place) (output any, acted bool, e Ending) {
	h := &host{Session: r.Session, run: r, step: s, at: at}
	r.Session.At(plugin.Reading{
		Step: s.Ordinal, Label: s.Label, Used: s.OutputRead || s.ErrorRead || s.Decides, Decides: s.Decides, DecidingKeys: s.DecidingKeys,
	})
	if r.firing != nil {
		r.Session.Enter(h.firing())
		defer r.Session.Enter(nil)
	}
	if r.TimeStep != nil {
		defer r.TimeStep(s.Plugin.Definition.Name)()
	}
	writes := r.Session.Writes()
	err := Guard(func() (err error) {
		output, err = h.call()
		return err
	})
	e = EndingOf(err)
	e.excused = r.firing == nil && s.Plugin.Definition.OnlyApplies && isRefusal(err)
	if r.firing != nil {
		e = h.inFiring(e, r.Session.Writes() > writes)
	}
	if e = r.inTime(e, at); e.Kind != outcome.Finished {
		output = nil
	}
	if e.timedOut && r.firing != nil {
		r.Calls.Drop(at.path)
	}
	return output, h.acted, e
}

func (h *host) call() (any, error) {
	build := h.build
	if h.at.notYet {
		build = h.buildEarly
	}
	built, err := build()
	if err != nil || built == nil {
		return nil, err
	}
	if risky, ok := built.(step.Unrepeatable); ok && h.run.firing == nil && risky.Unrepeatable() != "" {
		return nil, outcome.Terminalf("%s is allowed only in a tick or under once", risky.Unrepeatable())
	}
	door, err := h.run.doorTo(h.at.cluster)
	if err != nil {
		return nil, err
	}
	h.Session = door
	output, err := h.invoke(built)
	if err != nil || h.step.ID == "" {
		return nil, err
	}
	if output, err = value.Normalize(output); err != nil {
		return nil, outcome.Terminalf("output of %s: %w", h.step.Plugin.Definition.Name, err)
	}
	if h.request != "" {
		h.run.Session.Heard(h.request, output)
	}
	return output, nil
}
