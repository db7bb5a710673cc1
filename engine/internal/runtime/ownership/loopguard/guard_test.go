package loopguard

import (
	"strconv"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

type noReads struct{}

func (noReads) EachSeen(func(string, *kube.Object)) {}

// oneRead is a run's only input.
type oneRead struct{ *kube.Object }

func (r oneRead) EachSeen(visit func(string, *kube.Object)) { visit("", r.Object) }

func TestGuardAllocatesOnlyForABusySubject(t *testing.T) {
	now, written := time.Unix(1e9, 0), &kube.Object{}
	s := Begin(&Guard{}, &Echoes{}, func() time.Time { return now }, false, noReads{})
	reconciles := func(count int) {
		for range count {
			s.triedWrite = false
			_, _ = s.Check()
			_, _ = s.Watch(Write{}, func() (*kube.Object, error) { return written, nil }, nil)
			s.Judge(outcome.Finished, false, false)
		}
	}
	if allocs := testing.AllocsPerRun(100, func() {
		reconciles(busyRuns - 1)
		now = now.Add(roundGap + time.Second)
	}); allocs > 0 {
		t.Errorf("short bursts of writes take %.0f allocations each", allocs)
	}
	if reconciles(busyRuns); s.guard.suspicion == nil {
		t.Error("a busy subject is not followed")
	}
	now = now.Add(calm)
	if reconciles(1); s.guard.suspicion != nil {
		t.Error("a subject that has calmed down is still followed")
	}
}

func TestExchange(t *testing.T) {
	for _, test := range []struct {
		name string
		gap  time.Duration
		// answers means that the changes stop when the writes do.
		answers, edited bool
		// input changes in each round, and has these annotations.
		input map[string]any
		// found is the round in which the loop is known, or zero.
		found, listens int
	}{
		{name: "an exchange", gap: 10 * time.Millisecond, answers: true, found: 61, listens: 3},
		{name: "a slow exchange", gap: 2 * time.Second, answers: true, found: 61, listens: 3},
		{name: "an exchange by way of the subject", gap: time.Millisecond, answers: true, edited: true, found: 229, listens: 3},
		{name: "edits of an input that each wait for their result", gap: time.Millisecond, answers: true, input: map[string]any{}, found: 229, listens: 3},
		{name: "an exchange between workflows", gap: time.Millisecond, answers: true, input: map[string]any{mark.Annotation: "theirs"}, found: 61, listens: 3},
		{name: "a busy input", gap: 10 * time.Millisecond, listens: 4},
		{name: "an input that changes now and then", gap: 10 * time.Second},
	} {
		t.Run(test.name, func(t *testing.T) {
			now, guard, found, listens := time.Unix(1e9, 0), &Guard{}, 0, 0
			for round := 1; round <= 1000 && found == 0; round++ {
				now = now.Add(test.gap)
				if quiet := guard.Listen(now); quiet > 0 {
					now, listens = now.Add(quiet), listens+1
					guard.Heard(now, test.answers)
				}
				var reads Reads = noReads{}
				if test.input != nil {
					metadata := map[string]any{"name": "input", "resourceVersion": strconv.Itoa(round), "annotations": test.input}
					reads = oneRead{kube.NewObject(map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})}
				}
				r := Begin(guard, &Echoes{}, func() time.Time { return now }, false, reads)
				if _, loop := r.Check(); loop != nil {
					found = round
				}
				made := &kube.Object{Key: kube.Key{Kind: "Job", Name: strconv.Itoa(round)}}
				_, _ = r.Watch(Write{Key: made.Key}, func() (*kube.Object, error) { return made, nil }, nil)
				r.Judge(outcome.Finished, true, test.edited)
			}
			if found != test.found || listens != test.listens {
				t.Errorf("found in round %d after listening %d times, want %d and %d", found, listens, test.found, test.listens)
			}
		})
	}
}
