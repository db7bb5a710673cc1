package ownership

import (
	"context"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// Enter implements plugin.Session.
func (s *Session) Enter(firing *plugin.Firing) { s.firing = firing }

// Writes implements plugin.Session.
func (s *Session) Writes() int {
	writes := s.writes
	for _, far := range s.far {
		writes += far.writes
	}
	return writes
}

// Owed implements plugin.Session.
func (s *Session) Owed() []plugin.StatusChange { return s.owed }

// Owe takes up the status changes of an earlier run that did not get to write them.
func (s *Session) Owe(ctx context.Context, changes []plugin.StatusChange) {
	if s.run.Subject == nil {
		return
	}
	for _, change := range changes {
		_ = s.SetStatus(ctx, s.self, change) // For self it only changes memory.
	}
	s.owed, s.unowed = changes, nil
}

// BeforeEffect comes before each write that a step causes, and before no write that turns out needless.
func (s *Session) BeforeEffect(ctx context.Context) error {
	if s.home != nil {
		return s.home.BeforeEffect(ctx)
	}
	if s.firing != nil {
		if err := s.firing.BeforeEffect(ctx); err != nil {
			return err
		}
	}
	if s.config.HasTeardown {
		if err := s.holdSubject(ctx); err != nil {
			return err
		}
	}
	// A status that cannot be written must not keep a finally from undoing something.
	if err := s.Flush(ctx); s.firing == nil || !s.firing.InFinally {
		return err
	}
	return nil
}

// scopeOver is the scope of the mark for an object whose stored mark, if it has one of ours, is given.
// What a reconcile applies too stays the reconcile's.
func (a application) scopeOver(stored mark.Mark) string {
	if a.firing == nil {
		return ""
	}
	if stored.Workflow != "" && !stored.Released && stored.Scope == "" && (a.firing.IsTick || a.named[a.key]) {
		return ""
	}
	return a.firing.Scope
}
