package controller

// A roll call waits until every subject that a change may have woken has had its run, so that the brake
// can count all that the change would delete. Subjects that are woken later do not prolong it.

// An answer says how far a subject's last turn counts in a roll call.
type answer uint8

const (
	final answer = iota
	// provisional is a run that will soon be repeated, and may then come to other objects.
	provisional
	// outstanding is one that has yet to end.
	outstanding
)

// mostProvisional is how many provisional answers are waited for, so that a subject which keeps failing holds up no other.
const mostProvisional = 4

// attendance is an entry's part in roll calls. The queue's lock guards it.
type attendance struct {
	answer answer
	// owed is how many more answers the roll call waits for, and early means that the running turn began before it.
	owed  uint8
	early bool
	// vetted means that the runs since the start have accounted for all its objects. It lasts until another arrives.
	vetted bool
}

func (s *subject) answer() answer {
	if s.delay != nil {
		return outstanding
	}
	return s.main.answer
}

// vet reports whether the runs since the start have accounted for all that a subject is known to own.
func (w *workflow) vet(s *subject, found standing) bool {
	return found == stray || s.answer() != outstanding && w.cluster.Vetted(s.key, &s.main.memory)
}

func (q *queue) callRoll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.absent = 0
	for key, e := range q.entries {
		if e.owed, e.early = 0, e.running; key != upkeepKey && (e.waiting || e.running || e.answer != final) {
			e.owed = mostProvisional
			q.absent++
		}
	}
}

// roll reports whether all have answered the last call, and whether all are vetted.
// A queue that has stopped may have turned subjects away, and so can vouch for neither.
func (q *queue) roll() (answered, vetted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.absent == 0 && !q.stopped, q.unvetted == 0 && !q.stopped
}

// setVetted reports whether the entry was the last that upkeep waited for. It needs the lock.
func (q *queue) setVetted(e *entry, vetted bool) (last bool) {
	if vetted == e.vetted {
		return false
	}
	if e.vetted = vetted; !vetted {
		q.unvetted++
		return false
	}
	q.unvetted--
	return q.unvetted == 0 && q.vetting.Load()
}

// attend takes the end of a turn, and reports whether the last subject has just answered or been vetted.
// It needs the lock.
func (q *queue) attend(e *entry, forgotten bool) (last bool) {
	e.answer = e.subject.answer()
	last = q.setVetted(e, forgotten || e.vetted || e.subject.vetted && !e.news.arrived)
	early := e.early && e.waiting
	if e.early = false; e.owed == 0 || !forgotten && (early || e.answer == outstanding) {
		return last
	}
	if e.owed--; forgotten || e.answer == final {
		e.owed = 0
	}
	if e.owed == 0 {
		q.absent--
		last = last || q.absent == 0
	}
	return last
}
