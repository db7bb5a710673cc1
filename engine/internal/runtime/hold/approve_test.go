package hold

import (
	"testing"

	"flowd.dev/flowd/engine/internal/data/brake"
)

// heldBench holds an edit's eleven deletes, and gives the code that was shown for them.
func heldBench(t *testing.T) (*bench, []string) {
	b := newBench(t, 100, brake.Part{})
	b.submit(byEdit, 0, 11)
	return b, []string{b.Report()[0].Approval}
}

func TestApprovalCoversOnlyWhatWasShown(t *testing.T) {
	b, shown := heldBench(t)
	namesake, stray := Request{ID: "new", Cause: brake.Edit}, Request{Cause: brake.Stray}
	b.Forget(subject(0))
	b.ask(namesake, 0, 1)
	b.ask(byEdit, 11, 12)
	if count := b.Approve([]string{"abcdefghijklm"}); count != 0 {
		t.Errorf("another code approved %d", count)
	}
	b.Approve(shown)
	b.Stored()
	b.expect("those that were shown", byEdit, 1, 11, 10)
	b.expect("a new object under a name that was shown", namesake, 0, 1, 0)
	b.expect("one that was held since", byEdit, 11, 12, 0)

	b = newBench(t, 100, brake.Part{})
	b.ask(stray, 11, 12)
	b.submit(byEdit, 0, 11)
	b.Approve(shown)
	b.Stored()
	b.expect("the same objects, where the code was never shown", byEdit, 0, 11, 11)
	b.expect("one that is held for another cause", stray, 11, 12, 0)
}

func TestApprovalIsStoredBeforeAnythingGoes(t *testing.T) {
	b, shown := heldBench(t)
	b.Approve(shown)
	b.expect("before it is stored", byEdit, 0, 11, 0)
	if b.Stored(); b.woken != 11 {
		t.Errorf("%d were woken", b.woken)
	}
	b.expect("afterwards", byEdit, 0, 11, 11)
}

func TestStoredApprovalLastsUntilItsObjectsHaveGone(t *testing.T) {
	b, shown := heldBench(t)
	b.ask(byEdit, 11, 12)
	b.Approve(shown)
	stored := b.Part(brake.Part{}, true, 1)

	// Five went before the restart, so the code fits no more.
	b = newBench(t, 95, stored)
	stored = b.Part(stored, false, 1)
	b.expect("the rest", byEdit, 5, 11, 6)
	b.expect("the one that was not shown", byEdit, 11, 12, 0)
	if stored = b.Part(stored, true, 1); len(stored.Approved) != 11 {
		t.Errorf("while their deletes are under way, the part is %+v", stored)
	}
	for n := 5; n < 11; n++ {
		b.Forget(subject(n))
	}
	if stored = b.Part(stored, true, 1); len(stored.Approved) > 0 || len(stored.Holds) != 1 {
		t.Errorf("once they have gone, the part is %+v", stored)
	}
}
