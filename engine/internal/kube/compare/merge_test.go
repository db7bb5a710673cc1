package compare

import (
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
)

func TestAppliedAndRebased(t *testing.T) {
	keys := func(path []string) ([]string, bool) {
		keys, byItem := map[string][]string{"keyed": {"name"}, "set": nil}[path[len(path)-1]]
		return keys, byItem
	}
	for _, test := range []struct{ name, live, last, next, applied, rebased string }{
		{"an added item", `{keyed: [{name: a}]}`, `{}`, `{keyed: [{name: b}]}`, `{keyed: [{name: a}, {name: b}]}`, ""},
		{"a changed item", `{keyed: [{name: a, x: 1, z: 1}]}`, `{keyed: [{name: a, x: 1}]}`, `{keyed: [{name: a, w: 2}]}`, `{keyed: [{name: a, w: 2, z: 1}]}`, ""},
		{"a dropped list", `{set: [a, b], m: {x: 1}}`, `{set: [a], m: {x: 1}}`, `{}`, `{set: [b]}`, ""},
		{"a list that is replaced", `{l: [a]}`, `{}`, `{l: [b]}`, `{l: [b]}`, ""},
		{"a nil", `{a: 1}`, `{}`, `{a: null}`, `{}`, `{a: 1}`},
		{"another's edit", `{a: 2, set: []}`, `{a: 1, set: [x]}`, `{a: 1, set: [x, z]}`, `{a: 1, set: [x, z]}`, `{a: 2, set: [z]}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			live, last, next := parse(t, test.live), parse(t, test.last), parse(t, test.next)
			if got := Applied(live, last, next, keys); !value.Equal(got, parse(t, test.applied)) {
				t.Errorf("applied: got %v, want %s", got, test.applied)
			}
			if test.rebased == "" {
				test.rebased = test.applied
			}
			if got := Rebased(live, last, next, keys); !value.Equal(got, parse(t, test.rebased)) {
				t.Errorf("rebased: got %v, want %s", got, test.rebased)
			}
		})
	}
}
