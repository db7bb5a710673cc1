package controller

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// workers bounds the runs, and so the requests, that one workflow has in flight.
const workers = 16

// news is why a subject is in the queue. It gathers until a run takes it.
type news struct {
	// woken asks for a reconcile. A trigger's event need not, since the subject's version shows it.
	woken bool
	// finalized means that the subject was seen with a finalizer of the workflow's.
	finalized bool
	// arrived means that the subject has an object which was not known before.
	arrived bool
	// orphaning is the UID of the subject, if it was seen being deleted with --cascade=orphan.
	orphaning string
	// apiVersion is set if a mark named the subject.
	apiVersion string
}

func fromMark(subject mark.Subject, arrived bool) news {
	return news{woken: true, arrived: arrived, apiVersion: subject.APIVersion}
}

func (n *news) add(more news) {
	n.woken, n.finalized, n.arrived = n.woken || more.woken, n.finalized || more.finalized, n.arrived || more.arrived
	n.apiVersion, n.orphaning = cmp.Or(more.apiVersion, n.apiVersion), cmp.Or(more.orphaning, n.orphaning)
}

// A standing is what a run found out about whether its key is a subject.
type standing int

const (
	// undecided is a key that may have left, and has not been seen to.
	undecided standing = iota
	present
	// departed needs no further attention, and is forgotten.
	departed
	// stray is no subject, but has left something that is held.
	stray
)

type entry struct {
	subject          *subject
	news             news
	waiting, running bool
	decided          bool
	attendance
}

// A queue runs each key on one worker at a time, folding all that happens meanwhile into one further run.
// Workers start on demand, so an idle workflow costs no goroutine.
type queue struct {
	work func(*subject, news) standing
	// create makes the record of a new key. It must not call the queue.
	create func(kube.Key) *subject
	// mine picks the keys of its shard, and queued is told of each change in the length of the line.
	mine   func(kube.Key) bool
	queued func(more int)
	// allDecided is called when the last undecided key has been seen to, and allAnswered when a roll call is over.
	allDecided, allAnswered func()
	// vetting means that allAnswered is also called when the last key has been vetted.
	vetting atomic.Bool
	// manual starts no workers, for a preview that takes the keys itself.
	manual bool

	mu        sync.Mutex
	entries   map[kube.Key]*entry
	line      []*entry
	undecided int
	// absent counts the entries that a roll call waits for.
	absent, unvetted int
	working          int
	// aside counts the workers that wait for another cluster. They do not count against the limit.
	aside   int
	runs    uint64
	stopped bool
	done    sync.WaitGroup
}

func (q *queue) add(key kube.Key, why news) {
	if !q.mine(key) {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped {
		return
	}
	e := q.entries[key]
	if e == nil {
		e = &entry{subject: q.create(key), decided: key == upkeepKey}
		q.entries[key] = e
		if e.vetted = e.decided; !e.decided {
			q.undecided++
			q.unvetted++
		}
	}
	q.setVetted(e, e.vetted && !why.arrived)
	e.news.add(why)
	if !e.waiting && !e.running {
		q.enqueue(e)
	}
	e.waiting = true
}

func (q *queue) enqueue(e *entry) {
	q.line = append(q.line, e)
	q.queued(1)
	q.hire()
}

func (q *queue) hire() {
	if len(q.line) > 0 && q.working-q.aside < workers && !q.manual {
		q.working++
		q.done.Go(q.serve)
	}
}

// standAside lets another worker start while the caller's waits for something that may hang.
func (q *queue) standAside() (back func()) {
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

func (q *queue) serve() {
	for {
		e, why := q.take()
		if e == nil {
			return
		}
		q.finish(e, q.work(e.subject, why))
	}
}

func (q *queue) take() (*entry, news) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped || len(q.line) == 0 || q.working-q.aside > workers {
		q.working--
		return nil, news{}
	}
	e := q.line[0]
	q.line[0], q.line = nil, q.line[1:]
	q.queued(-1)
	why := e.news
	e.news, e.waiting, e.running = news{}, false, true
	q.runs++
	return e, why
}

func (q *queue) finish(e *entry, found standing) {
	q.mu.Lock()
	forgotten, lastUndecided := q.requeue(e, found)
	lastAnswer := q.attend(e, forgotten)
	q.mu.Unlock()
	if forgotten {
		e.subject.close()
	}
	if lastUndecided {
		q.allDecided()
	}
	if lastAnswer {
		q.allAnswered()
	}
}

// requeue needs the lock.
func (q *queue) requeue(e *entry, found standing) (forgotten, lastUndecided bool) {
	e.running = false
	// What came in during the run may be another object to see to, so a departure counts only if nothing did.
	forgotten = found == departed && !e.waiting
	if !e.decided && (forgotten || found == present || found == stray) {
		e.decided = true
		q.undecided--
		lastUndecided = q.undecided == 0
	}
	if forgotten {
		delete(q.entries, e.subject.key)
	} else if e.waiting && !q.stopped {
		q.line = append(q.line, e)
		q.queued(1)
	}
	return forgotten, lastUndecided
}

func (q *queue) keys() []kube.Key {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Keys(q.entries))
}

func (q *queue) anyUndecided() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.undecided > 0
}

func (q *queue) progress() (runs uint64, idle bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.runs, q.working == 0
}

// stop starts no more runs, waits for those in progress, and closes every subject.
func (q *queue) stop() {
	q.mu.Lock()
	q.stopped = true
	q.queued(-len(q.line))
	q.mu.Unlock()
	q.done.Wait()
	for _, e := range q.entries {
		e.subject.close()
	}
}
