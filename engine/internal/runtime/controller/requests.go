package controller

import (
	"context"
	"maps"
	"sync"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// tickRequests carries the requests of `flowd trigger` from the status object to the subjects, and the answers back.
type tickRequests struct {
	queue *queue
	shard shard.Shard
	// own is the cache of flowd's own identity.
	own *cache.Cache

	mu   sync.Mutex
	open map[string]*tickRequest
}

type tickRequest struct {
	name   string
	choice progress.Choice
	// waiting are the subjects that have yet to take it, and fired counts the timers and onces that it has started.
	waiting map[kube.Key]bool
	fired   int
}

// handOut is housekeeping's part. It wakes the subjects of new requests, and answers those that all have taken.
func (t *tickRequests) handOut(ctx context.Context, statusObject *kube.Object) error {
	posted := statesecret.RequestsOn(statusObject)
	var keys []kube.Key
	if len(posted) > 0 {
		keys = t.queue.Keys()
	}
	wake, answers := t.update(posted, keys)
	for _, key := range wake {
		t.queue.Add(key, workqueue.News{})
	}
	for name, answer := range answers {
		// The version keeps one shard from writing over another's answer.
		written, err := t.own.Patch(ctx, statesecret.RequestPatch(statusObject.Key, statusObject.Version, name, &answer))
		if kube.IsStale(err) {
			return outcome.Stale(err)
		} else if err != nil {
			return err
		}
		statusObject = written
	}
	return nil
}

// update makes the open requests those that are posted and that this shard has not answered.
func (t *tickRequests) update(posted statesecret.Requests, keys []kube.Key) (wake []kube.Key, answers statesecret.Requests) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.open
	t.open, answers = map[string]*tickRequest{}, statesecret.Requests{}
	for name, request := range posted {
		if _, answered := request.Fired[t.shard.Index]; answered {
			continue
		}
		r := before[name]
		if r == nil {
			r = &tickRequest{name: name, choice: request.Choice, waiting: map[kube.Key]bool{}}
			for _, key := range keys {
				if key != workqueue.Housekeeping && request.Means(key) {
					r.waiting[key], wake = true, append(wake, key)
				}
			}
		}
		if t.open[name] = r; len(r.waiting) == 0 {
			request.Fired, request.Shards = maps.Collect(maps.All(request.Fired)), t.shard.Count
			request.Fired[t.shard.Index] = r.fired
			answers[name] = request
		}
	}
	return wake, answers
}

// take is a subject's part. It reports whether the reconcile must run, to begin a once again.
func (t *tickRequests) take(ctx context.Context, key kube.Key, journal *statesecret.Journal, paused bool) bool {
	waiting := t.waitingFor(key)
	if len(waiting) == 0 || journal == nil || paused {
		t.answer(key, waiting)
		return false
	}
	for r := range waiting {
		waiting[r] = journal.Progress().Request(r.name, r.choice)
	}
	// If this fails, so does the reconcile's own save, which is retried.
	if journal.Save(ctx) != nil {
		return true
	}
	t.answer(key, waiting)
	return journal.Progress().HasOnceDue()
}

// decline answers, for a key that cannot run now, that nothing has fired.
func (t *tickRequests) decline(key kube.Key) { t.answer(key, t.waitingFor(key)) }

// waitingFor returns the requests that a key has yet to take, each with a count of zero.
func (t *tickRequests) waitingFor(key kube.Key) (waiting map[*tickRequest]int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.open {
		if r.waiting[key] {
			if waiting == nil {
				waiting = map[*tickRequest]int{}
			}
			waiting[r] = 0
		}
	}
	return waiting
}

func (t *tickRequests) answer(key kube.Key, fired map[*tickRequest]int) {
	for r, count := range fired {
		t.mu.Lock()
		delete(r.waiting, key)
		r.fired += count
		last := len(r.waiting) == 0
		t.mu.Unlock()
		if last {
			t.queue.Wake(workqueue.Housekeeping)
		}
	}
}
