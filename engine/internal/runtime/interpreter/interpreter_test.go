package interpreter

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"
}
func apply(name string) string { return "uses: apply-object, with: {object: " + configMap(name) + "}" }
func get(name string) string {
	return "uses: get-object, with: {apiVersion: v1, kind: ConfigMap, name: " + name + "}"
}

func TestReconcile(t *testing.T) {
	tell(t, []story{
		{name: "order and conditions", workflow: `steps: [{do: a}, {if: self.spec.v == 2, do: b}, {do: c}]`, script: `
			run: a c => finished proven
			spec v=2, run: a b c => finished proven
			paused: => finished`},
		{name: "each ending stops the list", workflow: `steps: [{do: a}, {do: b}, {do: c}]`, script: `
			wait b, run: a => waiting Waits (b waits)
			retry b, run: a => retry (b is down)
			fail b, run: a => terminal Broken (b is broken)
			panic b, run: a => retry (panic: b)`},
		{name: "a step's reason wins", workflow: `steps: [{reason: Outer, steps: [{do: a}, {reason: Own, do: b}]}]`, script: `
			wait b, run: a => waiting Own (b waits)
			wait a, run: => waiting Outer (a waits)
			fail a, run: => terminal Broken (a is broken)`},
		{name: "let and outputs", workflow: `steps: [{let: {x: a, z: "${{ x }}b"}}, {id: g, steps: [{id: s, do: "${{ z }}"}]},
			{do: "${{ steps.g.s }}c"}]`, script: `run: ab abc => finished proven`},
		{name: "a file sees only what it is given", script: `run: 1 1x => finished proven`,
			workflow: `steps: [{id: f, uses: ./inner.yaml, with: {k: "${{ string(self.spec.v) }}"}}, {do: "${{ steps.f.s }}x"}]
			---[{id: s, do: "${{ k }}"}]`},
		{name: "no item holds up another, and the worst ending counts", workflow: `steps: [
			{id: l, for: "i in ['a', 'b', 'c']", do: "${{ i }}"}, {do: "${{ join(steps.l, '') }}"}]`, script: `
			run: a b c abc => finished proven
			wait a, run: b c => waiting Waits (a waits)
			fail b, run: c => terminal Broken (b is broken)
			retry c, run: => retry (*b is broken*c is down)`},
		{name: "an expression's error names its item", workflow: `steps: [{for: i in self.spec.items, do: "${{ string(int(i)) }}"}]`,
			script: `run: => terminal (*(for a)*(for b))`},
		{name: "onError", workflow: `steps: [{id: a, onError: continue, do: a}, {do: "${{ errors.a ?? 'b' }}"}, {do: c}]`, script: `
			fail a, run: a is broken c => terminal Broken (a is broken)
			retry a, wait c, run: a is down => waiting Waits (c waits) retried passed(a is down)
			wait a, run: => waiting Waits (a waits)`},
		{name: "a refused apply still prunes", workflow: `steps: [{onError: continue, ` + apply("x") + `}, {do: b}]`,
			script: `refuse x, run: b => retry (x is refused) proven`},
		{name: "unless its output is read", script: `refuse x, run: b => retry (x is refused)`,
			workflow: `steps: [{id: x, onError: continue, ` + apply("x") + `}, {if: steps.x == nil, do: b}]`},
		{name: "after holds back new objects", workflow: `steps: [{after: self.spec.v == 2, ` + apply("x") + `}, {do: b}]`, script: `
			run: b => finished proven
			spec v=2, run: apply-x b => finished proven`},
		{name: "after passes a wait, and may then not prune", script: `wait a, run: b => finished`,
			workflow: `steps: [{after: self.spec.v == 2, steps: [{do: a}, {` + apply("x") + `}]}, {do: b}]`},
		{name: "after passes a name that cannot be computed", script: `run: b => finished`,
			workflow: `steps: [{after: self.spec.v == 2, ` + apply(`"${{ self.spec.no.name }}"`) + `}, {do: b}]`},
		{name: "another cluster", workflow: `steps: [{cluster: {secret: {name: far}}, steps: [{` + apply("x") + `}]}, {do: b}]`,
			script: `run: apply-x@shop/far b => finished proven`},
		{name: "teardown", workflow: `steps: [{do: a}], teardown: [{do: t}]`, script: `teardown: t => finished`},
		{name: "the budget ends a long loop", workflow: `steps: [{for: i in 1..1000, steps: [{let: {x: "${{ i }}"}}]}]`, script: `
			run: => finished proven
			shrink, run: => terminal *`},
	})
}

