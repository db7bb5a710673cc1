package taskstate

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
)

func TestWake(t *testing.T) {
	// The last run began at version 1 of the subject, and its own write made version 2.
	in := func(phase Phase) State { return State{Phase: phase, Seen: "1", Written: "2"} }
	with := func(s State, change func(*State)) State { change(&s); return s }
	seen := func(s State, version string) State { s.Seen = version; return s }
	prompted := func(s State) State { s.Prompted = true; return s }
	reused := with(in(Resting), func(s *State) { s.Answers = Reused })
	tick := with(in(BackingOff), func(s *State) { s.Kind, s.Failures = Tick, 1 })
	run, forChange := Start{Run: true}, Start{Run: true, ForChange: true}
	for name, c := range map[string]struct {
		from   State
		events Events
		to     State
		start  Start
	}{
		"a new subject runs":            {State{}, Events{Version: "1"}, State{Seen: "1"}, forChange},
		"nothing has happened":          {in(Resting), Events{Version: "1"}, in(Resting), Start{}},
		"woken":                         {in(Failed), Events{Version: "1", Woken: true}, in(Failed), run},
		"something that it read":        {in(BackingOff), Events{Changed: true}, in(BackingOff), forChange},
		"a timer":                       {in(Resting), Events{Due: true}, prompted(in(Resting)), run},
		"another's write, resting":      {in(Resting), Events{Version: "3"}, seen(in(Resting), "3"), forChange},
		"another's write, failed":       {in(Failed), Events{Version: "3"}, seen(in(Failed), "3"), forChange},
		"another's write, backing off":  {in(BackingOff), Events{Version: "3"}, seen(in(BackingOff), "3"), forChange},
		"its own write, resting":        {in(Resting), Events{Version: "2"}, seen(in(Resting), "2"), run},
		"its own write, retrying":       {in(Retrying), Events{Version: "2"}, seen(in(Retrying), "2"), run},
		"its own write, conflicted":     {in(Conflicted), Events{Version: "2"}, seen(in(Conflicted), "2"), run},
		"its own write, failed":         {in(Failed), Events{Version: "2"}, seen(in(Failed), "2"), Start{}},
		"its own write, backing off":    {in(BackingOff), Events{Version: "2"}, seen(in(BackingOff), "2"), Start{}},
		"a failing tick's subject":      {tick, Events{Version: "3"}, tick, Start{}},
		"a watch has loaded":            {in(Loading), Events{Changed: true, Calling: true}, in(Loading), run},
		"a coalesced change, loading":   {in(Loading), Events{Matched: true}, in(Resting), forChange},
		"its own write reuses answers":  {reused, Events{Version: "2", Calling: true}, seen(in(Resting), "2"), run},
		"no reason keeps answers":       {reused, Events{Version: "1", Calling: true}, reused, Start{}},
		"a timer drops reused answers":  {reused, Events{Due: true}, prompted(in(Resting)), Start{Run: true, DropAnswers: true}},
		"a change drops reused answers": {reused, Events{Changed: true, Calling: true}, in(Resting), Start{true, true, true}},
		"a change during a call": {
			in(Calling), Events{Changed: true, Calling: true}, with(in(Calling), func(s *State) { s.Answers = Outdated }), forChange,
		},
		"a change during a tick's call": {tick, Events{Changed: true, Calling: true}, tick, forChange},
	} {
		if to, start := c.from.Wake(c.events); to != c.to || start != c.start {
			t.Errorf("%s: got %+v and %+v, want %+v and %+v", name, to, start, c.to, c.start)
		}
	}
}

