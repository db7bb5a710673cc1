// Package lease shares work among replicas through Leases.
//
// A Lease is held while it exists, and creating it takes it. Each process renews just one, its heartbeat, which owns all
// its others. Whoever sees a heartbeat unchanged for too long deletes it, and then those. Holding a shard's Lease gives a
// Term, which every write checks just before it is sent. client-go's elector would not do: it has one lock, polls for it,
// and leaves a deposed leader free to write.
package lease

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
)

const (
	// duration is how long others must see a Lease unchanged before they remove it.
	duration = 15 * time.Second
	// validity is how long its holder works after a renewal. The difference is for requests in flight.
	validity       = 10 * time.Second
	renewal        = 3 * time.Second
	requestTimeout = 4 * time.Second
	// retryPause follows a failed request. It is also how often the elector looks for Leases that have run out.
	retryPause = time.Second
)

// An Elector is this process's part in the elections of one namespace. It is safe for concurrent use.
type Elector struct {
	board     board
	identity  identity
	heartbeat heartbeat
	log       *slog.Logger
	changed   func()

	mu     sync.Mutex
	groups []*Group
	// These are the errors of the last renewal and of the last step.
	beatFailure, stepFailure error

	wake, closing chan struct{}
	running       sync.WaitGroup
	// announced describes the Leases and terms as they were at the last call of changed.
	announced string
}

// Start begins to watch the Leases. It calls changed when a term begins or is over, or a group comes or goes.
func Start(objects *cache.Cache, namespace string, log *slog.Logger, changed func()) *Elector {
	e := &Elector{log: log, changed: changed, identity: newIdentity(), wake: make(chan struct{}, 1), closing: make(chan struct{})}
	e.board = board{cache: objects, namespace: namespace, holder: e.identity.holder}
	e.heartbeat = heartbeat{board: &e.board, changed: e.nudge}
	e.board.follow(e.nudge)
	e.running.Go(e.keepBeating)
	e.running.Go(e.run)
	return e
}

func (e *Elector) nudge() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// Join stands for election to the shards of a group, whose name must be a label's value.
func (e *Elector) Join(name string, shards int) *Group {
	g := &Group{elector: e, name: name, shards: shards, terms: map[int]*Term{}}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.groups = append(e.groups, g)
	e.nudge()
	return g
}

// Holder names a process that holds a shard of a group, or is empty.
func (e *Elector) Holder(group string) string {
	leases := e.board.of(group)
	for _, name := range slices.Sorted(maps.Keys(leases)) {
		if lease := leases[name]; !lease.isReplica {
			return lease.holder
		}
	}
	return ""
}

// Health returns nil while the Leases are being watched and requests about them succeed. The watch alone would not show
// an outage, since it just waits.
func (e *Elector) Health() error {
	err := e.board.watching()
	e.mu.Lock()
	defer e.mu.Unlock()
	return cmp.Or(err, e.beatFailure, e.stepFailure)
}

// Held counts the shards that this process holds.
func (e *Elector) Held() int {
	return lo.SumBy(e.allGroups(), func(g *Group) int { return len(g.held()) })
}

// Leave leaves every group.
func (e *Elector) Leave() {
	for _, g := range e.allGroups() {
		g.Leave()
	}
}

// Close gives up every Lease, so that others need not wait for them to run out. All work must have stopped.
func (e *Elector) Close() {
	close(e.closing)
	e.running.Wait()
	e.heartbeat.life.Load().end()
	var removing sync.WaitGroup
	for _, lease := range e.board.all() {
		if lease.holder == e.board.holder {
			// If this fails it runs out by itself.
			removing.Go(func() { _ = e.board.remove(lease.Object) })
		}
	}
	removing.Wait()
	e.board.feed.Close()
	e.identity.close()
}

func (e *Elector) allGroups() []*Group {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.groups = slices.DeleteFunc(e.groups, func(g *Group) bool { return g.gone.Load() })
	return slices.Clone(e.groups)
}