func TestSlowCalls(t *testing.T) {
	slow := func(name string) string { return "uses: test.dev/do, with: {slow: true, name: " + name + "}" }
	tell(t, []story{
		{name: "a later run gets the answer", workflow: `steps: [{id: s, ` + slow("q") + `}, {do: "${{ steps.s }}"}]`, script: `
			run: => pending *
			run: answer to q => finished proven
			run: => pending *`},
		{name: "the time stands still meanwhile", workflow: `steps: [{` + slow(`"${{ string(now()) }}"`) + `}]`, script: `
			run: => pending *
			1m, run: => finished proven`},
		{name: "a once calls once", workflow: `steps: [{id: s, once: true, ` + slow("q") + `}, {do: "${{ steps.s }}"}]`, script: `
			run: => pending *
			run: answer to q => finished proven
			run: answer to q => finished proven`},
		{name: "a panic is an error", workflow: `steps: [{` + slow("panic") + `}]`, script: `run, run: => retry (panic: panic)`},
	})
}

func TestTimeouts(t *testing.T) {
	tell(t, []story{
		{name: "a reconcile heals", workflow: `steps: [{id: a, timeout: 5m, do: a}]`, script: `
			wait a, run: => waiting Waits (a waits) wake 5m0s
			3m, run: => waiting Waits (a waits) wake 2m0s
			2m, run: => terminal TimedOut (step a timed out after 5m0s: a waits)
			retry a, run: => retry TimedOut (step a timed out after 5m0s: a is down)
			mend a, run: a => finished proven
			wait a, run: => waiting Waits (a waits) wake 5m0s`},
		{name: "a skipped step loses its clock", workflow: `steps: [{if: self.spec.v == 1, timeout: 5m, do: a}]`, script: `
			wait a, run, 4m, spec v=2, run, spec v=1, run: => waiting Waits (a waits) wake 5m0s`},
		{name: "only an onError further out catches it", workflow: `steps: [{id: o, once: true, steps: [
			{id: g, timeout: 1m, onError: continue, steps: [{onError: continue, do: a}, {do: b}]}, {do: c}]}]`, script: `
			wait a, run: => waiting Waits (a waits) wake 1m0s
			1m, mend a, run: c => finished proven noticed(step g timed out after 1m0s: it had not acted yet)`},
	})
}

