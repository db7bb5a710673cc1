package controller

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/runtime/webhook"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A mailbox holds the deliveries that one shard has yet to deal with, and knows which subjects each still waits for.
// Housekeeping fills it from the inbox, and the subjects take from it.
type mailbox struct {
	queue *queue

	mu      sync.Mutex
	letters []interpreter.Letter
	// fresh means that they have changed since handOut. covered is the number up to which no subject has been missed.
	fresh   bool
	covered int64
	// unread holds, for each key that has not dealt with them all, the numbers of the deliveries that it keeps waiting.
	unread map[kube.Key]*unread
}

// unread is what a key kept at its last visit, and then every delivery after the last that it saw there.
type unread struct {
	kept []int64
	saw  int64
}

func (u *unread) has(number int64) bool { return number > u.saw || slices.Contains(u.kept, number) }

// fill replaces the deliveries. It is to be followed by handOut.
func (m *mailbox) fill(letters []interpreter.Letter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.letters, m.fresh = letters, true; len(letters) == 0 {
		m.unread, m.covered = nil, 0
	}
}

// handOut has the subjects visited that have something new to look at. complete means that the triggers' watches work,
// so that every subject is in the queue.
func (m *mailbox) handOut(complete bool) {
	m.mu.Lock()
	last := lastNumber(m.letters)
	due := last > 0 && (m.fresh || complete && m.covered < last)
	m.fresh = false
	m.mu.Unlock()
	if !due {
		return
	}
	keys := lo.Without(m.queue.Keys(), workqueue.Housekeeping)
	var wake []kube.Key
	m.mu.Lock()
	for _, key := range keys {
		if m.covered < last && m.unread[key] == nil {
			m.put(key, &unread{saw: m.covered})
		}
		if u := m.unread[key]; u != nil && u.saw < last {
			wake = append(wake, key)
		}
	}
	if complete {
		m.covered = max(m.covered, last)
	}
	m.mu.Unlock()
	for _, key := range wake {
		m.queue.Add(key, workqueue.News{})
	}
}

func lastNumber(letters []interpreter.Letter) int64 {
	if len(letters) == 0 {
		return 0
	}
	return letters[len(letters)-1].Number
}

func (m *mailbox) put(key kube.Key, u *unread) {
	if m.unread == nil {
		m.unread = map[kube.Key]*unread{}
	}
	m.unread[key] = u
}

// finished returns the numbers of the deliveries that wait for no subject.
func (m *mailbox) finished() (numbers []int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	owing := slices.Collect(maps.Values(m.unread))
	for _, letter := range m.letters {
		if letter.Number <= m.covered && !slices.ContainsFunc(owing, func(u *unread) bool { return u.has(letter.Number) }) {
			numbers = append(numbers, letter.Number)
		}
	}
	return numbers
}

func (m *mailbox) waiting() []interpreter.Letter {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.letters
}

// note records that a key has dealt with the deliveries up to a number, apart from those that it keeps.
func (m *mailbox) note(key kube.Key, saw int64, kept []int64) {
	m.mu.Lock()
	before, after := m.unread[key], &unread{kept, saw}
	freed := before != nil && slices.ContainsFunc(m.letters, func(l interpreter.Letter) bool { return before.has(l.Number) && !after.has(l.Number) })
	if len(kept) == 0 && saw >= lastNumber(m.letters) {
		delete(m.unread, key)
	} else {
		m.put(key, after)
	}
	m.mu.Unlock()
	if freed {
		m.queue.Wake(workqueue.Housekeeping)
	}
}

// decline is for a key that is not a subject, or is leaving.
func (m *mailbox) decline(key kube.Key) { m.note(key, math.MaxInt64, nil) }

// take is a subject's part. It begins the ticks that can begin, and lets go of their deliveries once that is stored.
func (m *mailbox) take(v *visit, found trigger.Match) {
	s, letters := v.subject, m.waiting()
	if journal := v.progress.journal; len(letters) == 0 && (journal == nil || !journal.Progress().HoldsDeliveries()) {
		return
	}
	if s.mail == nil {
		s.mail = &mailTask{task: s.newTask(taskstate.Timers), passed: map[string]int64{}}
	}
	mail := interpreter.Mail{Letters: sinceCreation(v, found.Object, letters), Passed: s.mail.passed, Paused: s.paused}
	r := v.beginTask(s.mail.task, ownership.Run{Subject: found.Object, Resource: found.Resource})
	r.result = interpreter.Deliveries(r.ctx, r.setting(), &mail)
	if r.save(); mail.Wakes {
		// As after any change, the reconcile asks outside services afresh.
		s.main.changed.Store(true)
		s.revisit()
	}
	if v.program.Preview != nil && len(r.result.Noticed) > 0 {
		s.mail.refusal = new(r.reporter().describe(r.result.Noticed[0]))
	}
	stored := r.finished()
	if r.conclude(); stored {
		webhook.LogDropped(v.progress.log.With("subject", s.key.String()), mail.Dropped)
		m.note(s.key, lastNumber(letters), mail.Kept)
	}
}

// clockSkew is how far the API server's clock may be ahead of flowd's.
const clockSkew = 5 * time.Second

// sinceCreation leaves out the deliveries from before a subject was made, which may have been meant for a namesake.
func sinceCreation(v *visit, self *kube.Object, letters []interpreter.Letter) []interpreter.Letter {
	if self == nil || v.progress.journal != nil && v.progress.journal.Progress().Former != "" {
		// A restored subject is older than it seems.
		return letters
	}
	created, err := time.Parse(time.RFC3339, value.String(self.Content(), "metadata", "creationTimestamp"))
	if err != nil {
		// It comes from a preview's file.
		return letters
	}
	// However wrong the server's clock is, a delivery that has only just come is not left out.
	first := earliest(created, time.Now())
	return lo.DropWhile(letters, func(l interpreter.Letter) bool { return statesecret.StoredAt(l.Number).Before(first.Add(-clockSkew)) })
}

// A mailTask is a subject's look at the deliveries. passed is as in interpreter.Mail.
type mailTask struct {
	*task
	passed map[string]int64
	// refusal says, in a preview, why the delivery could not be taken.
	refusal *report
}

// mayTakeDeliveries is false for a key that is leaving, or is no subject. Deliveries wait for one whose watch is loading.
func mayTakeDeliveries(v *visit, found trigger.Match) bool {
	switch {
	case outcome.IsPending(found.Doubt):
		return true
	case found.Object == nil || found.Object.Terminating():
		return false
	}
	return found.Doubt == nil || v.progress.exists()
}
