package schedule

import (
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule is a series of instants, its slots. A fixed local time that a clock change skips has its slot at the
// change, and one that it repeats has only the first. A schedule for every hour follows the clock through both.
type Schedule struct {
	// spec is only ever given readings: what the local clock shows, as if that were UTC. If it were given the zone, it
	// would drop a time that a clock change skips and give a repeated one twice.
	spec *cron.SpecSchedule
	zone *time.Location
}

// Next gives the first slot strictly after a time, in UTC. There always is one.
func (s *Schedule) Next(after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	fixed := s.spec.Hour&everyHour != everyHour
	// Each round searches one stretch of time in which the zone's offset stays the same.
	for from := after.UTC().Add(time.Nanosecond); ; {
		start, end := s.stretch(from)
		offset := s.offset(from)
		earliest := from.Add(offset)
		if fixed && !start.IsZero() {
			// Go on from the reading just before the clock change, so that no slot is repeated or skipped.
			reached := start.Add(s.offset(start.Add(-time.Nanosecond)))
			if from.Equal(start) || reached.After(earliest) {
				earliest = reached
			}
		}
		slot := s.firstReading(earliest).Add(-offset)
		if slot.Before(from) {
			return from
		}
		if end.IsZero() || slot.Before(end) {
			return slot
		}
		from = end
	}
}

// Latest gives the last slot in (after, until], if there is one.
func (s *Schedule) Latest(after, until time.Time) (time.Time, bool) {
	latest := s.Next(after)
	if latest.After(until) {
		return time.Time{}, false
	}
	// No slot lies in (bound, until]. Slots are whole seconds, so none fits in less than one.
	for bound := until; bound.Sub(latest) >= time.Second; {
		middle := latest.Add(bound.Sub(latest) / 2)
		if slot := s.Next(middle); slot.After(until) {
			bound = middle
		} else {
			latest = slot
		}
	}
	return latest, true
}

// firstReading gives the first reading that matches, from earliest on.
func (s *Schedule) firstReading(earliest time.Time) time.Time {
	// The library gives up after five years, and 29 February can be eight away.
	for after := earliest.Add(-time.Nanosecond); ; after = after.AddDate(4, 0, 0) {
		if reading := s.spec.Next(after); !reading.IsZero() {
			return reading
		}
	}
}

// stretch gives the bounds of a time around t in which the offset does not change. A zero one is no bound.
func (s *Schedule) stretch(t time.Time) (start, end time.Time) {
	start, end = t.In(s.zone).ZoneBounds()
	if !end.IsZero() && !end.After(t) {
		// Where a zone's changes come from its rule, ZoneBounds ends a leap year a day early.
		end = end.Add(24 * time.Hour)
	}
	return start.UTC(), end.UTC()
}

func (s *Schedule) offset(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}
