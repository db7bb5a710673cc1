package interpreter

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/outcome"
)

// asReleased gives progress as the first release stored it: with no sign of an unread output, but in a once's list.
func asReleased(t *testing.T, stored []byte) []byte {
	var all map[string]any
	if err := json.Unmarshal(stored, &all); err != nil {
		t.Fatal(err)
	}
	var strip func(v any, path string) (unread []string)
	strip = func(v any, path string) (unread []string) {
		fields, _ := v.(map[string]any)
		for key, item := range fields {
			switch inner, _ := item.(map[string]any); {
			case inner["$unread"] == nil && key == "output":
				unread = append(unread, strip(item, path)...)
			case inner["$unread"] == nil:
				unread = append(unread, strip(item, path+"/"+key)...)
			case key == "output":
				delete(fields, key)
				unread = append(unread, path)
			default:
				fields[key], unread = nil, append(unread, path+"/"+key)
			}
		}
		return unread
	}
	onces, _ := all["onces"].(map[string]any)
	for id, memory := range onces {
		if memory := memory.(map[string]any); memory["firing"] == nil {
			memory["unread"] = strip(memory, id)
		}
	}
	strip(all, "")
	stored, _ = json.Marshal(all)
	return stored
}

// large gives an output that is too large to keep unread.
const large = `uses: render-template, with: {template: "${{ repeat('x', 17000 * self.spec.v) }}"}`

func TestAnEditReadsWhatNothingRead(t *testing.T) {
	const (
		tooLarge = "was not stored: nothing read it when the step ran, and it was too large to keep in case; get the value*"
		released = "was not stored: nothing read it when the step ran, under a release*"
	)
	// Each edit puts a step that shows an expression in the place of NEW.
	edits := func(name, workflow, expression, script string) story {
		return story{
			name: name, workflow: strings.Replace(workflow, "NEW", "{let: {z: 1}}", 1), script: script,
			edited: strings.Replace(workflow, "NEW", `{do: "saw-${{ `+expression+` }}"}`, 1),
		}
	}
	const group = `steps: [{id: o, once: true, steps: [{id: a, do: a}, {id: b, ` + large + `}, {id: l, let: {x: l}}]}, NEW]`
	const tick = `cron: {every: 1m}, steps: [{id: a, do: a}, {id: b, ` + large + `}, {do: w}, NEW]`
	const partly = `cron: {every: 1m}, steps: [{id: g, steps: [{id: a, do: a}, {id: b, do: b}]}, {do: "w${{ steps.g.a }}"}, NEW]`
	tell(t, []story{
		edits("a once", `steps: [{id: o, once: true, do: a}, NEW]`, "steps.o", `
			run: a => finished proven
			edit, run: saw-a => finished proven`),
		edits("one that gave nil", `steps: [{id: o, once: true, uses: emit-event, with: {reason: R, message: a}}, NEW]`, "steps.o == nil", `
			run, edit, run: a saw-true => finished proven`),
		edits("one that is large", `steps: [{id: o, once: true, `+large+`}, NEW]`, "steps.o ?? 'none'", `
			run, edit, run: => terminal (*the value of steps.o `+tooLarge),
		edits("which need not be read", `steps: [{id: o, once: true, `+large+`}, NEW]`, "self.spec.v ?? steps.o", `
			run, edit, run: saw-1 => finished proven`),
		edits("a Secret", `steps: [{id: o, once: true, uses: apply-object, with: {object:
			{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: hunter2}}}}, NEW]`, "steps.o.kind", `
			run, edit, run: apply-s => terminal (*steps.o was not stored: * a Secret is not copied in case; read the Secret again*`),
		edits("the small parts of a group", group, "steps.o.a + steps.o.l.x", `run, edit, run: a saw-al => finished proven`),
		edits("its large part", group, "len(steps.o.b)", `run, edit, run: a => terminal (*the value of steps.o.b `+tooLarge),
		edits("all of it", group, "len(toJSON(steps))", `run, edit, run: a => terminal (*the value of steps.o.b `+tooLarge),
		edits("a once for each item", `steps: [{id: o, for: i in self.spec.items, once: true, steps: [{id: a, do: "${{ i }}"}]}, NEW]`,
			"join(map(steps.o, .a))", `run, edit, run: a b saw-ab => finished proven`),
		edits("a loop in a once", `steps: [{id: o, once: true, steps: [{id: l, for: i in self.spec.items, do: "${{ i }}"}]}, NEW]`,
			"join(steps.o.l)", `run, edit, run: a b saw-ab => finished proven`),
		edits("a loop that has not ended", `cron: {every: 1m}, steps: [{id: l, for: i in self.spec.items, do: "${{ i }}"}, NEW]`,
			"join(steps.l)", `tick, wait b, 1m, tick, edit, mend b, tick: a b saw-ab => finished`),
		edits("one that has lost an item", `cron: {every: 1m}, steps: [{id: l, for: i in self.spec.items, steps: [
			{do: "${{ i }}"}, {id: b, `+large+`}]}, NEW]`, "len(steps.l)", `
			tick, wait b, 1m, tick, edit, mend b, tick: a b => terminal (*the value of steps.l.b `+tooLarge),
		edits("a tick", tick, "steps.a", `tick, wait w, 1m, tick, edit, mend w, tick: a w saw-a => finished`),
		edits("its large output", tick, "steps.b", `
			tick, wait w, 1m, tick, edit, mend w, tick: a w => terminal (*the value of steps.b `+tooLarge),
		edits("a group that was read in part", partly, "steps.g.b", `
			tick, wait wa, 1m, tick, edit, mend wa, tick: a b wa saw-b => finished`),
		edits("a group before a once in progress", `steps: [{id: g, steps: [{id: a, do: a}, {id: b, do: b}]},
			{id: o, once: true, steps: [{do: "w${{ steps.g.a }}"}, NEW]}]`, "steps.g.b", `
			wait wa, run, edit, mend wa, run: a b a b wa saw-b => finished proven`),
		edits("a step before a paused once", `steps: [{id: a, do: a}, {id: o, once: true, steps: [{do: w}, NEW]}]`, "steps.a", `
			wait w, run, edit, mend w, paused: a w => finished noticed(*steps.a was not stored: * did not read it when it began*`),
		edits("a name before a paused once", `steps: [{let: {x: 1}}, {id: o, once: true, steps: [{do: w}, NEW]}]`, "x ?? 0", `
			wait w, run, edit, mend w, paused: w => finished noticed(*the value of x was not stored*`),
		edits("the item of a timer", `cron: {every: 1m}, for: i in 1..1, steps: [{do: w}, NEW]`, "i ?? 0", `
			tick, wait w, 1m, tick, edit, mend w, tick: w => terminal (*the value of i was not stored*`),

		edits("a once of the release", `steps: [{id: o, once: true, do: a}, NEW]`, "steps.o", `
			run, downgrade, edit, run: a => terminal (*the value of steps.o `+released),
		edits("a part of one", `steps: [{id: o, once: true, steps: [{id: a, do: a}, {id: b, do: b}]}, {do: "${{ steps.o.a }}"}, NEW]`,
			"steps.o.b", `run, downgrade, edit, run: a b a a => terminal (*the value of steps.o.b `+released),
		edits("a tick of the release", tick, "steps.a", `
			tick, wait w, 1m, tick, downgrade, tick, edit, mend w, tick: a w => terminal (*the value of steps.a `+released),
		edits("a group in one", partly, "steps.g.b", `
			tick, wait wa, 1m, tick, downgrade, tick, edit, mend wa, tick: a b wa => terminal (*the value of steps.g.b `+released),
		edits("one that is edited as flowd is upgraded", `cron: {every: 1m}, steps: [{id: a, `+apply("x")+`}, {do: w}, NEW]`, "steps.a.kind", `
			tick, wait w, 1m, tick, downgrade, edit, mend w, tick: apply-x w => terminal (*the value of steps.a `+released),
		{name: "a nil that was read stays nil", script: `tick, wait w, 1m, tick, downgrade, mend w, tick: w true => finished`,
			workflow: `cron: {every: 1m}, steps: [{id: a, uses: get-object, with: {apiVersion: v1, kind: ConfigMap, name: x, optional: true}},
			{do: w}, {do: "${{ string(steps.a == nil) }}"}]`},
		{name: "a once that was cut short has lost its earlier output", workflow: `steps: [
			{id: o, once: "${{ self.spec.v }}", do: "v${{ self.spec.v }}"}, {do: "saw-${{ steps.o ?? 'none' }}"}]`, script: `
			run, wait v2, spec v=2, run, teardown, spec v=1, run: v1 saw-v1 => terminal (*steps.o was not stored: * was cut short*`},
	})
}

