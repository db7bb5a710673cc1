package controller

import (
	"maps"
	"slices"
	"sync"

	"flowd.dev/flowd/engine/internal/kube"
)

// debts are the subjects of one assignment that are owed the answer to a request which changes something. When the
// assignment is stopped it keeps those subjects until the answers have come, and those of ticks and onces are stored.
// So its successor, which has the other subjects at once, neither repeats nor overtakes a request.
type debts struct {
	mu sync.Mutex
	// owed holds, for each such subject, the functions to call when it is free.
	owed     map[kube.Key][]func()
	stopping bool
	// visits are the ordinary visits in progress.
	visits sync.WaitGroup
	// paid is nil until the last ordinary visit has ended, and is closed once nothing is owed.
	paid chan struct{}
}

// beginVisit reports whether an ordinary visit may begin. If so, the caller calls visits.Done at its end.
func (d *debts) beginVisit() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.stopping {
		d.visits.Add(1)
	}
	return !d.stopping
}

func (d *debts) isStopping() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stopping
}

// note is told at the end of each visit whether its subject is owed an answer.
func (d *debts) note(key kube.Key, isOwed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	waiting, wasOwed := d.owed[key]
	switch {
	case isOwed && !wasOwed:
		d.owed[key] = nil
	case wasOwed && !isOwed:
		for _, wake := range waiting {
			wake()
		}
		if delete(d.owed, key); len(d.owed) == 0 && d.paid != nil {
			close(d.paid)
		}
	}
}

// stop waits for the ordinary visits to end, and returns the subjects that are then owed something.
func (d *debts) stop() (owed []kube.Key, paid <-chan struct{}) {
	d.mu.Lock()
	d.stopping = true
	d.mu.Unlock()
	d.visits.Wait()

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.paid = make(chan struct{}); len(d.owed) == 0 {
		close(d.paid)
	}
	return slices.Collect(maps.Keys(d.owed)), d.paid
}

// keys returns the subjects that are owed something.
func (d *debts) keys() []kube.Key {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.owed))
}

// holds reports whether a subject is owed something. If so, wake is called once it no longer is.
func (d *debts) holds(key kube.Key, wake func()) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	waiting, isOwed := d.owed[key]
	if isOwed {
		d.owed[key] = append(waiting, wake)
	}
	return isOwed
}
