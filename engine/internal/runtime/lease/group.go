package lease

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Group is the replicas that share one body of work, as this process takes part in it.
type Group struct {
	elector       *Elector
	name          string
	shards        int
	leaving, gone atomic.Bool
	// waiting means that the log already says that other replicas hold every shard.
	waiting bool

	mu    sync.Mutex
	terms map[int]*Term
}

// Take returns the term of a shard that this process holds. The caller must call its Done.
func (g *Group) Take(shard int) (*Term, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	term := g.terms[shard]
	if term == nil || term.Over() {
		return nil, false
	}
	term.users.Add(1)
	return term, true
}

// Leave gives up each shard once its users are done.
func (g *Group) Leave() {
	g.leaving.Store(true)
	g.elector.nudge()
}

func (g *Group) held() map[int]*Term {
	g.mu.Lock()
	defer g.mu.Unlock()
	return maps.Clone(g.terms)
}

func (g *Group) end(shard int, term *Term) {
	term.end()
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.terms, shard)
}

func (g *Group) shardLease(shard int) string { return fmt.Sprintf("flowd.%s-%d", g.name, shard) }

func (g *Group) replicaLease() string {
	sum := sha256.Sum256([]byte(g.elector.board.holder))
	return fmt.Sprintf("flowd.%s-%x-replica", g.name, sum[:6])
}

func (g *Group) dividesOtherwise(lease sighting) bool {
	return lease.group() == g.name && !lease.isReplica() && lease.shards() != g.shards
}

// keep renews the Leases of the terms that go on, and removes those whose users have stopped.
func (g *Group) keep() (err error) {
	board, log := &g.elector.board, g.elector.log
	leases, _ := board.look()
	for shard, term := range g.held() {
		name := g.shardLease(shard)
		lease, exists := leases[name]
		switch {
		case !exists || lease.holder() != board.holder || term.Check() != nil:
			g.end(shard, term)
			log.Warn("lost the Lease; its runs are cancelled", "lease", name)
		case term.yielding.Load() && term.users.Load() == 0:
			g.end(shard, term)
			log.Info("handed over the Lease", "lease", name)
		case term.yielding.Load():
			// It is left to run out, so that one workflow which is slow to stop cannot keep the shard from all the others.
		case time.Since(*term.renewed.Load()) >= renewal:
			asked := time.Now()
			failure := board.write(name, g, false, lease.Object)
			if failure == nil {
				term.extend(asked)
			}
			err = cmp.Or(err, failure)
		}
	}
	for shard := range g.shards {
		if lease, exists := leases[g.shardLease(shard)]; exists && lease.holder() == board.holder && g.held()[shard] == nil {
			err = cmp.Or(err, board.remove(lease))
		}
	}
	return err
}

// balance takes or gives up shards until this replica has its fair share. Every replica computes the same shares.
func (g *Group) balance() error {
	if err := g.attend(); err != nil {
		return err
	}
	leases, _ := g.elector.board.look()
	all := slices.Collect(maps.Values(leases))
	share, kept := g.share(all), 0
	g.mu.Lock()
	for _, shard := range slices.Sorted(maps.Keys(g.terms)) {
		if term := g.terms[shard]; !term.Over() && kept < share {
			kept++
		} else {
			term.yielding.Store(true)
		}
	}
	g.gone.Store(g.leaving.Load() && len(g.terms) == 0)
	g.mu.Unlock()

	for shard := 0; shard < g.shards && kept < share && !slices.ContainsFunc(all, g.dividesOtherwise); shard++ {
		if _, taken := leases[g.shardLease(shard)]; !taken && g.held()[shard] == nil {
			return g.acquire(shard)
		}
	}
	idle := len(g.held()) == 0 && !g.leaving.Load()
	if holder := g.elector.Holder(g.name); idle && !g.waiting && holder != "" {
		g.elector.log.Info("standing by, as another flowd holds the Lease", "for", g.name, "holder", holder)
	}
	g.waiting = idle
	return nil
}

// attend renews the Lease that tells the other replicas that this one is there to take shards.
func (g *Group) attend() error {
	board := &g.elector.board
	leases, _ := board.look()
	lease, exists := leases[g.replicaLease()]
	switch {
	case g.leaving.Load() && exists:
		return board.remove(lease)
	case g.shards == 1 || g.leaving.Load() || exists && time.Since(lease.at) < renewal:
		return nil
	}
	return board.write(g.replicaLease(), g, true, lease.Object)
}

func (g *Group) share(leases []sighting) int {
	if g.leaving.Load() {
		return 0
	}
	// Those that hold the most keep the odd shards, so a newcomer moves no more than it must.
	holds, me := map[string]int{}, g.elector.board.holder
	replicas := []string{me}
	for _, lease := range leases {
		switch {
		case lease.group() != g.name || lease.shards() != g.shards:
		case !lease.isReplica():
			holds[lease.holder()]++
		case lease.holder() != me:
			replicas = append(replicas, lease.holder())
		}
	}
	slices.SortFunc(replicas, func(a, b string) int { return cmp.Or(cmp.Compare(holds[b], holds[a]), cmp.Compare(a, b)) })
	share := g.shards / len(replicas)
	if slices.Index(replicas, me) < g.shards%len(replicas) {
		share++
	}
	return share
}

// acquire takes a shard's Lease. If it then cannot use the Lease, keep removes it later.
func (g *Group) acquire(shard int) error {
	board, asked := &g.elector.board, time.Now()
	if err := board.write(g.shardLease(shard), g, false, nil); err != nil {
		return err
	}
	if contested, err := board.contested(g); contested {
		return err
	}
	g.mu.Lock()
	g.terms[shard] = newTerm(asked, g.elector.nudge)
	g.mu.Unlock()
	g.elector.log.Info("took the Lease", "lease", g.shardLease(shard))
	return nil
}
