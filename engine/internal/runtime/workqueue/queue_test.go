package workqueue

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/taskstate"
)

// A bench is a queue whose visits each last until the test ends them.
type bench struct {
	*Queue[kube.Key]
	t *testing.T
	// visits reports each visit that begins, other than housekeeping's.
	visits       chan visit
	running      map[string]visit
	housekeeping int
	closed       []string
}

type visit struct {
	name string
	news News
	end  chan Result
}

func key(name string) kube.Key { return kube.Key{Kind: "Widget", Name: name} }

func onBench(t *testing.T, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t, visits: make(chan visit, 100), running: map[string]visit{}}
		b.Queue = New(Options[kube.Key]{
			Create: func(k kube.Key) kube.Key { return k },
			Close:  func(k kube.Key) { b.closed = append(b.closed, k.Name) },
			Mine:   func(k kube.Key) bool { return k.Name != "another shard's" },
			Queued: func(int) {},
			Visit: func(k kube.Key, why News) Result {
				if k == Housekeeping {
					b.housekeeping++
					return Result{}
				}
				v := visit{k.Name, why, make(chan Result)}
				b.visits <- v
				select {
				case result := <-v.end:
					return result
				case <-t.Context().Done():
					return Result{}
				}
			},
		})
		t.Cleanup(b.Stop)
		test(b)
	})
}

func (b *bench) settle() {
	b.t.Helper()
	for synctest.Wait(); len(b.visits) > 0; {
		v := <-b.visits
		if _, twice := b.running[v.name]; twice {
			b.t.Fatalf("%s is with two workers", v.name)
		}
		b.running[v.name] = v
	}
}

func (b *bench) add(name string, why News) {
	b.Add(key(name), why)
	b.settle()
}

func (b *bench) end(name string, result Result) {
	b.t.Helper()
	v, running := b.running[name]
	if !running {
		b.t.Fatalf("%s is not being visited", name)
	}
	delete(b.running, name)
	v.end <- result
	b.settle()
}

func (b *bench) expectAnswered(want bool) {
	b.t.Helper()
	if answered, _ := b.Roll(); answered != want {
		b.t.Fatalf("all have answered: %t", answered)
	}
}

var present = Result{Standing: Present}

func TestNewsDuringAVisitIsFoldedIntoOneMore(t *testing.T) {
	onBench(t, func(b *bench) {
		b.add("a", News{})
		b.add("a", News{Woken: true, APIVersion: "v1"})
		b.add("a", News{Finalized: true})
		b.add("another shard's", News{})
		b.end("a", present)
		if got := b.running["a"].news; got != (News{Woken: true, Finalized: true, APIVersion: "v1"}) {
			t.Errorf("the second visit has the news %+v", got)
		}
		b.end("a", present)
		if visits, idle := b.Progress(); visits != 2 || !idle {
			t.Errorf("there were %d visits, and the queue is idle: %t", visits, idle)
		}
	})
}

func TestWorkersAreBoundedButForThoseThatStandAside(t *testing.T) {
	onBench(t, func(b *bench) {
		for i := range workers + 2 {
			b.add(fmt.Sprint(i), News{})
		}
		if len(b.running) != workers {
			t.Fatalf("%d visits run at once", len(b.running))
		}
		back := b.StandAside()
		if b.settle(); len(b.running) != workers+1 {
			t.Fatalf("with one aside, %d visits run at once", len(b.running))
		}
		back()
		if b.end("0", present); len(b.running) != workers {
			t.Errorf("once it is back, %d visits run at once", len(b.running))
		}
	})
}

func TestADepartedKeyIsForgottenOnlyWithoutFurtherNews(t *testing.T) {
	onBench(t, func(b *bench) {
		b.Sweeping.Store(true)
		b.add("a", News{})
		b.add("a", News{Arrived: true})
		if b.end("a", Result{Standing: Departed}); len(b.closed) > 0 || !b.AnyUndecided() || b.housekeeping > 0 {
			t.Fatal("it was decided while an object of its had just arrived")
		}
		b.end("a", Result{Standing: Departed})
		if !slices.Equal(b.closed, []string{"a"}) || b.AnyUndecided() || b.housekeeping != 1 {
			t.Errorf("%v are closed, and housekeeping ran %d times", b.closed, b.housekeeping)
		}
	})
}

func TestRollCallWaitsForARunThatBeganAfterTheChange(t *testing.T) {
	onBench(t, func(b *bench) {
		b.add("early", News{})
		b.add("early", News{})
		b.CallRoll()
		b.add("late", News{})
		b.end("early", present)
		b.expectAnswered(false)
		b.end("early", Result{Standing: Present, Finality: taskstate.Unfinished})
		b.expectAnswered(false)
		b.add("early", News{})
		b.end("early", present)
		if b.expectAnswered(true); b.housekeeping != 1 {
			t.Errorf("housekeeping ran %d times", b.housekeeping)
		}
	})
}

func TestRollCallGivesUpOnAKeyThatStaysProvisional(t *testing.T) {
	onBench(t, func(b *bench) {
		provisional := Result{Standing: Present, Finality: taskstate.Provisional}
		b.add("a", News{})
		b.end("a", provisional)
		b.CallRoll()
		for range taskstate.MostProvisional {
			b.expectAnswered(false)
			b.add("a", News{})
			b.end("a", provisional)
		}
		b.expectAnswered(true)
	})
}

func TestAnObjectThatArrivesMustBeVettedAgain(t *testing.T) {
	onBench(t, func(b *bench) {
		vetted := Result{Standing: Present, Vetted: true}
		b.Vetting.Store(true)
		b.add("a", News{})
		b.add("a", News{Arrived: true})
		b.end("a", vetted)
		if _, all := b.Roll(); all {
			t.Fatal("a run that began before the object arrived has vetted it")
		}
		b.end("a", vetted)
		if _, all := b.Roll(); !all || b.housekeeping != 1 {
			t.Errorf("all are vetted: %t, and housekeeping ran %d times", all, b.housekeeping)
		}
	})
}

// Housekeeping may still be running when its workflow is stopped, and the subjects that it finds then are not queued.
func TestStoppedQueueVouchesForNobody(t *testing.T) {
	onBench(t, func(b *bench) {
		b.Stop()
		b.add("late", News{})
		b.CallRoll()
		if answered, vetted := b.Roll(); answered || vetted {
			t.Errorf("all have answered: %t, and are vetted: %t", answered, vetted)
		}
	})
}
