// Package timer says when a cron trigger's timer is due. It has no clock and stores nothing.
package timer

import (
	"errors"
	"fmt"
	"hash/fnv"
	"time"

	"flowd.dev/flowd/engine/internal/schedule"
	"flowd.dev/flowd/engine/internal/value"
)

const (
	defaultTimeout = time.Hour
	// tolerance is how late a slot may be before `missed: skip` drops it.
	tolerance = time.Minute
	// shortest keeps tick.id, which has whole seconds, distinct.
	shortest = time.Second
)

// Fields are those of `cron`, in the order in which Set wants them.
var Fields = []string{"timeZone", "schedule", "every", "missed", "jitter", "timeout"}

// A Spec is the fields of one timer, evaluated.
type Spec struct {
	zone     *time.Location
	schedule *schedule.Schedule
	text     string
	every    time.Duration
	skip     bool
	jitter   time.Duration
	timeout  time.Duration
}

// Set takes one field. Nil leaves it at its default.
func (s *Spec) Set(field string, v any) (err error) {
	if value.IsNil(v) {
		return nil
	}
	text, isText := v.(string)
	switch {
	case field == "every":
		if s.every, err = value.PositiveDuration(v); err == nil && s.every < shortest {
			err = fmt.Errorf("must be at least %s, not %s", shortest, s.every)
		}
	case field == "jitter" && text == "0s":
	case field == "jitter":
		s.jitter, err = value.PositiveDuration(v)
	case field == "timeout":
		s.timeout, err = value.PositiveDuration(v)
	case !isText:
		err = fmt.Errorf("must be a string, not %s", value.TypeName(v))
	case field == "timeZone":
		s.zone, err = schedule.Zone(text)
	case field == "schedule":
		s.text = text
		s.schedule, err = schedule.Parse(text, s.location())
	case text == "skip" || text == "latest":
		s.skip = text == "skip"
	default:
		err = fmt.Errorf("must be latest or skip, not %q", text)
	}
	return err
}

// Check is for when all fields are set.
func (s *Spec) Check() error {
	if (s.schedule == nil) == (s.every == 0) {
		return errors.New("a cron needs exactly one of schedule and every")
	}
	return nil
}

func (s *Spec) location() *time.Location {
	if s.zone == nil {
		return time.UTC
	}
	return s.zone
}

// Identity changes whenever the slots do. It is stored.
func (s *Spec) Identity() string {
	if s.schedule == nil {
		return "every " + s.every.String()
	}
	return s.text + " " + s.location().String()
}

// Timeout is the longest that a tick may take.
func (s *Spec) Timeout() time.Duration {
	if s.timeout == 0 {
		return defaultTimeout
	}
	return s.timeout
}

// delay is the same each time for one name.
func (s *Spec) delay(name string) time.Duration {
	if s.jitter == 0 {
		return 0
	}
	hash := fnv.New64a()
	fmt.Fprint(hash, name)
	return time.Duration(hash.Sum64() % uint64(s.jitter))
}

// Due returns the latest slot after since that has come, or the zero time, and whether it is to be dropped as missed.
// The name, which is the timer's own, fixes its jitter.
func (s *Spec) Due(name string, since, now time.Time) (slot time.Time, dropped bool) {
	now = now.Add(-s.delay(name))
	if s.schedule != nil {
		slot, _ = s.schedule.Latest(since, now)
	} else if passed := now.Sub(since) / s.every; passed > 0 {
		slot = since.Add(passed * s.every)
	}
	return slot.UTC(), !slot.IsZero() && s.skip && now.Sub(slot) > tolerance
}

// Next returns when the first slot after since is due.
func (s *Spec) Next(name string, since time.Time) time.Time {
	if s.schedule != nil {
		return s.schedule.Next(since).Add(s.delay(name))
	}
	return since.Add(s.every + s.delay(name))
}
