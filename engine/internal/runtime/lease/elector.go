// Package lease shares work among replicas through Leases.
//
// A Lease is held while it exists. Creating it takes it, its holder renews it, and whoever sees it unchanged for too
// long deletes it. Holding one gives a Term, which every write checks just before it is sent. client-go's elector would
// not do: it has one lock, polls for it, and leaves a deposed leader free to write.
package lease

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"os"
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
	// pace is how often the elector looks at the clock. It sends requests only when something is due.
	pace = 250 * time.Millisecond
)

// An Elector is this process's part in the elections of one namespace. It is safe for concurrent use.
type Elector struct {
	board   board
	log     *slog.Logger
	changed func()

	mu     sync.Mutex
	groups []*Group
	// failure is the error of the last step.
	failure error

	wake, closing, closed chan struct{}
	// announced describes the Leases and terms as they were at the last call of changed.
	announced string
}

// Start begins to watch the Leases. It calls changed when a term begins or is over, or a group comes or goes.
func Start(objects *cache.Cache, namespace string, log *slog.Logger, changed func()) *Elector {
	host, _ := os.Hostname() // It is only for people to read.
	e := &Elector{log: log, changed: changed, wake: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{})}
	e.board = board{cache: objects, namespace: namespace, holder: host + "_" + strings.ToLower(rand.Text()[:10])}
	e.board.follow(e.nudge)
	go e.run()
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
	leases, _ := e.board.look()
	for _, name := range slices.Sorted(maps.Keys(leases)) {
		if lease := leases[name]; lease.group() == group && !lease.isReplica() {
			return lease.holder()
		}
	}
	return ""
}

// Health returns nil while the Leases are being watched and requests about them succeed. The watch alone would not show
// an outage, since it just waits.
func (e *Elector) Health() error {
	_, err := e.board.look()
	e.mu.Lock()
	defer e.mu.Unlock()
	return cmp.Or(err, e.failure)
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
	<-e.closed
	leases, _ := e.board.look()
	var removing sync.WaitGroup
	for _, lease := range leases {
		if lease.holder() == e.board.holder {
			// If this fails it runs out by itself.
			removing.Go(func() { _ = e.board.remove(lease) })
		}
	}
	removing.Wait()
	e.board.feed.Close()
}

func (e *Elector) allGroups() []*Group {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.groups = slices.DeleteFunc(e.groups, func(g *Group) bool { return g.gone.Load() })
	return slices.Clone(e.groups)
}

func (e *Elector) run() {
	defer close(e.closed)
	for {
		wake, pause := e.wake, pace
		err := e.step()
		if e.report(err); err != nil {
			// A refused request is not sent again at once.
			wake, pause = nil, time.Second
		}
		select {
		case <-e.closing:
			return
		case <-wake:
		case <-time.After(pause):
		}
	}
}

func (e *Elector) report(err error) {
	e.mu.Lock()
	before := e.failure
	e.failure = err
	e.mu.Unlock()
	if err != nil && err.Error() != fmt.Sprint(before) {
		e.log.Error("cannot use Leases, without which nothing runs", "error", err)
	}
}

// step renews, removes and takes the Leases that are due, and returns the first error.
func (e *Elector) step() (failure error) {
	note := func(err error) {
		// Losing a race is not a fault, and the winner's write triggers the next step.
		if !kube.IsStale(err) && !outcome.IsPending(err) {
			failure = cmp.Or(failure, err)
		}
	}
	groups := e.allGroups()
	for _, g := range groups {
		note(g.keep())
	}
	leases, health := e.board.look()
	if note(health); health == nil {
		for _, lease := range leases {
			if lease.expired() {
				note(e.board.remove(lease))
			}
		}
		for _, g := range groups {
			note(g.balance())
		}
	}
	e.announce(groups)
	return failure
}

func (e *Elector) announce(groups []*Group) {
	leases, health := e.board.look()
	facts := []string{fmt.Sprint(health == nil)}
	for name, lease := range leases {
		facts = append(facts, name+lease.UID)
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