// keepBeating has a goroutine of its own, so that no number of other requests can make a renewal late.
func (e *Elector) keepBeating() {
	for {
		pause, err := renewal, e.heartbeat.beat()
		if e.report(&e.beatFailure, err); err != nil {
			pause = retryPause
		}
		select {
		case <-e.closing:
			return
		case <-time.After(pause):
		}
	}
}

// run looks at the groups only when something has changed, so that an idle process costs the same with any number.
func (e *Elector) run() {
	for changed := true; ; {
		wake, err := e.wake, e.removeExpired()
		if changed {
			err = cmp.Or(err, e.step())
		}
		if e.report(&e.stepFailure, err); err != nil {
			// A refused request is not sent again at once.
			wake = nil
		}
		select {
		case <-e.closing:
			return
		case <-wake:
			changed = true
		case <-time.After(retryPause):
			changed = err != nil
		}
	}
}

func (e *Elector) report(failure *error, err error) {
	if !isFault(err) {
		err = nil
	}
	e.mu.Lock()
	before := *failure
	*failure = err
	e.mu.Unlock()
	if err != nil && err.Error() != fmt.Sprint(before) {
		e.log.Error("cannot use Leases, without which nothing runs", "error", err)
	}
}

// isFault is false for losing a race. The winner's write triggers the next step.
func isFault(err error) bool { return err != nil && !kube.IsStale(err) && !outcome.IsPending(err) }

// firstFault does something for each item, unless the elector is closing.
func firstFault[T any](e *Elector, items []T, do func(T) error) (failure error) {
	for _, item := range items {
		select {
		case <-e.closing:
			return failure
		default:
		}
		if err := do(item); isFault(err) {
			failure = cmp.Or(failure, err)
		}
	}
	return failure
}

// removeExpired removes the Leases of other processes that have run out, or are known to have died.
func (e *Elector) removeExpired() error {
	if e.board.watching() != nil {
		return nil
	}
	return firstFault(e, e.board.allRenewed(), func(lease sighting) error {
		dead := lease.holder != e.board.holder && isDead(lease.holder)
		if !dead && !lease.expired() {
			return nil
		}
		err := e.board.remove(lease.Object)
		if dead && err == nil {
			bury(lease.holder)
		}
		return err
	})
}

// removeOrphans removes the Leases whose heartbeat is gone. It asks the server first, as a watch that lists anew
// may show a Lease before its heartbeat.
func (e *Elector) removeOrphans() error {
	alive := map[string]bool{"": true}
	for _, heartbeat := range e.board.of(heartbeats) {
		alive[heartbeat.UID] = true
	}
	return firstFault(e, e.board.all(), func(lease sighting) error {
		if _, known := alive[lease.heartbeatUID]; !known {
			live, err := e.board.get(lease.heartbeat)
			if alive[lease.heartbeatUID] = err != nil || live != nil && live.UID == lease.heartbeatUID; err != nil {
				return err
			}
		}
		if alive[lease.heartbeatUID] {
			return nil
		}
		return e.board.remove(lease.Object)
	})
}

// step removes and takes the Leases that are due, and returns the first error.
func (e *Elector) step() error {
	groups := e.allGroups()
	defer e.announce(groups)
	failure := firstFault(e, groups, (*Group).keep)
	switch err := e.board.watching(); {
	case isFault(err):
		return err
	case err != nil:
		return failure
	}
	return cmp.Or(failure, e.removeOrphans(), firstFault(e, groups, (*Group).balance))
}

func (e *Elector) announce(groups []*Group) {
	facts := []string{fmt.Sprint(e.board.watching() == nil)}
	for _, lease := range e.board.all() {
		facts = append(facts, lease.UID)
	}
	for _, g := range groups {
		for _, term := range g.held() {
			facts = append(facts, fmt.Sprintf("%p%t", term, term.Over()))
		}
	}
	slices.Sort(facts)
	if state := strings.Join(facts, " "); state != e.announced {
		e.announced = state
		e.changed()
	}
}
