package statesecret

import (
	"slices"
	"testing"
)

func TestSetTriggersRetiresUntilAnEditIsUndone(t *testing.T) {
	a, b, c := Trigger{Selector: "a"}, Trigger{Selector: "b"}, Trigger{Selector: "c"}
	var record Record
	for i, edit := range []struct{ current, retired []Trigger }{
		{[]Trigger{a}, nil},
		{[]Trigger{a}, nil},
		{[]Trigger{b}, []Trigger{a}},
		{[]Trigger{c}, []Trigger{a, b}},
		{[]Trigger{a, c}, []Trigger{b}},
	} {
		record.SetTriggers(edit.current)
		if !slices.Equal(record.Triggers, edit.current) || !slices.Equal(record.Retired, edit.retired) {
			t.Fatalf("after edit %d: got %+v, want %+v", i, record, edit)
		}
	}
}
