//go:build !race

// These tests count allocations, which the race detector inflates at random by emptying sync.Pools.

package expression

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
)

// doubled binds x to a value that is cheap to build and has 2^60 leaves.
func doubled(form string) string {
	return "let x = 1; " + strings.Repeat("let x = "+form+"; ", 60)
}

func TestLimits(t *testing.T) {
	const long = `let s = repeat("a", 10000); `
	for _, c := range []struct {
		source string
		want   error
	}{
		{`let r = 1..10000; sum(r, count(r, # > 0))`, errSteps},
		{`let r = 1..10000; map(r, reduce(r, ` + strings.Repeat("let a = #; ", 200) + `a))`, errSteps},
		{long + `count(1..10000, s contains "b")`, errSteps},
		{long + `s matches repeat("(a?){100}", 2)`, errSteps},
		{`replacePattern(repeat("a", 2000), "a*b|a", "")`, errSteps},
		{`replacePattern("a", repeat("(a)|", 300), "")`, errMemory},
		{long + `replacePattern(s, "a", s)`, errMemory},
		{`let m = groupBy(1..1000, #); count(1..1000, isEmpty(dropKeys(m, 1)))`, errMemory},
		{long + `trim(s, s)`, errSteps},
		{doubled("[x, x]") + `x == x`, errSteps},
		{doubled("[x, x]") + `x`, errMemory},
		{doubled("[x, x]") + `toJSON(x)`, errMemory},
		{doubled("[x, x]") + `len(flatten(x))`, errMemory},
		{doubled("{a: x, b: x}") + `len(merge(x, x))`, errMemory},
		{`addressesIn("::/0", most)`, errMemory},
		{doubled("[x, x]") + `unlistedFields({a: x}, {a: [1]})`, errSteps},
		{`1..1000000000`, errMemory},
		{`least..most`, errMemory},
		{`0..most`, errMemory},
		{`repeat("ab", most)`, errMemory},
		{long + `replace(s, "a", s)`, errMemory},
		{long + `join(1..1000, s)`, errMemory},
		{long + `map(1..1000, s)`, errMemory},
		{long + `count(1..1000, s + s == "")`, errMemory},
		{long + `fromYAML("[&a " + s + repeat(", *a", 500) + "]")`, errMemory},
		{`len(reduce(1..60, concat(#acc, #acc), [1]))`, errMemory},
		{`reduce(1..5000, [#acc], 1)`, value.ErrTooDeep},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := evalWith(&Env{Budget: &Budget{Shrink: shrink}}, testVariables(), c.source)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, c.want) || allocated > 10*maxBytes/shrink {
			t.Errorf("…%s: got %v after %d KiB, want %v", c.source[max(0, len(c.source)-60):], err, allocated>>10, c.want)
		}
	}
}

func TestLimitsHoldWithNoBudget(t *testing.T) {
	for source, want := range map[string]error{
		`repeat("a", 256 * 1024 * 1024 + 1)`:      errMemory,
		`let s = repeat("a", 100000); trim(s, s)`: errSteps,
	} {
		if _, err := eval(source); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", source, err, want)
		}
	}
}

func manyObjects() map[string]any {
	objects := make([]any, 5000)
	for i := range objects {
		spec := map[string]any{}
		for field := range 50 {
			spec[fmt.Sprint("field", field)] = "a value of ordinary length"
		}
		objects[i] = map[string]any{"metadata": map[string]any{"name": fmt.Sprint("pod-", i*7919%5000)}, "spec": spec}
	}
	return map[string]any{"objects": objects}
}

func TestOrdinaryWorkFits(t *testing.T) {
	variables := manyObjects()
	for source, want := range map[string]string{
		`sortBy(objects, .metadata.name)[1].metadata.name`:                              `"pod-1"`,
		`let m = groupBy(objects, .metadata.name); count(objects, .metadata.name in m)`: `5000`,
		`let names = map(objects, .metadata.name); count(names, # in names)`:            `5000`,
		`len(uniq(map(objects, sha256(toJSON(#)))))`:                                    `5000`,
		`len(repeat("a", 2000000))`:                                                     `2000000`,
	} {
		if got := show(evalWith(nil, variables, source)); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
	// At full size these are the 3 million passes that the manual promises.
	const passes = `sum(1..6, count(objects, .metadata.name != "a" && .metadata.name != "pod-1"))`
	if got := show(evalWith(&Env{Budget: &Budget{Shrink: shrink}}, variables, passes)); got != "29994" {
		t.Errorf("got %s", got)
	}
}

func TestReadingDoesNotWalk(t *testing.T) {
	compiled, err := Compile(`steps.objects ?? []`, []string{"steps"})
	if err != nil {
		t.Fatal(err)
	}
	// Any walk of a list that holds itself would fail.
	endless := []any{nil}
	endless[0] = endless
	if _, err := compiled.Eval(NewScope(nil).With("steps", map[string]any{"objects": endless})); err != nil {
		t.Error(err)
	}
}
