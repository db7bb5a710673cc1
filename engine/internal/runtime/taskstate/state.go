// Package taskstate decides when a task runs, and what follows from how its run ends.
//
// The decisions are pure functions. Each takes a State and an event, and returns the next State and what to do.
// Package controller gathers the events and does what it is told. docs/architecture.md has a diagram of the phases.
package taskstate

// A Kind says what a task's runs do.
type Kind uint8

const (
	// Reconcile runs a subject's steps, or its teardown.
	Reconcile Kind = iota
	// Timers begins the ticks of a subject that are due.
	Timers
	// Tick runs the steps of one tick.
	Tick
	// Housekeeping starts a workflow and looks after it.
	Housekeeping
)

// A Phase is what a task is waiting for between two runs.
type Phase uint8

const (
	// Resting follows a run that finished or waits. Any change starts the next, even one that the run itself made.
	Resting Phase = iota
	// Loading follows a run that needs a watch which has just started. The watch's first answer is not a change.
	Loading
	// Calling follows a run that needs the answer of an outside service.
	Calling
	// Conflicted follows a run whose write showed that the cache was behind. It is repeated soon, with no report.
	Conflicted
	// Failed follows a failure that a retry cannot mend. The run's own writes do not start the next.
	Failed
	// BackingOff follows a failure that is retried. The run's own writes do not cut the back-off short.
	BackingOff
	// Retrying is like BackingOff, but the steps did not fail themselves, so their own writes do start the next run.
	Retrying
)

// Answers says how the next run treats the answers that outside services gave to earlier ones.
type Answers uint8

const (
	// Current answers, if there are any, belong to a run that has yet to end.
	Current Answers = iota
	// Outdated answers were asked for before something changed. Once the run has used them, another asks again.
	Outdated
	// Reused answers are kept for the run that the last one's own writes cause. Asking again could bring a new answer
	// to write, and so on for ever.
	Reused
)

// Finality says whether the brake can rely on the objects that a task's last run asked to delete.
type Finality uint8

const (
	// Final means that the task will not run again unless something changes.
	Final Finality = iota
	// Provisional means that it will soon run again, and may then choose other objects.
	Provisional
	// Unfinished means that the run has yet to reach its end.
	Unfinished
)

// A State is all that the decisions know of a task. With only a Kind, it is a task that has never run.
type State struct {
	Kind     Kind
	Phase    Phase
	Answers  Answers
	Finality Finality
	// Debouncing means that a reconcile is wanted, and waits for changes to pause.
	Debouncing bool
	// Prompted means that a timer or an outside service has woken the task since the loop guard last judged a run.
	Prompted bool
	// Failures and Conflicts count the runs in a row that ended so.
	Failures, Conflicts int
	// Seen is the subject's version when the task last looked, and Written its version after the last run's own writes.
	Seen, Written string
}
