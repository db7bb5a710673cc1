package interpreter

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"strings"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/step"
)

// An attempt is what the engine notes of one try at a step of a firing. It is what makes an effect happen once:
// all that the effect depends on is stored before it, so a second try does the very same thing.
type attempt struct {
	// witness and inputTime are what the input was computed from.
	witness   *witness
	inputTime time.Time
	// plans and applies count the step's calls of Remember, and the objects that it has given to Apply.
	applies int
	plans   int

	acted, changedOutside bool
	// actedFirst means that the firing had changed nothing before this step.
	actedFirst bool
	// unsaved is the error that kept the progress from being stored, which is no fault of the step's.
	unsaved error
	// vanished names an object that the firing applied, and that the step looked for in vain.
	vanished string
}

func (h *host) firing() *plugin.Firing {
	f := h.run.firing
	return &plugin.Firing{ID: f.Seed, Scope: f.scope, IsTick: f.isTick, Key: h.Key(), InFinally: f.inFinally, BeforeEffect: h.beforeEffect}
}

// build computes the input. After an effect it does so from the self and the time that it saw then.
func (h *host) build() (built step.Step, err error) {
	r, evaluate := h.run, func() { built, err = h.step.Plugin.Input.Build(h.at.scope) }
	if h.inputTime = r.began; r.firing == nil {
		evaluate()
	} else {
		h.inputTime = r.Calls.RequestTime(h.at.path, r.now())
		h.witness = r.witnessed(h.at.record, h.inputTime, evaluate)
	}
	return built, err
}

func (h *host) overdue() bool {
	f, deadline := h.run.firing, h.at.limit.at
	return f != nil && !f.inFinally && !deadline.IsZero() && !h.Now().Before(deadline)
}

func (h *host) beforeEffect(context.Context) error {
	r, record := h.run, h.at.record
	if h.overdue() {
		return errOverdue
	}
	if err := r.testify(h.witness, record); err != nil {
		return err
	}
	if err := r.makeRoom(0); err != nil {
		return err
	}
	if !r.firing.Acted {
		r.firing.Acted, h.actedFirst = true, true
		r.Journal.Touch()
	}
	h.unsaved = r.checkpoint()
	h.acted = h.acted || h.unsaved == nil
	return h.unsaved
}

// inFiring says what a plugin's ending means where a step is not simply run again from the start.
func (h *host) inFiring(e Ending, wrote bool) Ending {
	anew, final := outcome.Traits(e.Err)
	switch {
	case h.unsaved != nil && errors.Is(e.Err, h.unsaved):
	case e.Kind == outcome.Waiting && h.vanished != "":
		e = EndingOf(outcome.Terminalf("%s was applied by this run and has been deleted since, so the wait cannot end", h.vanished))
	case e.Kind == outcome.Retry && (anew || final || h.at.impatient):
		e.Kind, e.anew = outcome.Terminal, anew
		e.Err = &outcome.Error{Kind: outcome.Terminal, Reason: e.Reason, Err: e.Err}
	}
	if f := h.run.firing; h.actedFirst && !wrote && !h.changedOutside && (final || !h.acted) {
		// The server refused outright, or was never asked.
		f.Acted = false
	} else if f.Acted {
		f.Seen = nil
	}
	return e
}

func (h *host) Key() string {
	if h.run.firing == nil {
		return ""
	}
	sum := sha256.Sum256([]byte("key " + h.at.path))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:20]))
}

func (h *host) Remember(plan func() ([]byte, error)) ([]byte, error) {
	record := h.at.record
	if record == nil {
		return plan()
	}
	if h.plans < len(record.Plans) {
		h.plans++
		return record.Plans[h.plans-1], nil
	}
	planned, err := plan()
	if err != nil {
		return nil, err
	}
	record.Plans = append(record.Plans, nil)
	if err := h.run.keep(&record.Plans[h.plans], planned); err != nil {
		record.Plans = record.Plans[:h.plans]
		return nil, err
	}
	h.plans++
	h.run.Journal.Touch()
	return planned, nil
}

func (h *host) Foresee(output any) {
	if h.at.record == nil || !h.step.OutputRead {
		return
	}
	if normal, err := value.Normalize(output); err == nil {
		h.at.record.Output = progress.Encode(normal, h.run.Env.Secrets)
		h.run.grown += len(h.at.record.Output)
		h.run.Journal.Touch()
	}
}
