package capacity

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
)

const mebibyte = 1 << 20

// newPool has 300 MiB for runs, of which large ones may take 262, and 350 MiB for holdings. It has one turn.
func newPool() *Pool { return NewPool(1000*mebibyte, 2) }

// taking begins a visit that takes some memory, and returns when it has that or is waiting for it.
func taking(t *testing.T, share Share, bytes int64) (*Claim, chan error) {
	claim, result := share.Begin(t.Context(), 0), make(chan error, 1)
	claim.Pause()
	go func() { result <- claim.Take(bytes) }()
	synctest.Wait()
	return claim, result
}

func TestALargeRunWaitsAndSmallOnesGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool()
		first, _ := taking(t, pool.Share("a", "one"), 260*mebibyte)
		_, second := taking(t, pool.Share("a", "two"), 200*mebibyte)
		_, sibling := taking(t, pool.Share("a", "three"), mebibyte)
		_, neighbour := taking(t, pool.Share("b", "one"), 3*mebibyte)
		if len(second) != 0 || len(sibling) != 1 || len(neighbour) != 1 || first.Err() != nil {
			t.Fatalf("answered: second %d, sibling %d, neighbour %d; first: %v", len(second), len(sibling), len(neighbour), first.Err())
		}
		first.End()
		if err := errors.Join(<-second, <-sibling, <-neighbour); err != nil {
			t.Error(err)
		}
	})
}

func TestARunThatCouldNeverFitFails(t *testing.T) {
	err := newPool().Share("a", "one").Begin(t.Context(), 0).Take(270 * mebibyte)
	if kind, _ := outcome.Of(err); kind != outcome.Terminal || !strings.Contains(err.Error(), "262 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestManyWorkflowsDoNotMultiplyAShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool()
		var hogs []*Claim
		for i := range 25 {
			hog, _ := taking(t, pool.Share("a", fmt.Sprint(i)), 10*mebibyte)
			hogs = append(hogs, hog)
		}
		_, neighbour := taking(t, pool.Share("b", "one"), 50*mebibyte)
		ousted := 0
		for _, hog := range hogs {
			if errors.Is(hog.Err(), outcome.ErrCrowded) {
				hog.End()
				ousted++
			}
		}
		if err := <-neighbour; err != nil || ousted != 5 || hogs[0].Err() != nil {
			t.Errorf("got %v, with %d ousted, and %v for the oldest", err, ousted, hogs[0].Err())
		}
	})
}

// Each takes most of the memory in small steps, so that they come to wait for each other.
func TestRunsThatDoNotFitTogetherAllFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool()
		var used atomic.Int64
		var all sync.WaitGroup
		attempt := func(share Share) (err error) {
			claim, mine := share.Begin(t.Context(), 0), int64(0)
			defer claim.End()
			defer func() { used.Add(-mine) }()
			for ; mine < 200; mine += 10 {
				if err := errors.Join(claim.Take(10*mebibyte), claim.Err()); err != nil {
					return err
				}
				if total := used.Add(10); total > 300 {
					t.Errorf("%d MiB are in use", total)
				}
				claim.Pause()
				<-time.After(time.Millisecond)
			}
			return nil
		}
		for i := range 40 {
			all.Go(func() {
				for tries := 0; attempt(pool.Share(fmt.Sprint(i%10), "one")) != nil; tries++ {
					if <-time.After(time.Millisecond); tries > 5000 {
						t.Error("a run never finishes")
						return
					}
				}
			})
		}
		all.Wait()
		if w := &pool.workspace; w.taken != 0 || w.leaving != 0 || w.waiting != 0 || w.tenants != 0 || len(w.seats)+len(w.held) != 0 {
			t.Errorf("left over: %+v", w)
		}
	})
}

func TestAStopEndsAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		share := newPool().Share("a", "one")
		taking(t, share, 200*mebibyte)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := share.Begin(ctx, 0).Take(200 * mebibyte); !errors.Is(err, outcome.ErrCrowded) {
			t.Errorf("got %v", err)
		}
	})
}