func TestEnd(t *testing.T) {
	const ms = time.Millisecond
	stale, drop := Ending{Kind: outcome.Pending, Err: outcome.Stale(errors.New("conflict"))}, Next{DropAnswers: true}
	retry, dropAndRetry := Ending{Kind: outcome.Retry, Retry: true}, Next{Backoff: 250 * ms, DropAnswers: true}
	for name, c := range map[string]struct {
		from   State
		ending Ending
		report outcome.Kind
		to     State
		next   Next
	}{
		"finished": {State{Phase: BackingOff, Failures: 3, Conflicts: 2}, Ending{}, outcome.Finished, State{}, drop},
		"waiting":  {State{}, Ending{Kind: outcome.Waiting}, outcome.Waiting, State{}, drop},
		"wrote":    {State{}, Ending{Wrote: true, Version: "2"}, outcome.Finished, State{Answers: Reused, Written: "2"}, Next{}},
		"feedback": {State{}, Ending{Feedback: true}, outcome.Finished, State{Finality: Provisional}, drop},
		"outdated answers": {
			State{Answers: Outdated}, Ending{}, outcome.Finished, State{Finality: Provisional}, Next{DropAnswers: true, Again: true},
		},
		"terminal": {State{Failures: 2}, Ending{Kind: outcome.Terminal}, outcome.Terminal, State{Phase: Failed}, drop},
		"terminal, after a write to the subject": {
			State{}, Ending{Kind: outcome.Terminal, WroteSubject: true},
			outcome.Terminal, State{Phase: BackingOff, Answers: Reused, Failures: 1}, Next{Backoff: 250 * ms},
		},
		"retry": {State{}, retry, outcome.Retry, State{Phase: BackingOff, Finality: Provisional, Failures: 1}, dropAndRetry},
		"the fourth retry is final": {
			State{Failures: 3}, retry, outcome.Retry, State{Phase: BackingOff, Failures: 4}, Next{Backoff: 2000 * ms, DropAnswers: true},
		},
		"a preview's retry is final": {
			State{}, Ending{Kind: outcome.Retry, Retry: true, Preview: true}, outcome.Retry, State{Phase: BackingOff, Failures: 1}, dropAndRetry,
		},
		"waiting, past an error": {
			State{}, Ending{Kind: outcome.Waiting, Retry: true},
			outcome.Waiting, State{Phase: Retrying, Finality: Provisional, Failures: 1}, dropAndRetry,
		},
		"a write loop": {State{}, Ending{Kind: outcome.Terminal, Slowed: true}, outcome.Terminal, State{}, drop},
		"loading": {
			State{Failures: 2, Conflicts: quietConflicts}, Ending{Kind: outcome.Pending, Err: fmt.Errorf("step: %w", outcome.ErrSyncing)},
			outcome.Pending, State{Phase: Loading, Finality: Unfinished, Failures: 2, Conflicts: quietConflicts}, Next{},
		},
		"calling": {
			State{Answers: Outdated}, Ending{Kind: outcome.Pending, Err: outcome.ErrCalling},
			outcome.Pending, State{Phase: Calling, Answers: Outdated, Finality: Unfinished}, Next{},
		},
		"calling, as a step's failure that wrote to the subject": {
			State{Seen: "1"}, Ending{Kind: outcome.Retry, Err: fmt.Errorf("step: %w", outcome.ErrCalling), Version: "2"},
			outcome.Pending, State{Phase: Calling, Finality: Unfinished, Seen: "2", Written: "2"}, Next{},
		},
		"a conflict": {
			State{Conflicts: 1}, stale, outcome.Pending, State{Phase: Conflicted, Finality: Unfinished, Conflicts: 2}, Next{Backoff: 40 * ms},
		},
		"too many conflicts": {
			State{Conflicts: quietConflicts}, stale,
			outcome.Retry, State{Phase: Retrying, Finality: Provisional, Failures: 1, Conflicts: quietConflicts}, dropAndRetry,
		},
	} {
		to, next := c.from.End(c.ending)
		if report := c.from.Report(c.ending.Kind, c.ending.Err); report != c.report || to != c.to || next != c.next {
			t.Errorf("%s: got %v, %+v and %+v, want %v, %+v and %+v", name, report, to, next, c.report, c.to, c.next)
		}
	}
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	var s State
	var pauses []time.Duration
	for range 100 {
		var next Next
		s, next = s.End(Ending{Kind: outcome.Retry, Retry: true})
		pauses = append(pauses, next.Backoff)
	}
	if pauses[1] != 500*time.Millisecond || pauses[10] != 256*time.Second || pauses[11] != 5*time.Minute || !slices.IsSorted(pauses) {
		t.Errorf("the pauses are %v", pauses)
	}
}

func TestDebounce(t *testing.T) {
	const quiet = 5 * time.Second
	change := Start{Run: true, ForChange: true}
	for name, c := range map[string]struct {
		before   bool
		start    Start
		debounce Debounce
		after    bool
		delay    Delay
	}{
		"no debounce":             {false, change, Debounce{}, false, Delay{Run: true}},
		"no reason to run":        {false, Start{}, Debounce{Quiet: quiet}, false, Delay{}},
		"a timer is not put off":  {false, Start{Run: true}, Debounce{Quiet: quiet}, false, Delay{Run: true}},
		"a change":                {false, change, Debounce{Quiet: quiet}, true, Delay{Restart: true, Pause: quiet}},
		"another change":          {true, change, Debounce{Quiet: quiet, Waited: quiet}, true, Delay{Restart: true, Pause: quiet}},
		"a timer joins the wait":  {true, Start{Run: true}, Debounce{Quiet: quiet}, true, Delay{}},
		"changes never pause":     {true, change, Debounce{Quiet: quiet, Waited: 49 * time.Second}, true, Delay{Restart: true, Pause: time.Second}},
		"the pause is over":       {true, Start{}, Debounce{Quiet: quiet, Over: true}, false, Delay{Run: true}},
		"a change as it was over": {true, change, Debounce{Quiet: quiet, Over: true}, false, Delay{Run: true}},
	} {
		if s, delay := (State{Debouncing: c.before}).Debounce(c.start, c.debounce); s.Debouncing != c.after || delay != c.delay {
			t.Errorf("%s: got %t and %+v, want %t and %+v", name, s.Debouncing, delay, c.after, c.delay)
		}
	}
}
