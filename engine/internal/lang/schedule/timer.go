package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
)

const (
	defaultTimeout = time.Hour
	// tolerance is how late a slot may be before `missed: skip` drops it.
	tolerance = time.Minute
	// shortest is the least interval, so that two ticks never share a tick.id, which has whole seconds.
	shortest = time.Second
)

// TimerFields are those of `cron`, in the order in which Set wants them.
var TimerFields = []string{"timeZone", "schedule", "every", "missed", "jitter", "timeout"}

// A Timer is the fields of one timer, evaluated.
type Timer struct {
	zone     *time.Location
	schedule *Schedule
	text     string
	every    time.Duration
	skip     bool
	jitter   time.Duration
	timeout  time.Duration
}

// Set takes one field. Nil leaves it at its default.
func (t *Timer) Set(field string, v any) (err error) {
	if value.IsNil(v) {
		return nil
	}
	text, isText := v.(string)
	switch {
	case field == "every":
		if t.every, err = value.PositiveDuration(v); err == nil && t.every < shortest {
			err = fmt.Errorf("must be at least %s, not %s", shortest, t.every)
		}
	case field == "jitter" && text == "0s":
	case field == "jitter":
		t.jitter, err = value.PositiveDuration(v)
	case field == "timeout":
		t.timeout, err = value.PositiveDuration(v)
	case !isText:
		err = fmt.Errorf("must be a string, not %s", value.TypeName(v))
	case field == "timeZone":
		t.zone, err = Zone(text)
	case field == "schedule":
		t.text = text
		t.schedule, err = Parse(text, cmp.Or(t.zone, time.UTC))
	case text == "skip" || text == "latest":
		t.skip = text == "skip"
	default:
		err = fmt.Errorf("must be latest or skip, not %q", text)
	}
	return err
}

// Check refuses fields that do not go together. Call it after all have been set.
func (t *Timer) Check() error {
	if (t.schedule == nil) == (t.every == 0) {
		return errors.New("a cron needs exactly one of schedule and every")
	}
	return nil
}

// Identity changes whenever the slots do. It is stored.
func (t *Timer) Identity() string {
	if t.schedule == nil {
		return "every " + t.every.String()
	}
	return t.text + " " + cmp.Or(t.zone, time.UTC).String()
}

// Timeout is the longest that a tick may take.
func (t *Timer) Timeout() time.Duration { return cmp.Or(t.timeout, defaultTimeout) }

// delay is the jitter of the timer with this name. It is the same each time.
func (t *Timer) delay(name string) time.Duration {
	if t.jitter == 0 {
		return 0
	}
	hash := fnv.New64a()
	fmt.Fprint(hash, name)
	return time.Duration(hash.Sum64() % uint64(t.jitter))
}

// Due returns the latest slot after since that has come, or the zero time, and whether it is to be dropped as missed.
// The name, which is the timer's own, fixes its jitter.
func (t *Timer) Due(name string, since, now time.Time) (slot time.Time, dropped bool) {
	now = now.Add(-t.delay(name))
	if t.schedule != nil {
		slot, _ = t.schedule.Latest(since, now)
	} else if passed := now.Sub(since) / t.every; passed > 0 {
		slot = since.Add(passed * t.every)
	}
	return slot.UTC(), !slot.IsZero() && t.skip && now.Sub(slot) > tolerance
}

// Next returns when the first slot after since is due.
func (t *Timer) Next(name string, since time.Time) time.Time {
	if t.schedule != nil {
		return t.schedule.Next(since).Add(t.delay(name))
	}
	return since.Add(t.every + t.delay(name))
}
