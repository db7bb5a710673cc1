package interpreter

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"strings"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// An attempt is one try at a plugin step. In a firing it is what makes an effect happen once: all that the effect
// depends on is stored before it, so a second try does the very same thing.
type attempt struct {
	step     *program.Step
	at       place
	firing   *firing
	recorder *recorder
	timeouts *timeouts

	// snapshot and inputTime are what the input was computed from.
	snapshot  *snapshot
	inputTime time.Time
	// plans counts the step's calls of Remember.
	plans int
	// acted means that the step may have had an effect, and changedOutside that it had one on an outside service.
	acted, changedOutside bool
	// answered means that the step has been given the answer to a request that changes something.
	answered bool
	// actedFirst means that the firing had changed nothing before this step.
	actedFirst bool
	// unsaved is the error that kept the progress from being stored, which is no fault of the step's.
	unsaved error
	// vanished names an object that the firing applied, and that the step looked for in vain.
	vanished string
}

func (a *attempt) storeBeforeEffect(ctx context.Context) error {
	if a.timeouts.overdue(a.at) {
		return errOverdue
	}
	if err := a.recorder.keepSnapshot(a.snapshot, a.at.record); err != nil {
		return err
	}
	if err := a.recorder.makeRoom(0); err != nil {
		return err
	}
	if !a.firing.Acted {
		a.firing.Acted, a.actedFirst = true, true
		a.recorder.Touch()
	}
	a.unsaved = a.recorder.checkpoint(ctx)
	a.acted = a.acted || a.unsaved == nil
	return a.unsaved
}

// conclude says what a plugin's ending means in a firing, where some waits and errors can never end by themselves.
func (a *attempt) conclude(e Ending, wrote bool) Ending {
	if a.answered && e.Kind != outcome.Pending {
		a.at.record.Asked = false
	}
	anew, final := outcome.Traits(e.Err)
	switch {
	case a.unsaved != nil && errors.Is(e.Err, a.unsaved):
	case e.Kind == outcome.Waiting && a.vanished != "":
		const message = "%s was applied by this run and has been deleted since, so the wait cannot end"
		e = EndingOf(outcome.Terminalf(message, a.vanished))
	case e.Kind == outcome.Retry && (anew || final || a.at.oneTry):
		e.Kind, e.anew = outcome.Terminal, anew
		e.Err = &outcome.Error{Kind: outcome.Terminal, Reason: e.Reason, Err: e.Err}
	}
	if a.actedFirst && !wrote && !a.changedOutside && (final || !a.acted) {
		// The server refused outright, or was never asked, so the firing has still changed nothing.
		a.firing.Acted = false
	} else if a.firing.Acted {
		a.firing.Seen = nil
	}
	return e
}

func (a *attempt) Key() string {
	if !a.firing.active() {
		return ""
	}
	return keyAt(a.at)
}

func keyAt(at place) string {
	sum := sha256.Sum256([]byte("key " + at.path))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:20]))
}

func (a *attempt) Remember(plan func() ([]byte, error)) ([]byte, error) {
	record := a.at.record
	if record == nil {
		return plan()
	}
	if a.plans < len(record.Plans) {
		a.plans++
		return record.Plans[a.plans-1], nil
	}
	planned, err := plan()
	if err != nil {
		return nil, err
	}
	record.Plans = append(record.Plans, nil)
	if err := a.recorder.keep(&record.Plans[a.plans], planned); err != nil {
		record.Plans = record.Plans[:a.plans]
		return nil, err
	}
	a.plans++
	a.recorder.Touch()
	return planned, nil
}

func (a *attempt) Foresee(output any) {
	if a.at.record == nil || a.step.ID == "" {
		return
	}
	switch normal, err := value.Normalize(output); {
	case err != nil:
	case !a.step.Needed():
		a.recorder.grown += a.recorder.reserve.keep(a.step, a.at, normal)
	default:
		a.at.record.Output = progress.Encode(normal, a.recorder.env.Secrets)
		a.recorder.grown += len(a.at.record.Output)
		a.recorder.Touch()
	}
}
