package controller

import (
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
)

var (
	// noSubject is the key of a coalesced watch's runs, and of the ticks of a workflow that has no subjects.
	noSubject = kube.Key{}
	// upkeepKey is that of the workflow's own housekeeping. No object can have this name.
	upkeepKey = kube.Key{Name: "/"}
)

// A subject is what the controller holds for one key between turns. Only the worker that has the key touches it.
type subject struct {
	key kube.Key
	// heard is all the news since the record was made.
	heard news
	// uid is that of the object which last matched, and is empty if none has since the workflow started.
	uid string
	// leaving is that of the object which was last seen on its way out.
	leaving string
	// tornDown keeps a teardown from running again while the deletes after it are retried.
	tornDown bool
	// unstamped means that it seems to come from a backup that had no stamps, until a reconcile has got to its end.
	unstamped bool
	// vetted means that the last turn found all its objects accounted for.
	vetted bool

	// main is the track of reconciles and the teardown. The others exist only while they are needed.
	main, timers *track
	ticks        map[string]*track
	// timerTrouble is what the ready condition has to say of timers and ticks. Its text is masked.
	timerTrouble  interpreter.Ending
	troubleReason string
	// lastTick and nextTick are of all its timers, in Unix seconds.
	lastTick, nextTick int64
	paused             bool
	// delay is nil unless a debounce keeps the reconcile back.
	delay *delay
	guard ownership.LoopGuard
}

// A track is one line of runs of a subject. Each is woken, retried and reported by itself, so that a tick
// does not cause a reconcile, nor a reconcile cut a tick's back-off short.
type track struct {
	// timer is the key of the timer whose tick this is, if any.
	timer string
	// afterEdit means that it is the timer's first tick since the workflow was edited, or may be.
	afterEdit bool
	// shown is that with secrets masked.
	shown  string
	reader *cache.Reader
	memory ownership.Memory
	calls  slowcall.Calls
	// changed is set when something that it read changes, and due when a timer fires.
	changed, due atomic.Bool
	// alarm sets due and queues the subject.
	alarm func()
	// stirred means that the last turn was taken for a change. Only a debounce asks.
	stirred bool
	// prompted means that a timer fired or a call was answered since the last reconcile.
	prompted bool
	// outdated means that something changed while calls were in flight, so their answers may be old.
	outdated bool
	// reusing means that the answers are kept for the run that the last one's own writes cause. Asking again could
	// get a new answer to write, and so on for ever.
	reusing bool

	// version is that of the subject when the last run began, and echo its version after that run's own writes.
	version, echo string
	// failed means that the echo is no reason to run, as it would cut the back-off short.
	failed bool
	// loading means that the last run waited for a watch, whose arrival is no change.
	loading bool
	answer  answer
	// failures and conflicts count the runs in a row that ended so.
	failures, conflicts int
	// reported is the last ending that was logged, and is nil before the first.
	reported *report
	// passed is what was last reported of errors that a run continued past before it stopped.
	passed  report
	cancels []func()
	// nextTry is when a run that waits or failed is repeated, if nothing changes.
	nextTry time.Time
}

func (w *workflow) newSubject(key kube.Key) *subject {
	return &subject{key: key, main: w.newTrack(key)}
}

func (w *workflow) newTrack(key kube.Key) *track {
	t := &track{}
	raise := func(flag *atomic.Bool) func() {
		return func() {
			flag.Store(true)
			w.queue.add(key, news{})
		}
	}
	t.reader, t.alarm = w.cache.NewReader(raise(&t.changed)), raise(&t.due)
	t.calls = slowcall.Calls{Pool: &w.calls, Wake: func() { w.queue.add(key, news{}) }}
	return t
}

// takeTurn reports whether the track has a reason to run, given the subject as it is now, and clears the reasons.
// Being woken is such a reason, but none to call outside again.
func (t *track) takeTurn(self *kube.Object, woken bool) bool {
	changed, due := t.changed.Swap(false), t.due.Swap(false)
	due = t.calls.TakeNews() || due
	if self != nil && self.Version != t.version {
		changed, woken = changed || self.Version != t.echo, woken || !t.failed
		t.version = self.Version
	}
	if t.reusing && (changed || due) {
		t.calls.EndRun()
	}
	t.outdated = t.outdated || changed && !t.loading && t.calls.InUse()
	t.stirred, t.prompted = changed && !t.loading, t.prompted || due
	run := changed || due || woken
	t.reusing = t.reusing && !run
	return run
}

func (t *track) stopTimers() {
	for _, cancel := range t.cancels {
		cancel()
	}
	t.cancels = nil
}

func (t *track) close() {
	if t != nil {
		t.stopTimers()
		t.calls.Close()
		t.reader.Close()
	}
}

func (s *subject) closeTimers() {
	s.timers.close()
	for _, t := range s.ticks {
		t.close()
	}
	s.timers, s.ticks, s.timerTrouble = nil, nil, interpreter.Ending{}
	s.lastTick, s.nextTick = 0, 0
}

func (s *subject) close() {
	s.main.close()
	s.closeTimers()
}
