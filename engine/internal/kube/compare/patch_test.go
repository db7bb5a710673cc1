package compare

import (
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
)

func TestPatched(t *testing.T) {
	for _, test := range []struct{ name, base, patch, want string }{
		{"merges maps", `{m: {a: 1, b: 1}}`, `{m: {b: 2, c: 3}}`, `{m: {a: 1, b: 2, c: 3}}`},
		{"replaces lists", `{l: [1, 2]}`, `{l: [3]}`, `{l: [3]}`},
		{"removes with null", `{m: {a: 1}, b: 1}`, `{m: {a: null}, b: null}`, `{m: {}}`},
		{"makes no map to remove from", `{}`, `{m: {inner: {a: null}}}`, `{}`},
		{"makes an empty map when asked", `{}`, `{m: {}}`, `{m: {}}`},
		{"puts a map over a scalar", `{m: 1}`, `{m: {a: 1}}`, `{m: {a: 1}}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			base := parse(t, test.base)
			if got := Patched(base, parse(t, test.patch)); !value.Equal(got, parse(t, test.want)) {
				t.Errorf("got %v, want %s", got, test.want)
			}
			if !value.Equal(base, parse(t, test.base)) {
				t.Errorf("the base became %v", base)
			}
		})
	}
}

func TestDifference(t *testing.T) {
	for _, test := range []struct{ name, before, after, want string }{
		{"equal", `{m: {a: [1]}}`, `{m: {a: [1]}}`, `{}`},
		{"one number written two ways", `{a: 1}`, `{a: 1.0}`, `{}`},
		{"only what changed", `{m: {a: 1, b: 1}, c: 1}`, `{m: {a: 1, b: 2}, c: 1}`, `{m: {b: 2}}`},
		{"removed", `{m: {a: 1}, b: 1}`, `{m: {}}`, `{m: {a: null}, b: null}`},
		{"a list goes whole", `{l: [1, 2]}`, `{l: [1, 3]}`, `{l: [1, 3]}`},
		{"added empty values", `{}`, `{m: {}, l: [], s: ""}`, `{m: {}, l: [], s: ""}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			before, after := parse(t, test.before), parse(t, test.after)
			got := Difference(before, after)
			if !value.Equal(got, parse(t, test.want)) {
				t.Errorf("got %v, want %s", got, test.want)
			}
			if patched := Patched(before, got); !value.Equal(patched, after) {
				t.Errorf("applying it gives %v, want %s", patched, test.after)
			}
		})
	}
}

func TestMayBeCosmetic(t *testing.T) {
	for _, test := range []struct {
		name, patch, live string
		builtIn, custom   bool
	}{
		{"defaults in an item", `{l: [{port: 80}]}`, `{l: [{port: 80, protocol: TCP}]}`, true, true},
		{"a quantity", `{cpu: 0.5}`, `{cpu: 500m}`, true, false},
		{"zero values", `{s: "", b: false, i: 0, l: [], m: {}}`, `{}`, true, false},
		{"another quantity", `{cpu: 0.6}`, `{cpu: 500m}`, false, false},
		{"a new value", `{s: text}`, `{}`, false, false},
		{"a removal", `{s: null}`, `{s: text}`, false, false},
		{"a shorter list", `{l: [a]}`, `{l: [a, b]}`, false, false},
		{"an edited item", `{l: [{port: 81}]}`, `{l: [{port: 80}]}`, false, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			for builtIn, want := range map[bool]bool{true: test.builtIn, false: test.custom} {
				if got := MayBeCosmetic(parse(t, test.patch), parse(t, test.live), builtIn); got != want {
					t.Errorf("with builtIn %t: got %t, want %t", builtIn, got, want)
				}
			}
		})
	}
}
