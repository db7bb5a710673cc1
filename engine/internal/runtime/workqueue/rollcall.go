package workqueue

import "flowd.dev/flowd/engine/internal/runtime/taskstate"

// attendance is a key's part in roll calls. The queue's lock guards it.
type attendance struct {
	finality taskstate.Finality
	// awaited is how many more provisional visits the roll call waits for. It is zero once the key has answered.
	awaited uint8
	// early means that the visit in progress began before the roll call, and so may have missed the change.
	early bool
	// vetted lasts from a Result that says so until another of the subject's objects arrives.
	vetted bool
}

// CallRoll begins to wait until every key that is queued, running or about to run again has had a whole run. The brake
// can then count all that a change would delete. Keys that are woken later do not prolong the wait.
// Housekeeping is woken when the last key has answered.
func (q *Queue[R]) CallRoll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.absent = 0
	for key, e := range q.entries {
		e.awaited, e.early = 0, e.running
		if key != Housekeeping && (e.waiting || e.running || e.finality != taskstate.Final) {
			e.awaited = taskstate.MostProvisional
			q.absent++
		}
	}
}

// Roll reports whether all keys have answered the last roll call, and whether all are vetted.
// Both are false once the queue has stopped, as it may have turned keys away.
func (q *Queue[R]) Roll() (answered, vetted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.absent == 0 && !q.stopped, q.unvetted == 0 && !q.stopped
}

// setVetted reports whether housekeeping was waiting for just this key. The caller holds the lock.
func (q *Queue[R]) setVetted(e *entry[R], vetted bool) (last bool) {
	if vetted == e.vetted {
		return false
	}
	if e.vetted = vetted; !vetted {
		q.unvetted++
		return false
	}
	q.unvetted--
	return q.unvetted == 0 && q.Vetting.Load()
}

// answer records the end of a visit, and reports whether the last key has now answered or been vetted.
// The caller holds the lock.
func (q *Queue[R]) answer(e *entry[R], result Result, forgotten bool) (last bool) {
	e.finality = result.Finality
	last = q.setVetted(e, forgotten || e.vetted || result.Vetted && !e.news.Arrived)
	early := e.early && e.waiting
	if e.early = false; e.awaited == 0 || !forgotten && (early || e.finality == taskstate.Unfinished) {
		return last
	}
	if e.awaited--; forgotten || e.finality == taskstate.Final {
		e.awaited = 0
	}
	if e.awaited == 0 {
		q.absent--
		last = last || q.absent == 0
	}
	return last
}
