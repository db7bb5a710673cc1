// Package workqueue hands the keys of one workflow to workers. It does not know what a worker does with a key.
//
// A key is with one worker at a time, and all that happens to it meanwhile is folded into one further visit. Workers
// start on demand, so an idle workflow costs no goroutine. The queue also knows when every key has been visited since
// the start, and since a roll call, which housekeeping must know before it deletes or forgets anything.
package workqueue

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
)

// workers bounds the runs, and so the requests, that one workflow has in flight.
const workers = 16

// Housekeeping is the key of the workflow's own housekeeping. No object can have this name.
var Housekeeping = kube.Key{Name: "/"}

// News says why a key is in the queue. It adds up until a worker takes the key.
type News struct {
	// Woken asks for a reconcile. A trigger's event need not set it, since the subject's new version does that.
	Woken bool
	// Finalized means that the subject was seen with one of the workflow's finalizers.
	Finalized bool
	// Arrived means that the subject owns an object which was not known before.
	Arrived bool
	// Orphaning is the UID of the subject, if it was seen being deleted with --cascade=orphan.
	Orphaning string
	// APIVersion is the subject's, if a mark or stored progress named it.
	APIVersion string
}

// Add folds in later news.
func (n *News) Add(more News) {
	n.Woken, n.Finalized, n.Arrived = n.Woken || more.Woken, n.Finalized || more.Finalized, n.Arrived || more.Arrived
	n.APIVersion, n.Orphaning = cmp.Or(more.APIVersion, n.APIVersion), cmp.Or(more.Orphaning, n.Orphaning)
}

// A Standing says whether a key is a subject.
type Standing int

const (
	// Undecided means that it may have left, and that has not been dealt with yet.
	Undecided Standing = iota
	// Present means that it is a subject.
	Present
	// Departed means that it is not, and needs no further attention. The queue forgets it.
	Departed
	// Stray means that it is not, but has left something behind that waits for an approval.
	Stray
)

// A Result is what a worker found out in one visit.
type Result struct {
	Standing Standing
	Finality taskstate.Finality
	// Vetted means that the runs since the start have accounted for every object that the subject owns.
	Vetted bool
}

// Options are all required. R is the record that the caller keeps for each key.
type Options[R any] struct {
	// Create makes the record of a new key, and must not call the queue. Close is called when it is forgotten.
	Create func(kube.Key) R
	Close  func(R)
	Visit  func(R, News) Result
	// Mine picks the keys of this shard. The queue ignores all others.
	Mine func(kube.Key) bool
	// Queued is told of each change in the number of keys that wait for a worker.
	Queued func(more int)
	// Manual starts no workers. The caller then takes the keys with VisitNext.
	Manual bool
}

type entry[R any] struct {
	key                       kube.Key
	record                    R
	news                      News
	waiting, running, decided bool
	attendance
}

// A Queue is safe for concurrent use.
type Queue[R any] struct {
	options Options[R]
	// Sweeping wakes housekeeping when the last undecided key has been decided, and Vetting when the last is vetted.
	Sweeping, Vetting atomic.Bool

	mu      sync.Mutex
	entries map[kube.Key]*entry[R]
	line    []*entry[R]
	// These count the keys that are undecided, that a roll call waits for, and that are not vetted.
	undecided, absent, unvetted int
	// working counts the workers, and aside those of them that wait for another cluster.
	working, aside int
	visits         uint64
	stopped        bool
	done           sync.WaitGroup
}

func New[R any](options Options[R]) *Queue[R] {
	return &Queue[R]{options: options, entries: map[kube.Key]*entry[R]{}}
}

// Wake asks for a run of a key.
func (q *Queue[R]) Wake(key kube.Key) { q.Add(key, News{Woken: true}) }

