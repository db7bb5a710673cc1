package controller

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// counting is how far upkeep has got with the deletes that wait for the brake.
type counting struct {
	// calling means that a roll call is under way for the requests up to began.
	calling bool
	began   hold.Moment
	// With shards, these are the rounds that this one last opened, heard of, called the roll for and voted in.
	opened, heard, called, voted int
	cast                         hold.Moment
	// watched is the record as it was when its kinds were last found to have loaded or failed.
	watched *statesecret.Record
	// announced are the causes whose holds have been reported, and inherited those that stood at the start.
	announced, inherited []brake.Cause
}

func (w *workflow) shards() int { return max(w.shard.Count, 1) }

// startBrake takes up the stored holds and approvals.
func (p pass) startBrake() {
	record := p.state.Record().Brake
	p.keeper.Start(record, p.shard.Index)
	_, underWay := record.Parts[p.shard.Index]
	p.queue.vetting.Store(underWay)
	p.upkeep.count.inherited = nil
	for _, h := range record.Parts[p.shard.Index].Holds {
		p.upkeep.count.inherited = append(p.upkeep.count.inherited, h.Cause)
	}
}

// keepBrake counts the deletes that runs have asked for, takes approvals, and stores what a restart must know.
// Every trigger and kind must have loaded or failed, and watching says how they have failed.
func (p pass) keepBrake(session *ownership.Session, statusObject *kube.Object, watching error) error {
	if !p.runsLatest(p.state.Record()) {
		// Its deletes wait until it has caught up with the other shards, or they with it.
		return nil
	}
	if p.upkeep.count.watched.Brake.Parts[p.shard.Index].Open != brake.Meant {
		p.queue.vetting.Store(true)
	}
	if _, vetted := p.queue.roll(); watching == nil && vetted {
		p.queue.vetting.Store(false)
	}
	p.keeper.Follow(p.state.Record().Brake)
	codes := p.program.Approvals
	if statusObject != nil {
		codes = slices.Concat(codes, brake.ParseApprovals(statusObject.Annotation(brake.ApprovalAnnotation)))
	}
	var counted error
	switch {
	case cache.Interrupted(watching):
		// A count would miss what that watch has yet to show, and so would a roll call that has begun.
		p.upkeep.count.calling, p.upkeep.count.heard, p.upkeep.count.called = false, 0, 0
	case p.shard.Whole():
		counted = p.countAlone()
	default:
		counted = p.countTogether()
	}
	approved := p.keeper.Approve(codes)
	if approved > 0 {
		session.Log(slog.LevelInfo, "approved", "objects", strconv.Itoa(approved))
	}
	if err := p.storeBrake(nil); err != nil {
		return err
	}
	if p.runsLatest(p.state.Record()) {
		p.keeper.Stored()
		p.keeper.Follow(p.state.Record().Brake)
	}
	if p.announceHolds(session) || approved > 0 {
		p.changed(true)
	}
	return counted
}

// runsLatest is false while another shard runs another version of the workflow, and started after this one.
func (p pass) runsLatest(r *statesecret.Record) bool {
	return p.shard.Whole() || r.Digest == p.program.Digest
}

// storeBrake stores this shard's part, and with it any further change.
func (p pass) storeBrake(change func(*brake.Record)) error {
	return p.state.Update(kube.Bookkeeping(p.ctx), func(r *statesecret.Record) {
		if !p.runsLatest(r) {
			return
		}
		// A kind that has been recorded since may have brought objects that no run has seen.
		settled := !p.queue.vetting.Load() && slices.Equal(r.Kinds, p.upkeep.count.watched.Kinds)
		r.Brake.Set(p.shard.Index, p.shards(), p.keeper.Part(r.Brake.Parts[p.shard.Index], settled, p.shards()))
		if change != nil {
			change(&r.Brake)
		}
	})
}

func (p pass) countAlone() error {
	c := &p.upkeep.count
	for {
		if !c.calling {
			changes, now, found := p.keeper.Uncounted()
			if !found {
				return nil
			}
			if err := p.callRoll(changes); err != nil {
				return err
			}
			c.calling, c.began = true, now
		}
		if answered, _ := p.queue.roll(); !answered {
			return nil
		}
		ballot, cast := p.keeper.Ballot()
		p.keeper.Decide(p.program.Brake.Count(map[int]brake.Ballot{0: ballot}), c.began, cast)
		c.calling = false
	}
}

