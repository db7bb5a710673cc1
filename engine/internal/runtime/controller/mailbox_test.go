package controller

import (
	"slices"
	"testing"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
)

// After a restart the inbox may load before the subjects do.
func TestADeliveryWaitsForSubjectsThatLoadAfterIt(t *testing.T) {
	m := &mailbox{queue: workqueue.New(workqueue.Options[*subject]{
		Create: func(key kube.Key) *subject { return &subject{key: key} }, Mine: func(kube.Key) bool { return true },
		Queued: func(int) {}, Manual: true,
	})}
	expect := func(when string, want ...int64) {
		t.Helper()
		if got := m.finished(); !slices.Equal(got, want) {
			t.Errorf("%s, %v are finished; want %v", when, got, want)
		}
	}
	m.fill([]interpreter.Letter{{Number: 1}, {Number: 2}})
	m.handOut(false)
	late := kube.Key{Kind: "Widget", Name: "late"}
	m.queue.Add(late, workqueue.News{})
	expect("while the watch loads")
	m.handOut(true)
	expect("before the subject's visit")
	m.note(late, 2, []int64{1})
	expect("while it keeps the first", 2)
	m.decline(late)
	expect("once it has left", 1, 2)
}
