package taskstate

import "time"

// Events are what has happened to a task since it last looked.
type Events struct {
	// Changed means that something which its last run read has changed, or has loaded.
	Changed bool
	// Matched means that an object which a coalesced watch matches has changed.
	Matched bool
	// Due means that a timer has fired, a back-off is over, or an outside service has answered.
	Due bool
	// Woken asks for a run, but is no reason to call outside services again.
	Woken bool
	// Version is the subject's present version. It is empty if there is no subject, or it is gone.
	Version string
	// Calling means that the task has calls in flight, or answers that a run has yet to use.
	Calling bool
}

// A Start says what to do about some Events.
type Start struct {
	Run bool
	// ForChange means that a change is among the reasons to run, so a debounce applies.
	ForChange bool
	// DropAnswers means that the run must call outside services afresh.
	DropAnswers bool
}

// Wake decides whether a task runs.
func (s State) Wake(e Events) (State, Start) {
	if e.Matched && s.Phase == Loading {
		s.Phase = Resting
	}
	changed, woken := e.Changed || e.Matched, e.Woken
	// A change to the subject may end a tick's wait, but is no reason to retry a tick sooner.
	if e.Version != "" && e.Version != s.Seen && (s.Kind != Tick || s.Failures == 0) {
		changed = changed || e.Version != s.Written
		woken = woken || s.Phase != Failed && s.Phase != BackingOff
		s.Seen = e.Version
	}
	start := Start{Run: changed || e.Due || woken, ForChange: changed && s.Phase != Loading}
	switch {
	case s.Answers == Reused && start.Run:
		s.Answers, start.DropAnswers = Current, changed || e.Due
	// A tick never repeats a call that has been answered.
	case start.ForChange && e.Calling && s.Kind != Tick:
		s.Answers = Outdated
	}
	s.Prompted = s.Prompted || e.Due
	return s, start
}

// longestDebounce, times the quiet period, is how long changes that never pause can put a reconcile off.
const longestDebounce = 10

// A Debounce is how a trigger's debounce stands.
type Debounce struct {
	// Quiet is how long changes must pause. It is zero if there is no debounce, or this is the subject's first run.
	Quiet time.Duration
	// Waited is how long the reconcile has been put off so far, and Over means that the pause has ended.
	Waited time.Duration
	Over   bool
}

// A Delay says what to do about a reconcile that may be debounced.
type Delay struct {
	Run bool
	// Restart means that the pause begins again, and now lasts for Pause.
	Restart bool
	Pause   time.Duration
}

// Debounce decides whether a reconcile runs now, or once changes have paused.
func (s State) Debounce(start Start, d Debounce) (State, Delay) {
	switch {
	case !s.Debouncing && (d.Quiet == 0 || !start.ForChange):
		return s, Delay{Run: start.Run}
	case s.Debouncing && d.Over:
		s.Debouncing = false
		return s, Delay{Run: true}
	case !start.ForChange:
		return s, Delay{}
	}
	s.Debouncing = true
	return s, Delay{Restart: true, Pause: min(d.Quiet, longestDebounce*d.Quiet-d.Waited)}
}
