package hold

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
)

// A bench is a keeper whose workflow owns some Secrets, one for each subject.
type bench struct {
	*Keeper
	t     *testing.T
	owned int
	woken int
}

func newBench(t *testing.T, owned int, stored brake.Part) *bench {
	b := &bench{t: t, owned: owned}
	b.Keeper = New(Options{
		Bounds: brake.Default, Attend: func() {}, Changed: func() {},
		Owned: func() (map[schema.GroupKind]int, bool) {
			return map[schema.GroupKind]int{{Kind: "Secret"}: b.owned}, true
		},
	})
	var record brake.Record
	record.Set(0, 1, stored)
	b.Start(record, 0)
	return b
}

var (
	byEdit    = Request{Cause: brake.Edit}
	byUnknown = Request{Cause: brake.Unknown}
)

func byInput(name string, id uint64) Request {
	return Request{Cause: brake.Input, Detail: name, ChangeID: id}
}

func subject(n int) kube.Key { return kube.Key{Kind: "Widget", Name: fmt.Sprint(n)} }

// ask is for the Secrets of the subjects from one number up to another, and counts those that may go.
// The request's ID tells objects of the same name apart.
func (b *bench) ask(like Request, from, to int) (allowed int) {
	for n := from; n < to; n++ {
		r := like
		r.ID, r.Object, r.Name = fmt.Sprint(like.ID, n), kube.Secrets.Key("shop", fmt.Sprint(n)), fmt.Sprint(n)
		if b.Ask(Asker{Subject: subject(n), Wake: func() { b.woken++ }}, r)[0] {
			allowed++
		}
	}
	return allowed
}

func (b *bench) expect(what string, like Request, from, to, want int) {
	b.t.Helper()
	if got := b.ask(like, from, to); got != want {
		b.t.Errorf("%s: %d may go, want %d", what, got, want)
	}
}

// countAfter does what a Counter does, with some runs between the roll call and the ballot.
func (b *bench) countAfter(runs func()) {
	_, began, _ := b.Uncounted()
	runs()
	ballot, cast := b.Ballot()
	b.Decide(brake.Default.Count(map[int]brake.Ballot{0: ballot}), began, cast)
	b.Stored()
}

// submit asks, and has the requests counted.
func (b *bench) submit(like Request, from, to int) {
	b.ask(like, from, to)
	b.countAfter(func() {})
}

func (b *bench) expectHeld(what string, want int) {
	b.t.Helper()
	got := 0
	for _, h := range b.Report() {
		got += len(h.Objects)
	}
	if got != want {
		b.t.Errorf("%s: %d are held, want %d", what, got, want)
	}
}

func TestNothingGoesBeforeItsCount(t *testing.T) {
	b := newBench(t, 100, brake.Part{})
	b.expect("before the count", byEdit, 0, 10, 0)
	b.expect("what is meant", Request{}, 10, 30, 20)
	if b.countAfter(func() {}); b.woken != 10 {
		t.Errorf("%d were woken", b.woken)
	}
	b.expect("after the count", byEdit, 0, 10, 10)
}

func TestWorkflowWithinTheBoundsNeedsNoCount(t *testing.T) {
	newBench(t, 10, brake.Part{}).expect("one of ten", byEdit, 0, 1, 1)
	newBench(t, 11, brake.Part{}).expect("one of eleven", byEdit, 0, 1, 0)
}

func TestHeldRequestKeepsItsCause(t *testing.T) {
	b := newBench(t, 100, brake.Part{})
	b.submit(byEdit, 0, 11)
	b.expect("after the subjects have changed", Request{}, 0, 11, 0)
	b.expect("in a namespace that is going", Request{Exempt: true}, 0, 1, 1)
	b.expectHeld("the rest", 10)
}

func TestHoldOutlastsARestartUntilItsCauseIsUndone(t *testing.T) {
	b := newBench(t, 20, brake.Part{})
	b.submit(byInput("plan", 1), 0, 11)
	stored := b.Part(brake.Part{}, true, 1)

	b = newBench(t, 20, stored)
	if b.Inherited() != brake.Unknown || len(b.Part(stored, false, 1).Holds) != 1 {
		t.Errorf("before any run the cause is %q, and the part %+v", b.Inherited(), b.Part(stored, false, 1))
	}
	b.submit(byUnknown, 0, 1)
	if report := b.Report(); len(report) != 1 || report[0].Message != "a change to plan" {
		t.Errorf("with one object left, the report is %+v", report)
	}
	b.Forget(subject(0))
	if part := b.Part(stored, true, 1); len(part.Holds) > 0 || b.Inherited() != brake.Meant {
		t.Errorf("with none, the cause is %q, and the part %+v", b.Inherited(), part)
	}
}

func TestEditStaysOpenWhileItIsCounted(t *testing.T) {
	open := brake.Part{Open: brake.Edit}
	b := newBench(t, 100, open)
	b.ask(byEdit, 0, 1)
	if part := b.Part(open, true, 1); part.Open != brake.Edit {
		t.Errorf("the part is %+v", part)
	}
}
