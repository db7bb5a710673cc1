package hold

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A State is the record that a workflow's shards share. A *statesecret.State is one.
type State interface {
	Record() *statesecret.Record
	Update(context.Context, func(*statesecret.Record)) error
}

// Runs says how far the runs of a shard's subjects have got. A *workqueue.Queue is one.
type Runs interface {
	CallRoll()
	Roll() (answered, vetted bool)
}

// A Counter counts the deletes that wait in a Keeper, together with those of the other shards, and stores what a
// restart must know. It never waits: where it cannot go on it returns, and housekeeping is woken when it can.
type Counter struct {
	Keeper *Keeper
	State  State
	Runs   Runs
	Shard  shard.Shard
	// Digest is that of the program that this shard runs.
	Digest string
	// CatchUp returns once a change has woken every run that read the object.
	CatchUp func(context.Context, brake.Change) error
	// Vetting is set while some subject has not had a run since the start, so that its deletes may be unknown.
	// Housekeeping must then be woken when the last has had one.
	Vetting *atomic.Bool

	// watched is the record as it was when each of its kinds was last found to have loaded or failed.
	watched *statesecret.Record
	// calling means that a lone shard has called the roll. began is when the count began, and cast when this shard voted.
	calling     bool
	began, cast Moment
	// With several shards, these are the rounds that this one last opened, heard of, called the roll for and voted in.
	opened, heard, called, voted int
}

// Start loads the stored holds and approvals, and returns the holds.
func (c *Counter) Start() []brake.Hold {
	record := c.State.Record().Brake
	c.Keeper.Start(record, c.Shard.Index)
	part, underWay := record.Parts[c.Shard.Index]
	c.Vetting.Store(underWay)
	return part.Holds
}

// Current is false while a shard that started later runs another version of the workflow. Deletes then wait.
func (c *Counter) Current() bool { return c.isCurrent(c.State.Record()) }

func (c *Counter) isCurrent(r *statesecret.Record) bool {
	return c.Shard.Whole() || r.Digest == c.Digest
}

// Count goes as far as it can. Every kind in watched must have loaded or failed, and watching says how they failed.
func (c *Counter) Count(ctx context.Context, watched *statesecret.Record, watching error) error {
	if c.watched = watched; watched.Brake.Parts[c.Shard.Index].Open != brake.Meant {
		c.Vetting.Store(true)
	}
	if _, vetted := c.Runs.Roll(); watching == nil && vetted {
		c.Vetting.Store(false)
	}
	c.Keeper.Follow(c.State.Record().Brake)
	switch {
	case cache.Interrupted(watching):
		// A count would miss what the broken watch has yet to show, and so would a roll call that has begun.
		c.calling, c.heard, c.called = false, 0, 0
		return nil
	case c.Shard.Whole():
		return c.countAlone(ctx)
	}
	return c.countTogether(ctx)
}

// Store stores the holds, the approvals and an edit's sum, and then lets the deletes go ahead that waited for that.
func (c *Counter) Store(ctx context.Context) error {
	err := c.store(ctx, func(*brake.Record) {})
	if err == nil && c.Current() {
		c.Keeper.Stored()
		c.Keeper.Follow(c.State.Record().Brake)
	}
	return err
}

// store writes this shard's part of the record, and with it one further change.
func (c *Counter) store(ctx context.Context, change func(*brake.Record)) error {
	return c.State.Update(kube.Bookkeeping(ctx), func(r *statesecret.Record) {
		if !c.isCurrent(r) {
			return
		}
		// A kind that has been recorded since the watches loaded may bring objects that no run has seen.
		settled := !c.Vetting.Load() && slices.Equal(r.Kinds, c.watched.Kinds)
		index, shards := c.Shard.Index, c.Shard.Total()
		r.Brake.Set(index, shards, c.Keeper.Part(r.Brake.Parts[index], settled, shards))
		change(&r.Brake)
	})
}

func (c *Counter) countAlone(ctx context.Context) error {
	for {
		if !c.calling {
			changes, now, found := c.Keeper.Uncounted()
			if !found {
				return nil
			}
			if err := c.callRoll(ctx, changes); err != nil {
				return err
			}
			c.calling, c.began = true, now
		}
		if !c.answered() {
			return nil
		}
		ballot, cast := c.Keeper.Ballot()
		c.Keeper.Decide(c.Keeper.Bounds().Count(map[int]brake.Ballot{0: ballot}), c.began, cast)
		c.calling = false
	}
}

// countTogether takes this shard as far as it can go in the poll. Each write of another shard wakes housekeeping again.
func (c *Counter) countTogether(ctx context.Context) (err error) {
	for moved := true; moved && err == nil && c.Current(); {
		poll := c.State.Record().Brake.Poll
		if c.takeResult(poll); poll.Open {
			moved, err = c.vote(ctx, poll)
		} else {
			moved, err = c.openRound(ctx)
		}
	}
	return err
}

// takeResult applies the result of the round that this shard has voted in, once that round has ended.
func (c *Counter) takeResult(poll brake.Poll) {
	if c.voted == 0 || poll.Open && poll.Round == c.voted {
		return
	}
	if poll.Last.Round == c.voted {
		began := c.began
		if c.opened != c.voted {
			// The shards have caught up only with the changes of the one that opened the round.
			began = 0
		}
		c.Keeper.Follow(c.State.Record().Brake)
		c.Keeper.Decide(poll.Last.Held, began, c.cast)
	}
	c.voted = 0
}

func (c *Counter) openRound(ctx context.Context) (moved bool, err error) {
	changes, now, found := c.Keeper.Uncounted()
	if !found {
		return false, nil
	}
	round, ids := 0, c.Keeper.UncountedIDs()
	err = c.store(ctx, func(r *brake.Record) {
		if round = 0; r.Poll.Begin(c.Shard.Total(), changes) {
			round, r.Poll.IDs = r.Poll.Round, ids
		}
	})
	if err == nil {
		c.opened, c.began = round, now
	}
	return true, err
}

func (c *Counter) vote(ctx context.Context, poll brake.Poll) (moved bool, err error) {
	if c.voted == poll.Round {
		return false, nil
	}
	if c.heard != poll.Round {
		// A shard that has just started has no watches to catch up until its subjects have had their runs.
		c.Runs.CallRoll()
		c.heard = poll.Round
	}
	if c.called != poll.Round && c.answered() {
		if err := c.callRoll(ctx, poll.Changes); err != nil {
			return false, err
		}
		c.called = poll.Round
	}
	if c.called != poll.Round || !c.answered() {
		return false, nil
	}
	ballot, cast := c.Keeper.Ballot(poll.IDs...)
	err = c.store(ctx, func(r *brake.Record) { r.Cast(poll.Round, c.Shard.Index, ballot, c.Keeper.Bounds()) })
	if err == nil {
		c.voted, c.cast = poll.Round, cast
	}
	return true, err
}

func (c *Counter) answered() bool {
	answered, _ := c.Runs.Roll()
	return answered
}

// callRoll first makes sure that the changes have woken all who read them, as each watch reports at its own pace.
func (c *Counter) callRoll(ctx context.Context, changes []brake.Change) error {
	for _, change := range changes {
		if err := c.CatchUp(ctx, change); err != nil {
			return fmt.Errorf("count the deletes that follow from a change: %w", err)
		}
	}
	c.Runs.CallRoll()
	return nil
}