func TestOnce(t *testing.T) {
	tell(t, []story{
		{name: "once for each value", workflow: `steps: [
			{id: o, once: "${{ self.spec.v }}", do: "${{ previous ?? 0 }}to${{ self.spec.v }}"}, {do: "saw${{ steps.o }}"}]`, script: `
			run: 0to1 saw0to1 => finished proven
			run: saw0to1 => finished proven
			spec v=2, run: 1to2 saw1to2 => finished proven`},
		{name: "once for each item", workflow: `steps: [{id: o, for: i in self.spec.items, once: true, do: "${{ i }}"}]`, script: `
			run: a b => finished proven
			spec items=[c], run: c => finished proven
			spec items=[a], run: => finished proven`},
		{name: "it goes on with the self that it began with, even if paused",
			workflow: `steps: [{id: o, once: true, steps: [{do: a}, {do: b}, {do: "v${{ self.spec.v }}"}]}, {do: z}]`, script: `
			wait b, run: a => waiting Waits (b waits)
			retry b, spec v=2, paused: => retry (b is down)
			mend b, paused: b v1 => finished
			run: z => finished proven`},
		{name: "a failure stays until it is triggered", workflow: `steps: [{id: o, once: true, steps: [{do: a}, {do: b}]}]`, script: `
			fail b, run: a => terminal Broken (b is broken)
			mend b, spec v=2, run: => terminal Broken (b is broken)
			trigger 1, run: a b => finished proven`},
		{name: "one that changed nothing begins anew when what it read changes", workflow: `steps: [{id: o, once: true, steps: [
			{uses: get-object, with: {apiVersion: v1, kind: ConfigMap, name: x, optional: true}}, {do: a}]}]`, script: `
			fail a, run: => terminal Broken (a is broken)
			mend a, run: => terminal Broken (a is broken)
			create x, run: a => finished proven`},
		{name: "fail with retry starts over after a pause", workflow: `steps: [{id: o, once: true, steps: [
			{do: a}, {uses: fail, with: {reason: Again, retry: true}}]}]`, script: `
			run: a => terminal Again (*) wake 1s
			run: => terminal Again (*) wake 1s
			1s, run: a => terminal Again (*) wake 2s`},
		{name: "onError gives one try and one report",
			workflow: `steps: [{id: o, once: true, onError: continue, do: a}, {do: b}]`, script: `
			retry a, run: b => finished proven noticed(a is down)
			run: b => finished proven`},
		{name: "it waits for its after", workflow: `steps: [{id: o, after: self.spec.v == 2, once: true, do: a}, {do: b}]`, script: `
			run: b => finished proven
			spec v=2, run: a b => finished proven`},
		{name: "a retry skips the objects that were applied", workflow: `steps: [{id: o, once: true,
			uses: apply-object, with: {objects: [` + configMap("x") + `, ` + configMap("z") + `]}}]`, script: `
			refuse z, run: apply-x => retry (z is refused)
			mend z, run: apply-z => finished proven`},
		{name: "a wait for its own deleted object fails",
			workflow: `steps: [{id: o, once: true, steps: [{` + apply("x") + `}, {do: a}, {` + get("x") + `}]}]`, script: `
			wait a, run: apply-x => waiting Waits (a waits)
			mend a, remove x, run: a => terminal (ConfigMap shop/x was applied by this run and has been deleted since*`},
		{name: "it sees its own patch", script: `run: patch v5 => finished proven`, workflow: `steps: [{id: o, once: true, steps: [
			{uses: patch-object, with: {mergePatch: {spec: {v: 5}}}}, {do: "v${{ self.spec.v }}"}]}]`},
		{name: "an edit keeps the steps that have finished",
			workflow: `steps: [{id: o, once: true, steps: [{steps: [{do: a}, {do: b}]}]}]`,
			edited:   `steps: [{id: o, once: true, steps: [{steps: [{do: new}, {do: a}, {do: c}]}]}]`, script: `
			wait b, run: a => waiting Waits (b waits)
			edit, run: new c => finished proven`},
		{name: "too much to store",
			workflow: `steps: [{id: o, once: true, steps: [{let: {x: "${{ repeat('x', 800000) }}"}}, {do: a}]}]`,
			script:   `run: => terminal (the progress to store would be 7* KiB after compression, and the limit is 768 KiB: a tick*`},
		{name: "too many items", workflow: `steps: [{id: o, once: true, steps: [{for: i in 1..20001, do: a}]}]`,
			script: `run: => terminal (the loop has 20001 items, and one in a tick or once may have 20000)`},
	})
}

func TestOnceForgetsTheOldestAbsentItems(t *testing.T) {
	w := newWorld(t, `steps: [{id: o, for: "i in self.spec.v..self.spec.last", once: true, steps: [{let: {a: 1}}]}]`)
	for _, command := range []string{"spec last=1002", "run", "spec v=1002", "run"} {
		w.do(command, "")
	}
	if got := len(w.progress.Onces); got != absentItems+1 {
		t.Errorf("%d items are remembered, want the present one and %d more", got, absentItems)
	}
}

