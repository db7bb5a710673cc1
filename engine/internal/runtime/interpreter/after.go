package interpreter

import (
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/step"
)

// This file sees to steps whose `after` is false. They run, to repair what exists, on values that may be missing.
// So whatever may hide an object from such a run keeps it from pruning.

// errNotYet stops the steps that follow a once which is due, as they may count on it.
var errNotYet = outcome.Waitf("NotYet", "a once does not begin until after is true")

// gated is item for a step that may have an after.
func (r *interpreter) gated(s *program.Step, at place) (output any, ran bool, e Ending) {
	if s.After == nil {
		return r.item(s, at)
	}
	due, err := s.After.Eval(at.scope)
	if err != nil && !skipped(s, at) {
		return nil, false, EndingOf(err)
	}
	at.notYet = at.notYet || !due
	if output, ran, e = r.item(s, at); due || !e.premature() {
		return output, ran, e
	}
	r.cutShort(s)
	return nil, true, Ending{}
}

// skipped lets an if guard the after beside it.
func skipped(s *program.Step, at place) bool {
	if s.If == nil {
		return false
	}
	wanted, err := s.If.Eval(at.scope)
	return err == nil && !wanted
}

// gatedItems is items for a step that may have an after. An empty list has no item to test that for.
func (r *interpreter) gatedItems(s *program.Step, at place) ([]template.Item, Ending) {
	items, e := r.items(s, at)
	early := s.After != nil && s.For.NoneMeets(s.After, at.scope)
	r.doubt(s.Unsteady.For && (early || at.notYet))
	if early && e.premature() {
		r.cutShort(s)
		return nil, Ending{}
	}
	return items, e
}

// premature is true of the endings that are to be expected while an after is false.
func (e Ending) premature() bool { return e.Kind == outcome.Waiting || e.uncomputed }

// cutShort notes that a step did not get to its end.
func (r *interpreter) cutShort(s *program.Step) {
	r.doubt(s.Applies && s.Once == nil || s.OutputRead || s.ErrorRead)
}

func (r *interpreter) doubt(mayHaveMissed bool) { r.unproven = r.unproven || mayHaveMissed }

// buildEarly is build while an after is false. If the objects' content cannot be computed, the step gets only their
// names, and leaves them as they are. If nor can those, it is nil.
func (h *host) buildEarly() (step.Step, error) {
	built, err := h.build()
	if !h.step.Applies {
		return built, err
	}
	h.run.doubt(h.step.Unsteady.Names)
	if !template.IsFailure(err) {
		return built, err
	}
	if built, h.namesOnly = h.step.Plugin.Input.BuildNames(h.at.scope); !h.namesOnly {
		h.run.cutShort(h.step)
	}
	return built, nil
}