// countTogether takes this shard as far as it can go in the poll. Each write of another shard wakes upkeep again.
func (p pass) countTogether() (err error) {
	for moved := true; moved && err == nil && p.runsLatest(p.state.Record()); {
		poll := p.state.Record().Brake.Poll
		if p.takeResult(poll); poll.Open {
			moved, err = p.vote(poll)
		} else {
			moved, err = p.openRound()
		}
	}
	return err
}

func (p pass) takeResult(poll brake.Poll) {
	c := &p.upkeep.count
	if c.voted == 0 || poll.Open && poll.Round == c.voted {
		return
	}
	if poll.Last.Round == c.voted {
		began := c.began
		if c.opened != c.voted {
			// The others have caught up only with the changes of the shard that opened it.
			began = 0
		}
		p.keeper.Follow(p.state.Record().Brake)
		p.keeper.Decide(poll.Last.Held, began, c.cast)
	}
	c.voted = 0
}

func (p pass) openRound() (moved bool, err error) {
	changes, now, found := p.keeper.Uncounted()
	if !found {
		return false, nil
	}
	round := 0
	err = p.storeBrake(func(r *brake.Record) {
		if round = 0; r.Poll.Begin(p.shards(), changes) {
			round = r.Poll.Round
		}
	})
	if err == nil {
		p.upkeep.count.opened, p.upkeep.count.began = round, now
	}
	return true, err
}

func (p pass) vote(poll brake.Poll) (moved bool, err error) {
	c := &p.upkeep.count
	if c.voted == poll.Round {
		return false, nil
	}
	if c.heard != poll.Round {
		// A shard that has just started has no watches to catch up until its subjects have had their runs.
		p.queue.callRoll()
		c.heard = poll.Round
	}
	if c.called != poll.Round {
		if answered, _ := p.queue.roll(); !answered {
			return false, nil
		}
		if err := p.callRoll(poll.Changes); err != nil {
			return false, err
		}
		c.called = poll.Round
	}
	if answered, _ := p.queue.roll(); !answered {
		return false, nil
	}
	ballot, cast := p.keeper.Ballot()
	err = p.storeBrake(func(r *brake.Record) { r.Cast(poll.Round, p.shard.Index, ballot, p.program.Brake) })
	if err == nil {
		c.voted, c.cast = poll.Round, cast
	}
	return true, err
}

// callRoll first makes sure that the changes have woken all who read them. Each watch reports a change in its own time.
func (p pass) callRoll(changes []brake.Change) error {
	if p.program.Preview != nil {
		changes = nil
	}
	for _, c := range changes {
		if err := p.cache.CatchUp(p.ctx, schema.FromAPIVersionAndKind(c.APIVersion, c.Kind), c.Namespace, c.Name, p.shard.Whole()); err != nil {
			return fmt.Errorf("count the deletes that follow from a change: %w", err)
		}
	}
	p.queue.callRoll()
	return nil
}

// announceHolds logs each hold that has begun or ended, and reports whether the status must say so at once.
func (p pass) announceHolds(session *ownership.Session) (urgent bool) {
	c := &p.upkeep.count
	holds, counts := p.keeper.Holds()
	var causes []brake.Cause
	for _, h := range holds {
		// A subject that lacks its memory says so itself.
		if h.Cause == brake.Memory {
			continue
		}
		if causes = append(causes, h.Cause); slices.Contains(c.announced, h.Cause) {
			continue
		}
		news := h.Cause.Counted() && !slices.Contains(c.inherited, h.Cause)
		session.Log(slog.LevelWarn, "deletes held", "reason", brake.Reason, "cause", h.String(), "objects", strconv.Itoa(counts[h.Cause]))
		session.Warn(p.ctx, brake.Reason, "deletes are held, for "+h.String()+"; flowd status lists them, and flowd approve lets them go", news)
		urgent = urgent || news
	}
	if len(causes) == 0 && len(c.announced) > 0 {
		session.Log(slog.LevelInfo, "no deletes are held")
		c.inherited = nil
	}
	c.announced = causes
	return urgent
}
