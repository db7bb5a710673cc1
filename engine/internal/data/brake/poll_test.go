package brake

import "testing"

func ballotOf(h []Hold, objects, owned int) Ballot {
	if objects == 0 {
		return Ballot{Owned: Census{"Secret": owned}}
	}
	return Ballot{Tallies: map[Cause]Tally{h[0].Cause: secrets(objects)}, Owned: Census{"Secret": owned}, Holds: h}
}

func TestLastBallotEndsTheRound(t *testing.T) {
	claim := Ballot{Tallies: map[Cause]Tally{Input: {Kinds: Census{"PersistentVolumeClaim": 1}, Data: true}}, Holds: planHold}
	edit, plan := Part{Holds: editHold}, Part{Holds: planHold}
	for _, c := range []struct {
		name    string
		ballots [3]Ballot
		held    []Cause
		parts   map[int]Part
	}{
		{"ten in all", [3]Ballot{ballotOf(editHold, 4, 99), ballotOf(editHold, 3, 99), ballotOf(editHold, 3, 99)}, nil, nil},
		{"eleven in all", [3]Ballot{ballotOf(editHold, 6, 99), ballotOf(nil, 0, 99), ballotOf(editHold, 5, 99)}, []Cause{Edit}, map[int]Part{0: edit, 2: edit}},
		{"causes are counted apart", [3]Ballot{ballotOf(editHold, 6, 12), ballotOf(planHold, 6, 12), {}}, nil, nil},
		{"each shard counts all that is owned", [3]Ballot{ballotOf(planHold, 6, 39), ballotOf(planHold, 6, 39), {}}, []Cause{Input}, map[int]Part{0: plan, 1: plan}},
		{"the highest count of it stands", [3]Ballot{ballotOf(planHold, 6, 39), ballotOf(planHold, 6, 40), {}}, nil, nil},
		{"one shard's data holds its cause in all", [3]Ballot{ballotOf(planHold, 1, 99), claim, ballotOf(editHold, 1, 99)}, []Cause{Input}, map[int]Part{0: plan, 1: plan}},
	} {
		var r Record
		r.Poll.Begin(3, nil)
		for index, ballot := range c.ballots {
			same(t, c.name+": open before a ballot", r.Poll.Open, true)
			r.Cast(1, index, ballot, Default)
		}
		same(t, c.name, r.Poll, Poll{Round: 1, Shards: 3, Last: Result{1, c.held}})
		same(t, c.name, r.Parts, c.parts)
	}
}

func TestRounds(t *testing.T) {
	var r Record
	many, changes := ballotOf(editHold, 11, 11), []Change{{APIVersion: "v1", Kind: "ConfigMap"}}
	same(t, "the first opens", r.Poll.Begin(2, changes), true)
	same(t, "a second opens meanwhile", r.Poll.Begin(2, nil), false)
	r.Cast(1, 0, many, Default)
	r.Cast(1, 0, Ballot{}, Default)
	same(t, "a shard's heir replaces its ballot", r.Poll, Poll{Round: 1, Shards: 2, Open: true, Changes: changes, Ballots: map[int]Ballot{0: {}}})

	r.Cast(1, 1, Ballot{}, Default)
	r.Cast(1, 0, many, Default)
	same(t, "a ballot after the end", r.Poll, Poll{Round: 1, Shards: 2, Last: Result{Round: 1}})

	r.Poll.Begin(2, nil)
	r.Cast(1, 0, many, Default)
	same(t, "the next round keeps the result, and takes no old ballot", r.Poll, Poll{Round: 2, Shards: 2, Open: true, Last: Result{Round: 1}})
}
