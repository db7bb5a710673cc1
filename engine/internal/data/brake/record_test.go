package brake

import (
	"reflect"
	"testing"
)

var (
	editHold = []Hold{{Cause: Edit}}
	planHold = []Hold{{Cause: Input, Details: []string{"plan"}}}
)

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestStart(t *testing.T) {
	open := Poll{Round: 7, Shards: 2, Open: true, Ballots: map[int]Ballot{1: {}}, Last: Result{Round: 6}}
	underWay := Record{Shards: 2, Parts: map[int]Part{0: {Holds: planHold, Approved: []string{"b"}}, 1: {Approved: []string{"a", "b"}}}, Poll: open}
	both := []string{"a", "b"}
	for _, c := range []struct {
		name   string
		before Record
		shards int
		cause  Cause
		want   Record
	}{
		{"a restart at rest stores nothing", Record{}, 3, Meant, Record{}},
		{"a restart leaves holds and ballots", underWay, 2, Meant, underWay},
		{"an edit is open for shards that have yet to start", Record{}, 2, Edit, Record{Shards: 2, Parts: map[int]Part{0: {Open: Edit}, 1: {Open: Edit}}}},
		{"an edit drops holds and ballots, and keeps approvals", underWay, 2, Edit,
			Record{Shards: 2, Parts: map[int]Part{0: {Open: Edit, Approved: both}, 1: {Open: Edit}}, Poll: Poll{Round: 7}}},
		{"a new division tells each shard of every hold", underWay, 3, Meant,
			Record{Shards: 3, Parts: map[int]Part{0: {Holds: planHold, Approved: both}, 1: {Holds: planHold}, 2: {Holds: planHold}}, Poll: Poll{Round: 7}}},
		{"an open edit outlasts a new division", Record{Shards: 3, Parts: map[int]Part{1: {Open: Edit}, 2: {Open: Unknown}}}, 1, Meant,
			Record{Shards: 1, Parts: map[int]Part{0: {Open: Edit}}}},
	} {
		got := c.before.Clone()
		got.Start(c.shards, c.cause)
		same(t, c.name, got, c.want)
	}
}

func TestRecordIsZeroOnceEveryPartIs(t *testing.T) {
	var r Record
	r.Set(0, 2, Part{Open: Edit})
	r.Set(1, 2, Part{Approved: []string{"a"}})
	r.Set(0, 2, Part{})
	same(t, "with one part left", r, Record{Shards: 2, Parts: map[int]Part{1: {Approved: []string{"a"}}}})
	r.Set(1, 2, Part{})
	same(t, "with none", r, Record{})
}

func TestInherited(t *testing.T) {
	for _, c := range []struct {
		name string
		part Part
		want Cause
	}{
		{"only approvals", Part{Approved: []string{"a"}}, Meant},
		{"an open edit", Part{Open: Edit, Holds: planHold}, Edit},
		{"a held edit", Part{Open: Unknown, Holds: editHold}, Edit},
		{"a held input", Part{Holds: planHold}, Unknown},
		{"lost state", Part{Open: Unknown}, Unknown},
	} {
		same(t, c.name, c.part.Inherited(), c.want)
	}
}

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		name   string
		hold   Hold
		cause  Cause
		detail string
		want   bool
	}{
		{"the same input", planHold[0], Input, "plan", true},
		{"another input", planHold[0], Input, "quota", false},
		{"a cause that may be that input", planHold[0], Unknown, "", true},
		{"an edit, by an input's hold", planHold[0], Edit, "", false},
		{"an edit", editHold[0], Edit, "", true},
		{"an unknown cause, by an edit's hold", editHold[0], Unknown, "", false},
	} {
		same(t, c.name, c.hold.Covers(c.cause, c.detail), c.want)
	}
}

func TestDoubt(t *testing.T) {
	var r Record
	r.Set(0, 2, Part{Open: Edit})
	same(t, "doubted by an edit alone", r.Doubted(), false)
	r.Doubt(2)
	same(t, "the parts", r.Parts, map[int]Part{0: {Open: Edit}, 1: {Open: Unknown}})
	same(t, "doubted", r.Doubted(), true)
}
