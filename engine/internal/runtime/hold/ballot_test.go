package hold

import (
	"testing"

	"flowd.dev/flowd/engine/internal/data/brake"
)

func TestLateDeletesAreAddedToThoseOfTheirChange(t *testing.T) {
	for _, c := range []struct {
		name               string
		first, later       Request
		owned, early, late int
		held               bool
	}{
		{"an edit reaches 10", byEdit, byEdit, 100, 6, 4, false},
		{"an edit reaches 11", byEdit, byEdit, 100, 6, 5, true},
		{"an edit reaches 11 with all that is left", byEdit, byEdit, 11, 6, 5, true},
		{"an input reaches 30% of what there was", byInput("plan", 1), byInput("plan", 1), 100, 20, 10, false},
		{"an input reaches 31%", byInput("plan", 1), byInput("plan", 1), 100, 20, 11, true},
		{"the next change of an input starts anew", byInput("plan", 1), byInput("plan", 2), 100, 20, 11, false},
		{"an input is not added to an edit", byEdit, byInput("plan", 1), 20, 6, 6, false},
	} {
		b := newBench(t, c.owned, brake.Part{})
		b.submit(c.first, 0, c.early)
		b.expect(c.name+", at first", c.first, 0, c.early, c.early)
		for n := range c.early {
			b.Forget(subject(n))
			b.owned--
		}
		b.submit(c.later, c.early, c.early+c.late)
		if c.held {
			b.expectHeld(c.name, c.late)
		} else {
			b.expect(c.name, c.later, c.early, c.early+c.late, c.late)
		}
	}
}

func TestChangeDuringARollCallWaitsForTheNext(t *testing.T) {
	b, first, second := newBench(t, 30, brake.Part{}), byInput("plan", 1), byInput("quota", 2)
	b.ask(first, 0, 1)
	b.countAfter(func() {
		b.ask(first, 1, 3)
		b.ask(second, 3, 6)
	})
	b.expect("the change that it was called for", first, 0, 3, 3)
	b.expect("the other", second, 3, 6, 0)
	b.submit(second, 6, 14)
	b.expectHeld("once all of the other is known", 11)
}

func TestRequestsJoinAnotherShardsHold(t *testing.T) {
	b := newBench(t, 100, brake.Part{})
	b.ask(byInput("plan", 1), 0, 1)
	b.ask(byInput("quota", 2), 1, 2)
	var record brake.Record
	record.Set(1, 2, brake.Part{Holds: []brake.Hold{{Cause: brake.Input, Details: []string{"plan"}}}})
	b.Follow(record)
	b.expectHeld("one that waited for its count", 1)
	b.ask(byInput("plan", 1), 2, 3)
	b.expectHeld("and one that came later", 2)
}
