package interpreter

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/samber/lo"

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

	// Deliveries sets these. Kept are the numbers of those that the subject has yet to deal with, and Dropped counts
	// those that it held for a webhook which is gone.
	Kept    []int64
	Dropped int
	Wakes   bool
}

// A Letter is a delivery with its number, and the keys of the triggers that it is for.
type Letter struct {
	*progress.Delivery
	Number   int64
	Triggers []string
}

// A paused subject fills its progress only this far with deliveries, so that their ticks have room.
const roomForHeld, roomForHeldExpanded = 256 << 10, 4 << 20

// A mailCheck goes through a subject's deliveries. It runs no step.
type mailCheck struct {
	timerCheck
	mail  *Mail
	at    place
	waits []Ending
}

// Deliveries begins a tick for each webhook that has a delivery and is not in a tick already, for Tick to run.
func Deliveries(ctx context.Context, setting Setting, mail *Mail) Result {
	w := newWalker(ctx, setting, Reconcile)
	c := &mailCheck{timerCheck: timerCheck{&w.vars, &w.recorder, &w.tally}, mail: mail, at: w.vars.start(setting.Program)}
	for key, t := range c.recorder.Progress().Timers {
		if !slices.ContainsFunc(setting.Program.Webhooks, func(hook *program.Webhook) bool { return hook.Key == key }) {
			mail.Dropped, t.Held = mail.Dropped+len(t.Held), nil
		}
	}
	for _, hook := range setting.Program.Webhooks {
		if hook.Tick == nil || slices.Contains(setting.Crons, hook.Tick) {
			c.takeHeld(hook)
			c.takeLetters(hook)
		}
	}
	return w.tally.result(combine(c.waits), Reconcile)
}

// timerOf gives a copy, which is zero if the webhook has had no delivery.
func (c *mailCheck) timerOf(hook *program.Webhook) progress.Timer {
	return lo.FromPtr(c.recorder.Progress().Timers[hook.Key])
}

// takeHeld goes on with the deliveries that the subject took while it was paused.
func (c *mailCheck) takeHeld(hook *program.Webhook) {
	for !c.mail.Paused && c.timerOf(hook).Firing == nil && len(c.timerOf(hook).Held) > 0 {
		t := c.recorder.Progress().Timers[hook.Key]
		held := t.Held
		t.Held = held[1:]
		if kept := c.deliver(hook, Letter{Delivery: &held[0].Delivery, Number: held[0].Number}); kept {
			t.Held = held
			return
		}
	}
}

func (c *mailCheck) takeLetters(hook *program.Webhook) {
	blocked := false
	for _, letter := range c.mail.Letters {
		t := c.timerOf(hook)
		if !slices.Contains(letter.Triggers, hook.Key) || letter.Number <= max(c.mail.Passed[hook.Key], t.Delivered) {
			continue
		}
		busy := !c.mail.Paused && (t.Firing != nil || len(t.Held) > 0)
		if blocked = blocked || busy || c.deliver(hook, letter); blocked {
			c.mail.Kept = append(c.mail.Kept, letter.Number)
		}
	}
}

// deliver deals with the next delivery of one webhook, unless that has to be kept for later.
func (c *mailCheck) deliver(hook *program.Webhook, letter Letter) (kept bool) {
	meant := true
	var err error
	if hook.If != nil {
		meant, err = hook.If.Eval(withRequest(c.at, letter.Delivery).scope)
	}
	switch {
	case err != nil, !meant:
	case hook.Tick == nil:
		c.mail.Wakes = true
	case c.mail.Paused:
		// In a suspended workflow no subject is waiting for room in the inbox.
		return c.vars.program.Suspend || !c.hold(hook, letter)
	default:
		if err = c.begin(hook, letter); err == nil {
			return false
		}
		if !outcome.IsPending(err) && len(c.recorder.Progress().Ticking()) > 0 {
			// There may be room for it when the other ticks have ended.
			return true
		}
	}
	if outcome.IsPending(err) {
		c.waits = append(c.waits, EndingOf(err))
		return true
	}
	if c.mail.Passed[hook.Key] = max(c.mail.Passed[hook.Key], letter.Number); err != nil {
		e := EndingOf(fmt.Errorf("delivery %q is passed over: %w", letter.ID, err))
		e.Step, e.Reason = hook.Key, "InvalidDelivery"
		c.tally.notice(e)
	}
	return false
}

// hold moves a delivery into a paused subject's progress, if it fits, so that it takes no room in the inbox.
func (c *mailCheck) hold(hook *program.Webhook, letter Letter) (fits bool) {
	all, t := c.recorder.Progress(), c.timerOf(hook)
	before := all.Timers[hook.Key]
	t.Cron, t.Delivered, t.Held = hook.Key, letter.Number, append(t.Held, progress.Held{Delivery: *letter.Delivery, Number: letter.Number})
	progress.Put(&all.Timers, hook.Key, &t)
	stored, expanded := c.recorder.Size()
	if fits = stored <= roomForHeld && expanded <= roomForHeldExpanded; !fits {
		progress.Put(&all.Timers, hook.Key, before)
	}
	return fits
}

func (c *mailCheck) begin(hook *program.Webhook, letter Letter) error {
	all, last, at := c.recorder.Progress(), c.timerOf(hook), c.at
	before := all.Timers[hook.Key]
	t := &progress.Timer{
		Cron: hook.Key, Number: last.Number + 1, Last: letter.Time, Delivered: max(last.Delivered, letter.Number),
		Former: last.Former, Held: last.Held, Failure: last.Failure,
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
