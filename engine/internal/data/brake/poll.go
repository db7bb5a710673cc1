package brake

import "slices"

// A Poll adds up the deletes of all shards. A shard that has deletes to count opens a round, and names the changes that
// caused them. Each shard then lets its cache catch up with those changes, waits for the runs that they wake, and casts
// a ballot. The last shard to cast one adds them up.
type Poll struct {
	Round int `json:"round,omitempty"`
	// Shards is how many ballots the round needs.
	Shards  int      `json:"shards,omitempty"`
	Open    bool     `json:"open,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// IDs identify those changes. Each shard adds what they have already deleted there.
	IDs     []uint64       `json:"ids,omitempty"`
	Ballots map[int]Ballot `json:"ballots,omitempty"`
	// Last is the result of the latest round to end. No other can end until every shard has seen it.
	Last Result `json:"last,omitzero"`
}

// A Change says where an input has changed. Without a Name it is any object of the kind.
type Change struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

// A Ballot is what one shard would delete.
type Ballot struct {
	// Tallies are by the Group of the cause. They include what the same change has already deleted.
	Tallies map[Cause]Tally `json:"tallies,omitempty"`
	// Owned counts the workflow's objects as they were before those changes had deleted any.
	Owned Census `json:"owned,omitempty"`
	// Holds become the shard's holds if the round decides to hold their cause.
	Holds []Hold `json:"holds,omitempty"`
}

// A Result names the causes that a round has held. All other deletes in its ballots may go ahead.
type Result struct {
	Round int     `json:"round"`
	Held  []Cause `json:"held,omitempty"`
}

// Count returns the causes that are held.
func (b Bounds) Count(ballots map[int]Ballot) (held []Cause) {
	owned := Census{}
	for _, ballot := range ballots {
		owned.Raise(ballot.Owned)
	}
	for _, cause := range []Cause{Edit, Input} {
		var sum Tally
		for _, ballot := range ballots {
			sum.Add(ballot.Tallies[cause])
		}
		if b.Exceeds(cause, sum, owned) {
			held = append(held, cause)
		}
	}
	return held
}

// Begin opens a round, unless one is open. It reports whether it did.
func (p *Poll) Begin(shards int, changes []Change) bool {
	if p.Open {
		return false
	}
	*p = Poll{Round: p.Round + 1, Shards: shards, Open: true, Changes: changes, Last: p.Last}
	return true
}

// Cast adds a ballot to a round, if that is still open. The last one ends the round, and stores the holds at once,
// so that they stand even for a shard that dies before it hears of them.
func (r *Record) Cast(round, index int, ballot Ballot, bounds Bounds) {
	poll := &r.Poll
	if !poll.Open || poll.Round != round {
		return
	}
	if poll.Ballots == nil {
		poll.Ballots = map[int]Ballot{}
	}
	if poll.Ballots[index] = ballot; len(poll.Ballots) < poll.Shards {
		return
	}
	held := bounds.Count(poll.Ballots)
	for index, ballot := range poll.Ballots {
		part := r.Parts[index]
		for _, h := range ballot.Holds {
			if slices.Contains(held, h.Cause) {
				part.Holds = Merged(part.Holds, h)
			}
		}
		r.Set(index, poll.Shards, part)
	}
	*poll = Poll{Round: round, Shards: poll.Shards, Last: Result{round, held}}
}
