package lease

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// handoverPatience is how long a shard may stand still while it is being handed over.
	handoverPatience = 10 * time.Second
	// handoverPause follows a handover that was put off.
	handoverPause = time.Minute
)

// A Group is the replicas that share one body of work, as this process takes part in it.
type Group struct {
	elector       *Elector
	name          string
	shards        int
	leaving, gone atomic.Bool
	// waiting means that the log already says that other replicas hold every shard.
	waiting bool
	// nextHandover is the time before which no shard is given to another replica.
	nextHandover time.Time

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
	return fmt.Sprintf("flowd.%s-%s-replica", g.name, shortHash(g.elector.board.holder))
}

func (g *Group) dividesOtherwise(lease sighting) bool {
	return !lease.isReplica && lease.shards != g.shards
}

// keep ends the terms that are lost or whose users have stopped, and removes their Leases.
func (g *Group) keep() (err error) {
	board, log := &g.elector.board, g.elector.log
	leases := board.of(g.name)
	for shard, term := range g.held() {
		name := g.shardLease(shard)
		lease, exists := leases[name]
		// These are read in the reverse of the order in which Done changes them.
		lingering, users, asked := term.lingering.Load(), term.users.Load(), term.yielding.Load()
		switch {
		case !exists || lease.holder != board.holder || term.Check() != nil:
			g.end(shard, term)
			log.Warn("lost the Lease; its runs are cancelled", "lease", name)
		case asked == nil:
		case users == 0:
			g.end(shard, term)
			log.Info("handed over the Lease", "lease", name)
		case time.Since(*asked) < handoverPatience:
		case lingering == 0:
			// One workflow which is slow to stop must not keep the shard from all the others.
			g.end(shard, term)
			log.Warn("gave up the Lease before all its runs had ended; they are cancelled", "lease", name)
		case !g.leaving.Load():
			// Nor must one slow request, which may not be cut short. So the work goes on here.
			term.yielding.Store(nil)
			g.nextHandover = time.Now().Add(handoverPause)
			time.AfterFunc(handoverPause, g.elector.nudge)
			log.Info("put off handing over the Lease, as requests are in flight", "lease", name)
		}
	}
	for shard := range g.shards {
		if lease, exists := leases[g.shardLease(shard)]; exists && lease.holder == board.holder && g.held()[shard] == nil {
			err = cmp.Or(err, board.remove(lease.Object))
		}
	}
	return err
}

// balance takes or gives up shards until this replica has its fair share. Every replica computes the same shares.
func (g *Group) balance() error {
	life := g.elector.heartbeat.life.Load()
	if life.over() {
		return nil
	}
	if err := g.attend(life); err != nil {
		return err
	}
	leases := g.elector.board.of(g.name)
	all := slices.Collect(maps.Values(leases))
	share := g.share(all)
	kept := g.yieldAllBut(share)
	for shard := 0; shard < g.shards && kept < share && !slices.ContainsFunc(all, g.dividesOtherwise); shard++ {
		if _, taken := leases[g.shardLease(shard)]; !taken && g.held()[shard] == nil {
			return g.acquire(shard, life)
		}
	}
	idle := len(g.held()) == 0 && !g.leaving.Load()
	holder := g.elector.Holder(g.name)
	if idle = idle && holder != "" && holder != g.elector.board.holder; idle && !g.waiting {
		g.elector.log.Info("standing by, as another flowd holds the Lease", "for", g.name, "holder", holder)
	}
	g.waiting = idle
	return nil
}

// yieldAllBut asks the users of the terms beyond a number to stop, and returns how many go on.
func (g *Group) yieldAllBut(share int) (kept int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	putOff := time.Now().Before(g.nextHandover) && !g.leaving.Load()
	for _, shard := range slices.Sorted(maps.Keys(g.terms)) {
		switch term := g.terms[shard]; {
		case term.Over():
		case kept < share || putOff:
			kept++
		default:
			term.yielding.Store(new(time.Now()))
			g.elector.nudge()
			time.AfterFunc(handoverPatience, g.elector.nudge)
		}
	}
	g.gone.Store(g.leaving.Load() && len(g.terms) == 0)
	return kept
}

// attend keeps the Lease that tells the other replicas that this one is there to take shards.
func (g *Group) attend(l *life) error {
	board := &g.elector.board
	lease, exists := board.of(g.name)[g.replicaLease()]
	switch {
	case g.leaving.Load() && exists:
		return board.remove(lease.Object)
	case g.shards == 1 || g.leaving.Load() || exists:
		return nil
	}
	return board.claim(g.replicaLease(), g, true, l.lease)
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
		case lease.shards != g.shards:
		case !lease.isReplica:
			holds[lease.holder]++
		case lease.holder != me:
			replicas = append(replicas, lease.holder)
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
func (g *Group) acquire(shard int, l *life) error {
	board := &g.elector.board
	if err := board.claim(g.shardLease(shard), g, false, l.lease); err != nil {
		return err
	}
	if contested, err := board.contested(g); contested {
		return err
	}
	g.mu.Lock()
	g.terms[shard] = newTerm(l, g.elector.nudge)
	g.mu.Unlock()
	g.elector.log.Info("took the Lease", "lease", g.shardLease(shard))
	return nil
}