// The time in these tests is the bubble's, and passes only when all goroutines wait.
func TestTenantsGetEqualTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		var crowd, single atomic.Int64
		var all sync.WaitGroup
		compute := func(share Share, turns *atomic.Int64) {
			claim := share.Begin(ctx, 0)
			defer claim.End()
			for claim.Work(quantum); claim.Err() == nil; claim.Work(quantum) {
				<-time.After(quantum)
				turns.Add(1)
			}
		}
		for i := range 20 {
			all.Go(func() { compute(pool.Share("crowd", fmt.Sprint(i)), &crowd) })
		}
		all.Go(func() { compute(pool.Share("single", "one"), &single) })

		<-time.After(5*time.Second + quantum/2)
		began := time.Now()
		quiet := pool.Share("quiet", "one").Begin(ctx, 0)
		if quiet.Work(quantum); time.Since(began) != 0 {
			t.Errorf("a quiet tenant waits for %v", time.Since(began))
		}
		quiet.End()
		all.Wait()
		if a, b := crowd.Load(), single.Load(); min(a, b) < 2400 || max(a, b) > 2600 {
			t.Errorf("of 5000 turns, twenty workflows got %d, and another tenant's one got %d", a, b)
		}
	})
}

func TestABriefVisitGoesBeforeALongOneOfItsWorkflow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		share := newPool().Share("a", "one")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		var long sync.WaitGroup
		long.Go(func() {
			for claim := share.Begin(ctx, 0); claim.Err() == nil; claim.Work(quantum) {
				<-time.After(quantum)
			}
		})
		<-time.After(time.Second)
		began := time.Now()
		if share.Begin(ctx, 0).End(); time.Since(began) > 2*quantum {
			t.Errorf("it waits for %v", time.Since(began))
		}
		cancel()
		long.Wait()
	})
}

func TestATurnPassesOnFromARunThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, began := newPool(), time.Now()
		pool.Share("a", "one").Begin(t.Context(), 0).Work(light)
		pool.Share("b", "one").Begin(t.Context(), 0).Work(light)
		if waited := time.Since(began); waited != 2*light+patience {
			t.Errorf("waited %v", waited)
		}
	})
}

// load grows a holding a mebibyte at a time, as a list does, and frees it if it does not fit.
func load(share Share, mebibytes int64, evictions *atomic.Int64) error {
	holding := share.Hold(func(error) { evictions.Add(1) })
	defer synctest.Wait()
	for size := range mebibytes {
		if err := holding.Resize((size + 1) * mebibyte); err != nil {
			_ = holding.Resize(0)
			return err
		}
	}
	return nil
}

func TestHoldings(t *testing.T) {
	type step struct {
		tenant    string
		mebibytes int64
		fits      bool
		evictions int64
	}
	for name, steps := range map[string][]step{
		"one tenant may have it all":                    {{"a", 349, true, 0}},
		"more workflows get no more":                    {{"a", 200, true, 0}, {"a", 200, false, 0}, {"a", 20, true, 0}},
		"the greediest makes room":                      {{"a", 300, true, 0}, {"b", 40, true, 0}, {"c", 50, true, 1}},
		"one over its share evicts nobody":              {{"a", 150, true, 0}, {"b", 300, false, 0}},
		"two that do not fit do not evict each other":   {{"a", 270, true, 0}, {"b", 200, true, 1}, {"a", 270, false, 1}, {"a", 270, false, 1}},
		"one that was too large may come back as small": {{"a", 400, false, 0}, {"b", 349, true, 0}, {"a", 20, true, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool := newPool()
				var evictions atomic.Int64
				for i, s := range steps {
					err := load(pool.Share(s.tenant, fmt.Sprint(i)), s.mebibytes, &evictions)
					if errors.Is(err, ErrNoRoom) == s.fits || evictions.Load() != s.evictions {
						t.Fatalf("%+v gives %v after %d evictions", s, err, evictions.Load())
					}
				}
			})
		})
	}
}

func TestWhatIsSpareGivesWayEvenToItsOwnTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		share := newPool().Share("a", "one")
		var evictions atomic.Int64
		spare := share.HoldSpare(func(error) { evictions.Add(1) })
		if err := errors.Join(spare.Resize(340*mebibyte), load(share, 349, &evictions)); err != nil || evictions.Load() != 1 {
			t.Errorf("got %v after %d evictions", err, evictions.Load())
		}
	})
}
