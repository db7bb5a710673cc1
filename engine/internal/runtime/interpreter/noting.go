package interpreter

import (
	"errors"
	"fmt"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// A noting follows answers to requests that have changed something, as far as the last step that reads them. A subject
// that leaves must get there too, or its teardown would not know what the requests have made.
type noting struct {
	// asker is the step whose answer is read latest, or nil.
	asker *program.Step
	// finished is the highest ordinal of a step that has finished in this run.
	finished int
}

// notingOf begins with the answers that onces have had in earlier runs.
func notingOf(s Setting) noting {
	if s.Journal == nil {
		return noting{}
	}
	return notingAmong(s.Program.Steps, s.Journal.Progress().Answered)
}

// notingAmong begins with those of the steps whose keys are among the answered.
func notingAmong(steps []*program.Step, answered map[string]bool) (n noting) {
	if len(answered) == 0 {
		return n
	}
	for _, step := range program.AllSteps(program.Steps(steps)) {
		if answered[step.Key] {
			n.answered(step)
		}
	}
	return n
}

func (n *noting) answered(s *program.Step) {
	if s.LastReader > n.lastReader() {
		n.asker = s
	}
}

func (n *noting) lastReader() int {
	if n.asker == nil {
		return 0
	}
	return n.asker.LastReader
}

func (n *noting) incomplete() bool { return n.finished < n.lastReader() }

// shortfall is the failure to report if a leaving subject's steps have stopped before an answer was read.
func (n *noting) shortfall(stop Ending) Ending {
	if !n.incomplete() || stop.Kind == outcome.Finished || errors.Is(stop.Err, errHeldBack) {
		return Ending{}
	}
	const message = "its request was answered, but the subject is leaving before the steps have read that answer, " +
		"so the teardown may miss what it made; they stopped at step %s: %w"
	return Ending{Kind: outcome.Terminal, Err: fmt.Errorf(message, stop.Step, stop.Err), Step: n.asker.Label, Reason: "AnswerUnread"}
}
