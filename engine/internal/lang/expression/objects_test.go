package expression

import "testing"

func TestWithConditions(t *testing.T) {
	const stored = `[{type: "A", status: "True", lastTransitionTime: "then", reason: "Old", extra: 1}, {type: "Theirs", status: "False"}]`
	check(t, [][2]string{
		{`withConditions(` + stored + `, [{type: "A", status: true, message: "m"}], 2)`,
			`[{"lastTransitionTime":"then","message":"m","observedGeneration":2,"reason":"A","status":"True","type":"A"},{"status":"False","type":"Theirs"}]`},
		{`withConditions(` + stored + `, [{type: "A", status: "Unknown", reason: "New"}])[0]`,
			`{"lastTransitionTime":"2026-03-08T12:30:00Z","message":"","reason":"New","status":"Unknown","type":"A"}`},
		{`withConditions(` + stored + `, [{type: "A", status: false}, {type: "A", status: true}])[0].lastTransitionTime`, `"then"`},
		{`let old = ` + stored + `; [map(withConditions(old, [{type: "B", status: false}, {type: "A", status: false}]), .type), old[0].status]`, `[["A","Theirs","B"],"True"]`},
		{`withConditions(nil, [{type: "A", status: true, reason: nothing}])[0].reason`, `"A"`},
		{`withConditions(nil, nil)`, `[]`},
		{`withConditions(nil, ["A"])`, `! withConditions: each item of argument 2 must be a map with a type`},
		{`withConditions(nil, [{type: "A", status: "yes"}])`, `! withConditions: the status of a condition must be`},
		{`withConditions(nil, [{type: "A", status: []}])`, `! withConditions: the status of a condition must be`},
		{`withConditions(nil, [{type: "A"}])`, `! withConditions: the status of a condition must be`},
	})
}
