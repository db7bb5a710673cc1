package controller

import (
	"sync"
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
)

// noSubject is the key of a coalesced watch's runs, and of the ticks of a workflow that has no subjects.
var noSubject = kube.Key{}

type queue = workqueue.Queue[*subject]

// A wiring connects tasks to the things that wake them. All subjects of a workflow share one.
type wiring struct {
	queue  *queue
	cache  *cache.Cache
	calls  slowcall.Pool
	guards leftGuards
}

// mostLeftGuards bounds the memory that a mass deletion leaves behind.
const mostLeftGuards = 256

// leftGuards keeps the loop guards of subjects that have just gone, in case they come straight back.
type leftGuards struct {
	mu    sync.Mutex
	byKey map[kube.Key]ownership.LoopGuard
}

func (l *leftGuards) keep(s *subject) {
	guard, worthKeeping := s.guard.Outlast()
	if !worthKeeping {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byKey == nil || len(l.byKey) == mostLeftGuards {
		l.byKey = map[kube.Key]ownership.LoopGuard{}
	}
	l.byKey[s.key] = guard
}

func (l *leftGuards) take(key kube.Key) ownership.LoopGuard {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.byKey, key)
	return l.byKey[key]
}

// A subject is what the controller remembers of one key between visits. Only the worker that has the key touches it.
type subject struct {
	key    kube.Key
	wiring *wiring
	// heard is all the news since the record was made.
	heard workqueue.News
	// uid is that of the object which last matched a trigger. It is empty if none has since the workflow started.
	uid string
	// leaving is the UID of the object that was last seen being torn down.
	leaving string
	// tornDown keeps a finished teardown from running again while the deletes after it are retried.
	tornDown bool
	// teardownStopped means that the teardown has waited or failed, and so may now be in a write loop of its own.
	teardownStopped bool
	// unstamped means that the subject seems to come from a backup without stamps, and no reconcile has finished since.
	unstamped bool
	paused    bool

	// main runs reconciles and the teardown. The other tasks exist only while they are needed.
	main, timers *task
	ticks        map[string]*task
	mail         *mailTask
	// timerFailure is what the ready condition says of timers and ticks. It and its reason have secrets masked.
	timerFailure       interpreter.Ending
	timerFailureReason string
	// lastTick and nextTick cover all its timers, in Unix seconds.
	lastTick, nextTick int64
	// delay is nil unless a debounce is putting the reconcile off.
	delay *delay
	guard ownership.LoopGuard
	// owed are the calls whose answers must be stored, and asker is set while there are any.
	owed  slowcall.Owed
	asker *asker
	// part is what its main task last ran.
	part interpreter.Part
}

func (w *wiring) newSubject(key kube.Key) *subject {
	s, kind := &subject{key: key, wiring: w, guard: w.guards.take(key)}, taskstate.Reconcile
	if key == workqueue.Housekeeping {
		kind = taskstate.Housekeeping
	}
	s.main = s.newTask(kind)
	return s
}

// awaitsStoring reports whether one of its ticks or onces has sent a request whose answer is not stored yet.
func (s *subject) awaitsStoring() bool { return s.asker != nil && s.owed.Any() }

// wake asks for a reconcile, and revisit only for a visit, in which each task looks at its own events.
func (s *subject) wake()    { s.wiring.queue.Wake(s.key) }
func (s *subject) revisit() { s.wiring.queue.Add(s.key, workqueue.News{}) }

// reset forgets the object that had the key, so that a new one of the same name starts afresh.
func (s *subject) reset() {
	s.close()
	*s = subject{key: s.key, wiring: s.wiring, heard: workqueue.News{APIVersion: s.heard.APIVersion}}
	s.main, s.guard = s.newTask(taskstate.Reconcile), s.wiring.guards.take(s.key)
}

func (s *subject) closeTimers() {
	s.timers.close()
	for _, t := range s.ticks {
		t.close()
	}
	s.timers, s.ticks, s.timerFailure, s.lastTick, s.nextTick = nil, nil, interpreter.Ending{}, 0, 0
}

func (s *subject) close() {
	s.main.close()
	s.closeTimers()
	if s.mail != nil {
		s.mail.close()
	}
	s.owed.Close()
	s.wiring.guards.keep(s)
}

// A task is a subject's reconcile, the check of its timers, or one of its ticks. Each is woken, retried and reported by
// itself, so a tick does not cause a reconcile, and a reconcile does not cut a tick's back-off short.
type task struct {
	state  taskstate.State
	reader *cache.Reader
	memory ownership.Memory
	calls  slowcall.Calls
	// Other goroutines set changed when something that the task read changes, and due through alarm.
	changed, due atomic.Bool
	alarm        func()
	// cancels stop the alarms that are set, of which nextTry is the earliest.
	cancels []func()
	nextTry time.Time

	// reported is the last ending that was logged, and is nil before the first.
	reported *report
	// passed is the last report of errors that a run continued past before a later step stopped it.
	passed report

	// For a tick, timer is the key of its timer, and maskedTimer the same with secrets masked.
	timer, maskedTimer string
	// afterEdit means that this may be the timer's first tick since the workflow was edited.
	afterEdit bool
}

func (s *subject) newTask(kind taskstate.Kind) *task {
	// The callbacks run on other goroutines, and so must not read the subject.
	t, queue, key := &task{state: taskstate.State{Kind: kind}}, s.wiring.queue, s.key
	revisit := func() { queue.Add(key, workqueue.News{}) }
	raise := func(flag *atomic.Bool) func() {
		return func() {
			flag.Store(true)
			revisit()
		}
	}
	t.reader, t.alarm = s.wiring.cache.NewReader(raise(&t.changed)), raise(&t.due)
	t.calls = slowcall.Calls{Pool: &s.wiring.calls, Wake: revisit, Owed: &s.owed}
	return t
}

// takeEvents adds the task's own events to those given, and asks its state whether to run. self may be nil.
func (t *task) takeEvents(self *kube.Object, e taskstate.Events) (start taskstate.Start) {
	e.Changed, e.Due = t.changed.Swap(false), t.due.Swap(false)
	e.Due, e.Calling = t.calls.TakeNews() || e.Due, t.calls.InUse()
	if self != nil {
		e.Version = self.Version
	}
	if t.state, start = t.state.Wake(e); start.DropAnswers {
		t.calls.EndRun()
	}
	return start
}

func (t *task) cancelAlarms() {
	for _, cancel := range t.cancels {
		cancel()
	}
	t.cancels = nil
}

func (t *task) close() {
	if t != nil {
		t.cancelAlarms()
		t.calls.Close()
		t.reader.Close()
	}
}
