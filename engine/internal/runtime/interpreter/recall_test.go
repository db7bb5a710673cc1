package interpreter

import "testing"

func TestATeardownReadsTheOnces(t *testing.T) {
	undo := func(expression string) string {
		return `, teardown: [{do: "undo-${{ ` + expression + ` ?? 'nothing' }}"}]`
	}
	const group = `steps: [{id: o, once: "${{ self.spec.v }}", steps: [{id: a, do: "v${{ self.spec.v }}"}, {do: w}]}]`
	tell(t, []story{
		{name: "one that has finished", workflow: `steps: [{id: o, once: true, do: a}]` + undo("steps.o"), script: `
			teardown: undo-nothing => finished
			run, teardown: a undo-a => finished`},
		{name: "however large", workflow: `steps: [{id: o, once: true, ` + large + `}]` + undo("len(steps.o)"), script: `
			run, teardown: undo-17000 => finished`},
		{name: "one that failed", workflow: `steps: [{id: o, once: true, onError: continue, do: a}]` + undo("steps.o"), script: `
			fail a, run: => finished proven noticed(a is broken)
			teardown: undo-nothing => finished`},
		{name: "a group that failed half-way", workflow: group + undo("steps.o.a"), script: `fail w, run, teardown: v1 undo-v1 => finished`},
		{name: "one that is cut short", workflow: group + undo("steps.o.a"), script: `
			wait w, run, wait undo-v1, teardown: v1 => waiting *
			mend undo-v1, teardown: undo-v1 => finished
			mend w, run: v1 w => finished proven`},
		{name: "a later firing that made nothing", workflow: group + undo("steps.o.a"), script: `
			run, fail v2, spec v=2, run, teardown: v1 w undo-v1 => finished
			wait v3, spec v=3, run, teardown: undo-v1 => finished`},
		{name: "one that did", workflow: group + undo("steps.o.a"), script: `
			run, wait w, spec v=2, run, teardown: v1 w v2 undo-v2 => finished`},
		{name: "none of which made anything", workflow: `steps: [{id: o, once: "${{ self.spec.v }}", steps: [{do: x}, {id: a, do: a}]}]` +
			undo("steps.o.a"), script: `fail a, run, wait a, spec v=2, run, teardown: x x undo-nothing => finished`},
		{name: "in groups", workflow: `steps: [{id: g, steps: [{steps: [{id: o, once: true, do: a}]}]}]` + undo("(steps.g.o + toJSON(steps.g))"),
			script: `run, teardown: a undo-a{"o":"a"} => finished`},
		{name: "each item that is remembered", script: `run, spec items=[c], run, teardown: a b c undo-abc => finished`,
			workflow: `steps: [{id: g, for: i in self.spec.items, steps: [{id: o, once: true, do: "${{ i }}"}]}]` + undo("join(steps.g.o)")},
		{name: "from a file", script: `run, teardown: a undo-a => finished`,
			workflow: `steps: [{id: o, once: true, do: a}], teardown: [{uses: ./inner.yaml}] ---[{do: "undo-${{ steps.o }}"}]`},
		{name: "from a stored finally", script: `run, wait w, teardown, gone: a undo-a => finished`,
			workflow: `steps: [{id: o, once: true, do: a}],
			teardown: [{id: t, once: true, steps: [{do: w}], finally: [{do: "undo-${{ steps.o }}"}]}]`},
		{name: "its own steps keep their meaning", script: `run, teardown: a b own own-b-o => finished`,
			workflow: `steps: [{id: o, once: true, do: a}, {id: p, once: true, do: b}],
			teardown: [{id: o, do: own}, {do: "${{ steps.o }}-${{ steps.p }}-${{ join(keys(steps)) }}"}]`},
		{name: "an edit adds it", workflow: `steps: [{id: o, once: true, do: a}]`, edited: `steps: [{id: o, once: true, do: a}]` + undo("steps.o"),
			script: `run, edit, teardown: a undo-a => finished`},
		{name: "too late", workflow: `steps: [{id: o, once: true, do: a}]`, edited: `steps: [{id: o, once: true, do: a}]` + undo("steps.o"),
			script: `run, downgrade, edit, teardown: a => terminal (*steps.o was not stored*`},
		{name: "a lost answer is asked for again", script: `
			run, restart, teardown: => pending *
			teardown: undo-answer to q => finished`,
			workflow: `steps: [{id: o, once: true, uses: test.dev/do, with: {slow: true, name: q}}]` + undo("steps.o")},
	})
}
