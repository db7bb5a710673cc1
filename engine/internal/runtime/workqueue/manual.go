package workqueue

import (
	"maps"
	"slices"
)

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
