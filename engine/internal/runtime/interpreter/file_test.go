package interpreter

import (
	"slices"
	"testing"
)

func TestDeclaredFiles(t *testing.T) {
	const greeter = `---{inputs: {who: {default: all}, how: {optional: true}},
		steps: [{let: {word: "${{ how ?? 'hi' }}"}}, {id: s, do: "${{ word }}"}], outputs: {said: "${{ steps.s }}-${{ to }}", to: "${{ who }}"}}`
	const use = `{id: f, uses: ./inner.yaml, with: {who: "${{ self.spec.who }}"}}, {do: "${{ steps.f.said }}"}`
	tell(t, []story{
		{name: "a default stands in for nil", workflow: `steps: [` + use + `]` + greeter, script: `
			run: hi hi-all => finished proven
			spec who=you, run: hi hi-you => finished proven`},
		{name: "only the outputs are given", script: `run: a b [{"said":"a-all","to":"all"},{"said":"b-all","to":"all"}] => finished proven`,
			workflow: `steps: [{id: f, for: i in self.spec.items, uses: ./inner.yaml, with: {how: "${{ i }}"}}, {do: "${{ toJSON(steps.f) }}"}]` + greeter},
		{name: "with none it gives an empty map", script: `run: a {} => finished proven`,
			workflow: `steps: [{id: o, once: true, uses: ./inner.yaml}, {do: "${{ toJSON(steps.o) }}"}] ---{steps: [{id: a, do: a}]}`},
		{name: "a once remembers them", workflow: `steps: [{id: o, once: true, uses: ./inner.yaml}, {do: "${{ steps.o.said }}"}]` + greeter, script: `
			run: hi hi-all => finished proven
			run: hi-all => finished proven`},
		{name: "an output that fails is the file's failure", script: `run: a => terminal (*outputs.half: *`,
			workflow: `steps: [{id: f, uses: ./inner.yaml}, {do: b}] ---{steps: [{do: a}], outputs: {half: "${{ self.spec.none / 2 }}"}}`},
	})
}

const maker = `---{inputs: {v: {}}, steps: [{id: a, do: "v${{ v }}"}, {id: w, do: w}], outputs: {made: "${{ steps.a }}", both: "${{ steps.a + steps.w }}"}}`

func TestWhatADeclaredFileMadeIsUndone(t *testing.T) {
	const file = `uses: ./inner.yaml, with: {v: "${{ self.spec.v }}"}`
	const undo = `[{do: "undo-${{ steps.f.made ?? 'nothing' }}"}]`
	const finally = `steps: [{id: o, once: true, steps: [{id: f, ` + file + `}], finally: ` + undo + `}]` + maker
	const teardown = `steps: [{id: f, once: "${{ self.spec.v }}", ` + file + `}], teardown: ` + undo + maker
	tell(t, []story{
		{name: "by a finally, when it fails half-way", workflow: finally, script: `fail w, run: v1 undo-v1 => terminal Broken (w is broken)`},
		{name: "when it fails at once", workflow: finally, script: `fail v1, run: undo-nothing => terminal Broken (v1 is broken)`},
		{name: "when the subject goes", workflow: finally, script: `wait w, run, gone: v1 undo-v1 => finished`},
		{name: "when an edit removes it", workflow: finally, edited: `steps: [{do: z}]`, script: `wait w, run, edit, run: v1 undo-v1 z => finished proven`},
		{name: "by a teardown", workflow: teardown, script: `run, teardown: v1 w undo-v1 => finished`},
		{name: "when it failed half-way", workflow: teardown, script: `fail w, run, teardown: v1 undo-v1 => finished`},
		{name: "when it is cut short", workflow: teardown, script: `wait w, run, teardown: v1 undo-v1 => finished`},
		{name: "when a later firing made nothing", workflow: teardown, script: `
			run, fail v2, spec v=2, run, teardown: v1 w undo-v1 => finished
			wait v3, spec v=3, run, teardown: undo-v1 => finished`},
	})

	// The subject goes while flowd is down, so the file is not gone through again.
	made := 0
	for dieAt := 1; ; dieAt++ {
		w := newWorld(t, teardown)
		w.dieAt = dieAt
		if w.steps(Reconcile); w.events < dieAt {
			break
		}
		w.dieAt = 0
		if w.steps(Teardown); slices.Contains(w.effects, "v1") {
			if made++; !slices.Contains(w.effects, "undo-v1") {
				t.Errorf("dying at %d: the effects are %q", dieAt, w.effects)
			}
		}
	}
	if made < 3 {
		t.Errorf("there were only %d points to die at", made)
	}
}

func TestAStoredFinallyKeepsItsFunctions(t *testing.T) {
	const waits = `{id: o, once: true, steps: [{do: w}], finally: `
	tell(t, []story{
		{name: "the workflow's", edited: `functions: {undo(x): other}, steps: [{do: z}]`, script: `wait w, run, edit, run: undo-1 z => finished proven`,
			workflow: `functions: {word(): undo, undo(x): "${{ word() }}-${{ x }}"}, steps: [` + waits + `[{do: "${{ undo(self.spec.v) }}"}]}]`},
		{name: "a file's, which hide the workflow's", edited: `steps: [{do: z}]`, script: `wait w, run, edit, run: inner-outer z => finished proven`,
			workflow: `functions: {word(): outer, other(): "${{ word() }}"}, steps: [{uses: ./inner.yaml}]
			---{functions: {word(): inner}, steps: [` + waits + `[{do: "${{ word() }}-${{ other() }}"}]}]}`},
		{name: "those that a file in it calls", edited: `steps: [{do: z}]`, script: `wait w, run, edit, run: outer z => finished proven`,
			workflow: `functions: {word(): outer}, steps: [` + waits + `[{uses: ./inner.yaml}]}]
			---{functions: {own(): "${{ word() }}"}, steps: [{do: "${{ own() }}"}]}`},
	})
}