func TestFinally(t *testing.T) {
	const undo = `steps: [{id: o, once: true, steps: [{id: a, do: a}, {do: b}], finally: [{do: "undo-${{ steps.a }}"}]}]`
	tell(t, []story{
		{name: "it runs when the group ends, not while it waits", workflow: undo, script: `
			wait b, run: a => waiting Waits (b waits)
			fail b, run: undo-a => terminal Broken (b is broken)
			run: => terminal Broken (b is broken)`},
		{name: "the group's failure outlasts a wait in it", workflow: undo, script: `
			fail b, wait undo-a, run: a => waiting Waits (undo-a waits) wake 1h0m0s
			mend b, mend undo-a, run: undo-a => terminal Broken (b is broken)`},
		{name: "it has an hour", workflow: undo, script: `
			wait undo-a, run, 1h, run: a b => terminal TimedOut (the finally timed out after 1h0m0s: undo-a waits)`},
		{name: "it runs as stored when an edit removes it", workflow: undo, edited: `steps: [{do: z}]`, script: `
			wait b, run, edit, run: a undo-a z => finished proven`},
		{name: "its failure is then only reported", workflow: undo, edited: `steps: [{do: z}]`, script: `
			wait b, run, edit, fail undo-a, run: a z => finished proven noticed(undo-a is broken)`},
		{name: "it comes before the teardown", workflow: undo + `, teardown: [{do: t}]`, script: `
			wait b, run, teardown: a undo-a t => finished`},
		{name: "it skips writes to a subject that is gone", workflow: `steps: [{id: o, once: true, steps: [{do: a}], finally: [
			{uses: set-status, with: {fields: {done: true}}}, {uses: patch-object, with: {mergePatch: {spec: {v: 2}}}},
			{do: "${{ self.metadata.name }}"}]}]`, script: `wait a, run, gone: w => finished`},
		{name: "inner ones come first", workflow: `steps: [{id: o, once: true, finally: [{do: outer}], steps: [
			{for: i in self.spec.items, steps: [{do: x}], finally: [{do: "${{ i }}"}]}]}]`, script: `
			wait x, run, gone: a b outer => finished`},
	})
}

func TestTimers(t *testing.T) {
	const say = `, steps: [{do: "${{ tick.number }}@${{ tick.id }}"}]`
	tell(t, []story{
		{name: "the latest missed slot fires", workflow: `cron: {schedule: "0 * * * *"}` + say, script: `
			tick: => finished wake 1h0m0s
			1h, tick: 1@20300101-010000 => finished
			tick: => finished wake 1h0m0s
			3h30m, tick: 2@20300101-040000 => finished
			trigger 1, tick: 3@20300101-043000-3 => finished`},
		{name: "or is skipped", workflow: `cron: {schedule: "0 * * * *", missed: skip}` + say, script: `
			tick, 90m, tick: => finished wake 30m0s
			30m, tick: 1@20300101-020000 => finished`},
		{name: "a timer that is off misses nothing", workflow: `cron: {every: 1h}, if: self.spec.v == 1` + say, script: `
			tick, 1h, tick: 1@20300101-010000 => finished
			spec v=2, 5h, tick: => finished
			spec v=1, tick: => finished wake 1h0m0s
			1h, tick: 2@20300101-070000 => finished`},
		{name: "one timer for each item", workflow: `cron: {every: 1h}, for: i in self.spec.items, steps: [{do: "${{ i }}"}]`, script: `
			tick, 1h, tick: a b => finished
			spec items=[b], 1h, tick: b => finished`},
		{name: "a bad schedule", workflow: `cron: {every: "${{ self.spec.items[0] }}"}` + say,
			script: `tick: => terminal InvalidSchedule (every: *`},
		{name: "ticks do not overlap, and time out", workflow: `cron: {every: 1m, timeout: 10m}, steps: [{do: a}, {do: b}]`, script: `
			tick, wait b, 1m, tick: a => waiting Waits (b waits) wake 10m0s
			5m, tick: => waiting Waits (b waits) wake 5m0s
			5m, tick: => terminal TimedOut (the tick timed out after 10m0s: b waits)
			last-failure: => terminal TimedOut (the tick timed out after 10m0s: b waits)
			mend b, tick: a b => finished
			last-failure: => finished`},
		{name: "a loop keeps its items", workflow: `cron: {every: 1m}, steps: [{for: i in self.spec.items, do: "${{ i }}"}]`, script: `
			tick, wait b, 1m, tick: a => waiting *
			spec items=[c], mend b, tick: b => finished`},
		{name: "a tick whose cron is removed runs its finally", edited: `steps: [{do: z}]`,
			workflow: `cron: {every: 1m}, steps: [{steps: [{do: a}], finally: [{do: "f${{ tick.number }}"}]}]`, script: `
			tick, wait a, 1m, tick, edit, tick: f1 => finished`},
	})
}

