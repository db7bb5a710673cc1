package interpreter

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// Mail is the deliveries that wait, as one subject finds them.
type Mail struct {
	// Letters have the oldest first.
	Letters []Letter
	// Passed holds, by trigger, the number of the last delivery that gave the subject no tick. It is not stored, so that
	// a delivery costs no write for the subjects that it is not meant for.
	Passed map[string]int64
	Paused bool

	// Deliveries sets these. Kept are the numbers of those that the subject has yet to deal with.
	Kept  []int64
	Wakes bool
}

// A Letter is a delivery with its number, and the keys of the triggers that it is for.
type Letter struct {
	*progress.Delivery
	Number   int64
	Triggers []string
	// Pressing means that it is in the way of new deliveries, and so cannot wait for a paused subject.
	Pressing bool
}

// Deliveries begins a tick for each webhook that has a delivery and is not in a tick already, for Tick to run.
func Deliveries(ctx context.Context, setting Setting, mail *Mail) Result {
	w := newWalker(ctx, setting, Reconcile)
	check, at := timerCheck{&w.vars, &w.recorder, &w.tally}, w.vars.start(setting.Program)
	var waits []Ending
	for _, hook := range setting.Program.Webhooks {
		if hook.Tick != nil && !slices.Contains(setting.Crons, hook.Tick) {
			continue
		}
		blocked := false
		for _, letter := range mail.Letters {
			t := check.recorder.Progress().Timers[hook.Key]
			if !slices.Contains(letter.Triggers, hook.Key) || letter.Number <= mail.Passed[hook.Key] || t != nil && letter.Number <= t.Delivered {
				continue
			}
			if blocked = blocked || t != nil && t.Firing != nil; !blocked {
				var e Ending
				if blocked, e = check.deliver(hook, letter, mail, at); e.Failed() {
					w.tally.notice(e)
				} else {
					waits = append(waits, e)
				}
			}
			if blocked {
				mail.Kept = append(mail.Kept, letter.Number)
			}
		}
	}
	return w.tally.result(combine(waits), Reconcile)
}

// deliver deals with the next delivery of one webhook, unless that has to be kept for later.
func (c timerCheck) deliver(hook *program.Webhook, letter Letter, mail *Mail, at place) (kept bool, e Ending) {
	meant, reason := true, "InvalidDelivery"
	var err error
	if hook.If != nil {
		meant, err = hook.If.Eval(withRequest(at, letter.Delivery).scope)
	}
	switch {
	case err != nil, !meant:
	case hook.Tick == nil:
		mail.Wakes = true
	case mail.Paused && !letter.Pressing:
		return true, Ending{}
	case mail.Paused:
		reason, err = "DeliveryDropped", outcome.Terminalf("the subject is paused, and too many deliveries are waiting")
	default:
		if err = c.beginDelivery(hook, letter, at); err == nil {
			return false, Ending{}
		}
	}
	if outcome.IsPending(err) {
		return true, EndingOf(err)
	}
	if mail.Passed[hook.Key] = letter.Number; err != nil {
		e = EndingOf(fmt.Errorf("delivery %q is passed over: %w", letter.ID, err))
		e.Step, e.Reason = hook.Key, reason
	}
	return false, e
}

func (c timerCheck) beginDelivery(hook *program.Webhook, letter Letter, at place) error {
	all := c.recorder.Progress()
	before := all.Timers[hook.Key]
	t := &progress.Timer{Cron: hook.Key, Number: 1, Last: letter.Time, Delivered: letter.Number}
	if before != nil {
		t.Number, t.Former, t.Failure = before.Number+1, before.Former, before.Failure
	}
	at.root = at.root.With("tick", tickVariable(t, fmt.Sprintf("-%d", t.Number)))
	captured, err := c.vars.capture(hook.Tick.Reads, at, noResults, false)
	if err != nil {
		return err
	}
	t.Firing = &progress.Firing{
		Seed: c.recorder.newSeed(c.vars.program, hook.Key), Variables: captured, Delivery: letter.Delivery, Timeout: hook.Timeout,
	}
	t.Firing.Record.Began = c.vars.now()
	progress.Put(&all.Timers, hook.Key, t)
	c.recorder.Touch()
	if err = c.recorder.makeRoom(captured.Size() + letter.Size()); err != nil {
		progress.Put(&all.Timers, hook.Key, before)
	}
	return err
}

// withRequest adds the variable request to a place, unless the delivery is nil.
func withRequest(at place, delivery *progress.Delivery) place {
	if delivery != nil {
		request := sync.OnceValue(func() any { return delivery.Variable() })
		at.root, at.scope = at.root.WithFunc("request", request), at.scope.WithFunc("request", request)
	}
	return at
}
