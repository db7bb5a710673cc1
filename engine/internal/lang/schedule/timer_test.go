package schedule

import (
	"fmt"
	"testing"
	"time"
)

var since = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func specOf(t *testing.T, fields map[string]any) *Timer {
	t.Helper()
	spec := &Timer{}
	for _, name := range TimerFields {
		if err := spec.Set(name, fields[name]); err != nil {
			t.Fatal(err)
		}
	}
	return spec
}

func TestDue(t *testing.T) {
	for _, c := range []struct {
		fields      map[string]any
		now, slot   time.Duration
		wantDropped bool
	}{
		{map[string]any{"every": "1h"}, time.Hour - time.Second, 0, false},
		{map[string]any{"every": "1h"}, time.Hour, time.Hour, false},
		{map[string]any{"every": "1h"}, 720*time.Hour + 30*time.Minute, 720 * time.Hour, false},
		{map[string]any{"every": "1h", "missed": "skip"}, 61 * time.Minute, time.Hour, false},
		{map[string]any{"every": "1h", "missed": "skip"}, 61*time.Minute + time.Second, time.Hour, true},
		{map[string]any{"schedule": "@daily"}, time.Hour, 0, false},
		{map[string]any{"schedule": "@daily", "timeZone": "Asia/Tokyo", "missed": "skip"}, 48 * time.Hour, 39 * time.Hour, true},
	} {
		want := since.Add(c.slot)
		if c.slot == 0 {
			want = time.Time{}
		}
		if slot, dropped := specOf(t, c.fields).Due("t", since, since.Add(c.now)); !slot.Equal(want) || dropped != c.wantDropped {
			t.Errorf("%v after %s: got %s, dropped %t", c.fields, c.now, slot, dropped)
		}
	}
}

// A slot that is late only by its jitter has not been missed.
func TestJitterSpreadsTimersAndDropsNoSlot(t *testing.T) {
	spec := specOf(t, map[string]any{"schedule": "@hourly", "jitter": "10m", "missed": "skip"})
	first, minutes := since.Add(time.Hour), map[time.Duration]bool{}
	for i := range 100 {
		name := fmt.Sprint("subject-", i)
		due := spec.Next(name, since)
		minutes[due.Sub(first)/time.Minute] = true
		early, _ := spec.Due(name, since, due.Add(-time.Nanosecond))
		slot, dropped := spec.Due(name, since, due)
		if due.Before(first) || due.Sub(first) >= 10*time.Minute || !early.IsZero() || !slot.Equal(first) || dropped {
			t.Errorf("%s is due at %s, for the slot %s", name, due, slot)
		}
	}
	if len(minutes) < 10 {
		t.Errorf("100 timers fall in only %d of 10 minutes", len(minutes))
	}
}