func TestTimerOfACronWithNoIDFollowsAnEdit(t *testing.T) {
	stored := &progress.Progress{Timers: map[string]*progress.Timer{"#old[x]": {Cron: "#old", FirstStep: "first"}}}
	FollowCronEdits(stored, []*program.Cron{{Key: "#other", Leaves: []string{"b"}}, {Key: "#new", Leaves: []string{"a", "first"}}})
	if timer := stored.Timers["#new[x]"]; len(stored.Timers) != 1 || timer == nil || timer.Cron != "#new" {
		t.Errorf("the timers are %v", stored.Timers)
	}
}

// The process dies at each save and each effect in turn. The next one must finish the work: it may repeat only the
// last effect, with the same random text and time, and must count each set-status once.
func TestOnceResumesAfterACrashAtAnyPoint(t *testing.T) {
	first := newWorld(t, `steps: [{id: o, once: true, steps: [
		{id: a, do: "a-${{ randomString(8) }}-${{ now().Unix() }}"},
		{for: i in self.spec.items, steps: [{do: "${{ i }}"}], finally: [
			{uses: set-status, with: {fields: {count: "${{ (self.status.count ?? 0) + 1 }}"}}}, {do: "undo-${{ i }}"}]},
		{do: "end-${{ steps.a }}"}]}]`)
	for dieAt := 1; ; dieAt++ {
		w := first
		w.stored, w.effects, w.events, w.dieAt = []byte("{}"), nil, 0, dieAt
		w.self = compare.Patched(w.self, map[string]any{"status": nil})
		if w.steps(Reconcile); w.events < dieAt {
			if dieAt < 10 {
				t.Fatalf("there were only %d points to die at", dieAt)
			}
			return
		}
		w.dieAt, w.now = 0, w.now.Add(time.Minute)
		result := w.steps(Reconcile)
		got := slices.Compact(slices.Clone(w.effects))
		want := []string{got[0], "a", "undo-a", "b", "undo-b", "end-" + got[0]}
		count, _ := value.Field(w.self, "status", "count")
		if !result.Proven || !slices.Equal(got, want) || len(w.effects) > len(want)+1 || count != int64(2) {
			t.Errorf("dying at %d: the effects are %q and the count is %v; %v", dieAt, w.effects, count, result.Err)
		}
	}
}

func TestMakingRoomIsNoFailure(t *testing.T) {
	const slow = `"${{ sha256(repeat('x', self.spec.v * 100000)) != '' }}"`
	tell(t, []story{
		{name: "onError does not catch it", workflow: `steps: [{do: a, if: ` + slow + `, onError: continue}]`, script: `
			crowd, run: => pending (*made room for others)
			calm, run: a => finished proven`},
		{name: "a once goes on where it stood", workflow: `steps: [{id: o, once: true, steps: [{do: a}, {do: b}]}]`, script: `
			wait b, run: a => waiting Waits (b waits)
			mend b, crowd, run: => pending (*made room for others)
			calm, run: b => finished proven`},
		{name: "a timer misses no slot", workflow: `cron: {every: 1h}, if: ` + slow + `, steps: [{do: a}]`, script: `
			tick: => finished wake 1h0m0s
			1h, crowd, tick: => pending (*made room for others)
			calm, tick: a => finished`},
	})
}

func TestAFinallyGetsTheMemoryThatItsStepsTook(t *testing.T) {
	const workflow = `steps: [{id: o, once: true, steps: [{do: a}, {let: {held: "${{ repeat('x', self.spec.v * 1500000)[:1] }}"}}],
		finally: [{do: b}, {do: c, if: "${{ repeat('x', self.spec.v * %d) != '' }}"}]}]`
	tell(t, []story{
		{name: "it goes on in a run of its own", workflow: fmt.Sprintf(workflow, 1_500_000), script: `
			cramp, run: a b => pending (*made room for others)
			cramp, run: c => finished proven`},
		{name: "it fails if it does not fit even then", workflow: fmt.Sprintf(workflow, 3_000_000), script: `
			cramp, run: a b => pending (*made room for others)
			cramp, run: => terminal (*more than the 2 MiB of memory*`},
	})
}