func TestAFinallyOutlastsAnOutputThatWasNotStored(t *testing.T) {
	const workflow = `steps: [{id: o, once: true, steps: [{id: a, do: a}, {id: b, ` + large + `}, {do: w}%s], finally: [{do: "%s"}]}]`
	first := fmt.Sprintf(workflow, "", "undo")
	tell(t, []story{
		{name: "it runs after the failure", workflow: first, edited: fmt.Sprintf(workflow, `, {do: "${{ steps.b }}"}`, "undo"), script: `
			wait w, run, edit, mend w, run: a w undo => terminal (*steps.b was not stored*`},
		{name: "an edit of it gets what was kept", workflow: first, edited: fmt.Sprintf(workflow, "", "undo-${{ steps.a }}"), script: `
			wait w, run, edit, mend w, run: a w undo-a => finished proven`},
		{name: "or else it runs as stored", workflow: first, edited: fmt.Sprintf(workflow, "", "undo-${{ steps.b }}"), script: `
			wait w, run, edit, mend w, run: a w undo => finished proven`},
	})
}

func TestUnreadOutputsAreCheap(t *testing.T) {
	const each = `uses: render-template, with: {template: "${{ repeat('x', self.spec.v * 1000) }}"}`
	var many strings.Builder
	for i := range 100 {
		fmt.Fprintf(&many, "{ID%d, %s}, ", i, each)
	}
	for name, test := range map[string]struct {
		steps string
		most  int
	}{
		"a long loop":      {`{ID, for: i in 1..500, ` + each + `}`, 100},
		"a loop that runs": {`{ID, for: i in 1..500, do: "${{ i == 500 ? 'w' : 'x' }}"}`, 100},
		"many steps":       {many.String() + "{let: {a: 1}}", mostUnread + 100*50},
		"a full progress":  {`{ID, ` + each + `}, {let: {x: "${{ repeat('x', self.spec.v * 785500) }}"}}`, 1100},
	} {
		// A step with no id has no output.
		measure := func(id string) (size, saves int) {
			w := newWorld(t, `steps: [{id: o, once: true, steps: [`+strings.ReplaceAll(test.steps, "ID", id)+`, {do: w}]}]`)
			w.trouble["w"] = "wait"
			if result := w.steps(Reconcile); result.Kind != outcome.Waiting {
				t.Fatalf("%s: %v", name, result.Err)
			}
			return len(w.stored), w.events
		}
		size, saves := measure("id: s")
		if bare, bareSaves := measure("reason: R"); size > bare+test.most || saves != bareSaves {
			t.Errorf("%s: %d bytes and %d writes, against %d and %d with no outputs", name, size, saves, bare, bareSaves)
		}
	}
}
