package controller

import (
	"flowd.dev/flowd/engine/internal/data/brake"
)

// A tick is the passing of time, which is never braked. But a timer's first tick after an edit is that edit at work.

// routineTimers gives the timers that have ticked since the last edit, or have begun since, and are now at rest.
func (p pass) routineTimers() (keys []string) {
	if p.journal == nil {
		return nil
	}
	edited := p.state.Record().Edited
	for key, t := range p.journal.Progress().Timers {
		if t.Firing == nil && (t.Last.After(edited) || t.Number == 0 && t.Since.After(edited)) {
			keys = append(keys, key)
		}
	}
	return keys
}

// causeOfTick is that of the deletes which follow from what a tick has written to its subject.
func (p pass) causeOfTick() brake.Cause {
	switch {
	case !p.program.Feedback.FromTicks:
		return brake.Meant
	case p.track.afterEdit:
		return brake.Edit
	case p.program.Feedback.FromTicksReads:
		return brake.Unknown
	}
	return brake.Meant
}
