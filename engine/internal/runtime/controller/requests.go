package controller

import (
	"maps"
	"sync"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A round is one `flowd trigger` on its way to the subjects that it means.
type round struct {
	statesecret.Request
	name    string
	waiting map[kube.Key]bool
	fired   int
}

// rounds are those that have not been answered.
type rounds struct {
	mu     sync.Mutex
	byName map[string]*round
}

func (r *rounds) waitingFor(key kube.Key) (waiting []*round) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, round := range r.byName {
		if round.waiting[key] {
			waiting = append(waiting, round)
		}
	}
	return waiting
}

// handRequests is upkeep's part: it hands out new requests, and answers those that every subject has taken.
func (p pass) handRequests(statusObject *kube.Object) error {
	posted := statesecret.RequestsOn(statusObject)
	// The queue's lock must not be taken under the rounds'.
	var keys, wake []kube.Key
	if len(posted) > 0 {
		keys = p.queue.keys()
	}
	answers := map[string]statesecret.Request{}
	p.requests.mu.Lock()
	open := map[string]*round{}
	for name, request := range posted {
		if _, answered := request.Fired[p.shard.Index]; answered {
			continue
		}
		r := p.requests.byName[name]
		if r == nil {
			r = &round{Request: request, name: name, waiting: map[kube.Key]bool{}}
			for _, key := range keys {
				if key != upkeepKey && request.Means(key) {
					r.waiting[key], wake = true, append(wake, key)
				}
			}
		}
		if open[name] = r; len(r.waiting) == 0 {
			request.Fired, request.Shards = maps.Collect(maps.All(request.Fired)), p.shard.Count
			request.Fired[p.shard.Index] = r.fired
			answers[name] = request
		}
	}
	p.requests.byName = open
	p.requests.mu.Unlock()

	for _, key := range wake {
		p.queue.add(key, news{})
	}
	for name, answer := range answers {
		// The version keeps one shard from writing over another's answer.
		written, err := p.own.Patch(p.ctx, statesecret.RequestPatch(statusObject.Key, statusObject.Version, name, &answer))
		if kube.IsStale(err) {
			return outcome.Stale(err)
		} else if err != nil {
			return err
		}
		statusObject = written
	}
	return nil
}

// takeRequests is a subject's part. It reports whether the reconcile has a once to begin anew.
func (p pass) takeRequests(paused bool) bool {
	waiting := p.requests.waitingFor(p.subject.key)
	if len(waiting) == 0 || p.journal == nil || paused {
		p.answerRequests(waiting, nil)
		return false
	}
	fired := make([]int, len(waiting))
	for i, r := range waiting {
		fired[i] = p.journal.Progress().Request(r.name, r.ID)
	}
	// If this fails so does the reconcile's save, which is retried.
	if p.journal.Save(p.ctx) != nil {
		return true
	}
	p.answerRequests(waiting, fired)
	for _, once := range p.journal.Progress().Onces {
		if once.Failure != nil && once.Failure.Anew {
			return true
		}
	}
	return false
}

func (p pass) answerRequests(taken []*round, fired []int) {
	for i, r := range taken {
		p.requests.mu.Lock()
		delete(r.waiting, p.subject.key)
		if fired != nil {
			r.fired += fired[i]
		}
		last := len(r.waiting) == 0
		p.requests.mu.Unlock()
		if last {
			p.wake(upkeepKey)
		}
	}
}