// Add asks for a visit to a key. It does not block, so it may be called from a cache's callback.
func (q *Queue[R]) Add(key kube.Key, why News) {
	if key != Housekeeping && !q.options.Mine(key) {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped {
		return
	}
	e := q.entries[key]
	if e == nil {
		e = &entry[R]{key: key, record: q.options.Create(key), decided: key == Housekeeping}
		q.entries[key] = e
		if e.vetted = e.decided; !e.decided {
			q.undecided++
			q.unvetted++
		}
	}
	q.setVetted(e, e.vetted && !why.Arrived)
	e.news.Add(why)
	if !e.waiting && !e.running {
		q.enqueue(e)
		q.hire()
	}
	e.waiting = true
}

func (q *Queue[R]) enqueue(e *entry[R]) {
	q.line = append(q.line, e)
	q.options.Queued(1)
}

func (q *Queue[R]) hire() {
	if len(q.line) > 0 && q.working-q.aside < workers && !q.options.Manual {
		q.working++
		q.done.Go(func() {
			for e, why := q.take(); e != nil; e, why = q.take() {
				q.finish(e, q.options.Visit(e.record, why))
			}
		})
	}
}

// StandAside lets another worker start while the calling one waits for something that may hang.
func (q *Queue[R]) StandAside() (back func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.aside++
	q.hire()
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.aside--
	}
}

// take returns the next key for a worker, or nil if the worker must end.
func (q *Queue[R]) take() (*entry[R], News) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped || len(q.line) == 0 || q.working-q.aside > workers {
		q.working--
		return nil, News{}
	}
	e := q.line[0]
	q.line[0], q.line = nil, q.line[1:]
	q.options.Queued(-1)
	why := e.news
	e.news, e.waiting, e.running = News{}, false, true
	q.visits++
	return e, why
}

func (q *Queue[R]) finish(e *entry[R], result Result) {
	q.mu.Lock()
	e.running = false
	// News that came during the visit may be of another object to clean up, so the key is forgotten only without any.
	forgotten := result.Standing == Departed && !e.waiting
	lastDecided := false
	if !e.decided && (forgotten || result.Standing == Present || result.Standing == Stray) {
		e.decided = true
		q.undecided--
		lastDecided = q.undecided == 0
	}
	if forgotten {
		delete(q.entries, e.key)
	} else if e.waiting && !q.stopped {
		q.enqueue(e)
	}
	lastAnswered := q.answer(e, result, forgotten)
	q.mu.Unlock()
	if forgotten {
		q.options.Close(e.record)
	}
	if lastAnswered || lastDecided && q.Sweeping.Load() {
		q.Wake(Housekeeping)
	}
}

// Keys returns every key that has not been forgotten.
func (q *Queue[R]) Keys() []kube.Key {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Keys(q.entries))
}

// AnyUndecided reports whether some key has yet to be found present, departed or stray.
func (q *Queue[R]) AnyUndecided() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.undecided > 0
}

// Progress counts the visits that have begun, and reports whether no worker is running.
func (q *Queue[R]) Progress() (visits uint64, idle bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.visits, q.working == 0
}

// Stop begins no more visits, waits for those in progress, and closes every record.
func (q *Queue[R]) Stop() {
	q.mu.Lock()
	q.stopped = true
	q.options.Queued(-len(q.line))
	q.mu.Unlock()
	q.done.Wait()
	for _, e := range q.entries {
		q.options.Close(e.record)
	}
}

// These methods are for a Manual queue, whose keys a preview visits one at a time in a fixed order.

// byKey puts the workflow's own keys first, as they have no kind.
func byKey[R any](a, b *entry[R]) int { return a.key.CompareByKind(b.key) }

// Sort puts the keys that wait in order, and counts them.
func (q *Queue[R]) Sort() (waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	slices.SortFunc(q.line, byKey)
	return len(q.line)
}

// VisitNext visits the first key that waits, and then calls repeat. If that returns true and the key has been woken
// meanwhile, it is visited again at once.
func (q *Queue[R]) VisitNext(repeat func(R) bool) {
	for again := true; again; {
		e, why := q.take()
		result := q.options.Visit(e.record, why)
		again = repeat(e.record)
		q.finish(e, result)
		again = again && q.moveToFront(e)
	}
}

func (q *Queue[R]) moveToFront(e *entry[R]) (waits bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.Index(q.line, e)
	if at >= 0 {
		q.line = slices.Insert(slices.Delete(q.line, at, at+1), 0, e)
	}
	return at >= 0
}

// Each shows every record in order, and whether its key waits for a visit. The callback must not call the queue.
func (q *Queue[R]) Each(show func(record R, waiting bool)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range slices.SortedFunc(maps.Values(q.entries), byKey) {
		show(e.record, e.waiting)
	}
}
