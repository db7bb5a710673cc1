package hold

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

type sharedState struct{ record statesecret.Record }

func (s *sharedState) Record() *statesecret.Record { return new(s.record) }

func (s *sharedState) Update(_ context.Context, change func(*statesecret.Record)) error {
	s.record.Brake = s.record.Brake.Clone()
	change(&s.record)
	return nil
}

// A countingShard answers roll calls at once, unless it is busy.
type countingShard struct {
	*bench
	counter Counter
	busy    bool
}

func (s *countingShard) CallRoll()                     {}
func (s *countingShard) Roll() (answered, vetted bool) { return !s.busy, true }

func newShards(t *testing.T, count int) (shards []*countingShard) {
	state := &sharedState{}
	for index := range count {
		s := &countingShard{bench: newBench(t, 100, brake.Part{})}
		s.options.Owned = func() (map[schema.GroupKind]int, bool) { return map[schema.GroupKind]int{{Kind: "Secret"}: 100}, false }
		s.counter = Counter{
			Keeper: s.Keeper, State: state, Runs: s, Shard: shard.Shard{Index: index, Count: count},
			CatchUp: func(context.Context, brake.Change) error { return nil }, Vetting: &atomic.Bool{},
		}
		shards = append(shards, s)
	}
	return shards
}

// housekeep lets each shard go as far as it can, often enough for every write to reach the others.
func housekeep(t *testing.T, shards []*countingShard, watching error) {
	t.Helper()
	for range 4 {
		for _, s := range shards {
			if err := errors.Join(s.counter.Count(t.Context(), s.counter.State.Record(), watching), s.counter.Store(t.Context())); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestShardsAddUpTheirDeletes(t *testing.T) {
	for each, allowed := range map[int]int{5: 5, 6: 0} {
		shards := newShards(t, 2)
		for i, s := range shards {
			s.ask(byEdit, i*each, (i+1)*each)
		}
		housekeep(t, shards, nil)
		for i, s := range shards {
			s.expect("after the round", byEdit, i*each, (i+1)*each, allowed)
		}
	}
}

func TestLateDeletesAreAddedToThoseOfOtherShards(t *testing.T) {
	for name, like := range map[string]Request{
		"an edit": byEdit, "an input": byInput("plan", 1), "a change before the start": {Cause: brake.Unknown, ChangeID: BeforeStart},
	} {
		shards := newShards(t, 2)
		for _, s := range shards {
			s.options.Owned = func() (map[schema.GroupKind]int, bool) { return map[schema.GroupKind]int{{Kind: "Secret"}: 12}, false }
		}
		shards[0].ask(like, 0, 6)
		housekeep(t, shards, nil)
		shards[0].expect(name+", at first", like, 0, 6, 6)
		shards[1].ask(like, 6, 12)
		housekeep(t, shards, nil)
		shards[1].expectHeld(name, 6)
	}
}

func TestNothingIsClearedWhileSomeDeletesMayBeUnknown(t *testing.T) {
	for _, count := range []int{1, 2} {
		shards := newShards(t, count)
		first, last := shards[0], shards[count-1]
		first.ask(byEdit, 0, 1)
		housekeep(t, shards, errors.New("the connection was dropped"))
		first.expect("while a watch is broken", byEdit, 0, 1, 0)
		last.busy = true
		housekeep(t, shards, nil)
		first.expect("while a subject has yet to run", byEdit, 0, 1, 0)
		last.busy = false
		housekeep(t, shards, nil)
		first.expect("once all have run", byEdit, 0, 1, 1)
	}
}
