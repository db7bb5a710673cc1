//go:build !race

// These tests count allocations, which the race detector inflates at random by emptying sync.Pools.

package engine_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
	"flowd.dev/flowd/steps"
)

var shrink = flag.Int64("shrink", 200, "what the limits of a run are divided by, so that reaching one is quick")

// A cost is what some work allocates. Unlike its time, that is the same on any machine.
type cost struct{ bytes, objects float64 }

func costOf(work func()) cost {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return cost{float64(after.TotalAlloc - before.TotalAlloc), float64(after.Mallocs - before.Mallocs)}
}

// inStep checks the costs of an input and of one that is four times as large. A square would give 16.
func inStep(t *testing.T, small, large cost) {
	t.Helper()
	if bytes, objects := large.bytes/small.bytes, large.objects/small.objects; bytes > 5.5 || objects > 4.5 {
		t.Errorf("four times the input takes %.1f times the bytes and %.1f times the allocations", bytes, objects)
	}
}

// numbered repeats a text, with a count from 0 in place of each @ and the next one in place of each ^.
func numbered(count int, text string) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(strings.NewReplacer("@", fmt.Sprint(i), "^", fmt.Sprint(i+1)).Replace(text))
	}
	return all.String()
}

// loadSteps compiles a workflow with these steps. Other files may follow them, as in a txtar.
func loadSteps(t *testing.T, text string) (p *program.Program, spent cost, err error) {
	folder := t.TempDir()
	if err := txtar.Write(txtar.Parse([]byte("-- w.yaml --\n"+stepsHead+"  "+text)), folder); err != nil {
		t.Fatal(err)
	}
	from, err := source.Open(filepath.Join(folder, "w.yaml"), nil)
	if err != nil {
		t.Fatal(err)
	}
	var programs []*program.Program
	if spent = costOf(func() { programs, err = compile.Load(from, compile.Options{Steps: steps.Builtin()}) }); err == nil {
		p = programs[0]
	}
	return p, spent, err
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestLimitsOfFiles(t *testing.T) {
	const mostBytes = 256 << 20
	for name, c := range map[string][2]string{
		"size":         {"[]\n#" + strings.Repeat("x", 16<<20), "w.yaml: the file is larger than 16 MiB"},
		"lines":        {"- let: {a: [" + strings.Repeat("1,", 500_000) + "]}", "more than 500000 lines, commas and brackets"},
		"values":       {"- let: {a: [" + strings.Repeat("1,", 100_000) + "]}", "w.yaml:4:1: the workflow has more than 100000 values"},
		"nesting":      {"- let: {a: " + nested(200) + "}", "w.yaml:7:210: values are nested more than 200 levels deep"},
		"deep nesting": {"- let: {a: " + nested(400_000) + "}", "exceeded max depth"},
		"long keys":    {"- let: {a: " + strings.Repeat("{"+strings.Repeat("k", 1000)+": ", 3) + "1}}}}", "longer than 2048 bytes"},
		"aliases":      {"- let: {a0: &a0 [1, 1]" + numbered(60, ", a^: &a^ [*a@, *a@]") + "}", "aliases expand to more than 100000 values"},
		"deep aliases": {"- let: {a0: &a0 1" + numbered(250, ", a^: &a^ [*a@]") + "}", "nested more than 200 levels deep"},
		"names":        {"- let: {" + numbered(1000, "a@: 1, ") + "}", "more than 1000 names are in sight"},
		"steps":        {"  [" + strings.Repeat("{steps: []},", 10_001) + "]", "more than 10000 steps"},
		"expression":   {"- let: {a: '${{ " + strings.Repeat("1+", 10_000) + "1 }}'}", "the expression is too long"},
		"mistakes":     {"- let: {a: '" + strings.Repeat("${{ slef }}", 50_000) + "'}", `unknown variable "slef"`},
		"templates": {
			"  [" + strings.Repeat("{uses: render-template, with: {file: t.txt}},", 1000) + "]\n-- t.txt --\n" + strings.Repeat("Q", 2_000_000),
			"too many steps",
		},
		"circle": {"- uses: ./a.yaml\n-- a.yaml --\n- uses: ./b.yaml\n-- b.yaml --\n- uses: ./a.yaml", "a.yaml uses b.yaml uses a.yaml"},
		"chain":  {"- uses: ./0.yaml\n" + numbered(51, "-- @.yaml --\n- uses: ./^.yaml\n"), "more than 50 levels deep"},
		"fan": {
			"- uses: ./0.yaml\n" + numbered(40, "-- @.yaml --\n[{uses: ./^.yaml}, {uses: ./^.yaml}]\n") + "-- 40.yaml --\n- let: {a: [" + strings.Repeat("1,", 1000) + "]}",
			"more than 100000 values, counting each use of a file",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if _, spent, err := loadSteps(t, c[0]); err == nil || !strings.Contains(err.Error(), c[1]) || spent.bytes > mostBytes {
				t.Errorf("got %.300v after %.0f MiB, want %s", err, spent.bytes/(1<<20), c[1])
			}
		})
	}
}

func TestLoadingCostIsInStepUpToTheLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("takes several seconds")
	}
	for name, c := range map[string]struct {
		most  int
		steps func(n int) string
	}{
		"values":  {99_000, func(n int) string { return "- let: {a: [" + strings.Repeat("1,", n) + "]}" }},
		"keys":    {48_000, func(n int) string { return "- let: {a: {" + numbered(n, "k@: 1,") + "}}" }},
		"steps":   {10_000, func(n int) string { return "  [" + numbered(n, "{id: s@, steps: []},") + "]" }},
		"text":    {10_000, func(n int) string { return "- let: {a: '" + strings.Repeat("é ${{ self.a }}", n) + "'}" }},
		"aliases": {960, func(n int) string { return "- let: {a: &a " + nested(100) + ", b: [" + strings.Repeat("*a,", n) + "]}" }},
		"files": {48, func(n int) string {
			return "- uses: ./0.yaml\n" + numbered(n, "-- @.yaml --\n- uses: ./^.yaml\n") + fmt.Sprintf("-- %d.yaml --\n[]", n)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			load := func(n int) cost {
				_, spent, err := loadSteps(t, c.steps(n))
				if err != nil {
					t.Fatalf("%.300v", err)
				}
				return spent
			}
			load(1) // The first load of a process fills caches, which would flatter the larger input.
			inStep(t, load(c.most/4), load(c.most))
		})
	}
}

func TestLimitsOfOtherYAML(t *testing.T) {
	bomb := "a0: &a0 " + strings.Repeat("x", 1<<16) + numbered(5, "\na^: &a^ [*a@, *a@, *a@]")
	path := filepath.Join(t.TempDir(), "objects.yaml")
	if err := os.WriteFile(path, []byte(bomb), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := objectfile.Read([]string{path}, nil); err == nil || !strings.Contains(err.Error(), "objects.yaml: aliases expand") {
		t.Errorf("a file of objects gives %v", err)
	}
	for text, want := range map[string]string{bomb: "aliases expand", strings.Repeat("- 1\n", 250_001): "more than 500000 lines"} {
		if _, err := value.FromYAML(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// crowded is a cluster in which every list has a thousand objects.
type crowded struct {
	plugin.Session
	objects []plugin.Object
}

func (crowded) Self() plugin.Object { return plugin.Object{"n": int64(100_000), "text": "x"} }
func (crowded) Writes() int         { return 0 }
func (crowded) At(plugin.Reading)   {}

func (c crowded) Read(context.Context, plugin.Query) ([]plugin.Object, error) { return c.objects, nil }

func runSteps(t *testing.T, text string, shrink int64) (result interpreter.Result, spent cost) {
	p, _, err := loadSteps(t, text)
	if err != nil {
		t.Fatal(err)
	}
	// Only a run that no limit stops comes near this.
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	session := crowded{objects: make([]plugin.Object, 1000)}
	env := &expression.Env{Now: time.Now, Secrets: &secret.Set{}, Budget: &expression.Budget{Shrink: shrink}}
	setting := interpreter.Setting{Program: p, Session: session, Env: env, Calls: &slowcall.Calls{Pool: &slowcall.Pool{}}}
	spent = costOf(func() { result = interpreter.Steps(ctx, setting, interpreter.Reconcile) })
	return result, spent
}

func TestLimitsOfARun(t *testing.T) {
	const (
		items, work, memory = "items in all", "too many steps in one run", "the values of one run need more than 512 MiB"
		tooLarge            = "the value is larger than 256 MiB"
		begin               = "- let: {r: '${{ 1..self.n / 200 }}', a0: '${{ repeat(self.text, self.n) }}'}\n  "
		thrice              = "- {for: x in r, steps: [{for: z in r, steps: [{for: w in r, %s}]}]}"
		readThrice          = "- {id: a, for: x in r, steps: [{id: b, for: z in r, steps: [{id: c, for: w in r, %s}]}]}\n  - let: {b: '${{ steps.a }}'}"
	)
	doubled := numbered(60, "- {id: s@, let: {a: '${{ steps }}', b: '${{ a0 }}'}}\n  ")
	for name, c := range map[string][2]string{
		"nested for":        {fmt.Sprintf(thrice, "if: false, steps: []"), items},
		"nested $for":       {"- let: {a: [{$for: x in r, a: [{$for: z in r, a: [{$for: w in r, $if: false, a: 1}]}]}]}", items},
		"large $for":        {"- let: {a: [{$for: x in r, a: [{$for: z in r, a: [" + strings.Repeat("1,", 1000) + "]}]}]}", memory},
		"copies in $for":    {"- let: {a: [{$for: x in r, a: [{$for: z in r, a: '${{ a0 }}'}]}]}", memory},
		"work in a loop":    {fmt.Sprintf(thrice, `if: '${{ a0 contains "z" }}', steps: []`), work},
		"errors in a loop":  {fmt.Sprintf(thrice, `onError: continue, uses: fail, with: {message: '${{ a0 }}'}`), memory},
		"reads in a loop":   {fmt.Sprintf(thrice, "uses: list-objects, with: {apiVersion: v1, kind: Pod}"), work},
		"outputs of a loop": {fmt.Sprintf(readThrice, `uses: render-template, with: {text: '{{ repeat 100000 "x" }}'}`), memory},
		"slow templates":    {"- {for: x in r, uses: render-template, with: {text: '{{ range 10000 }}{{ end }}'}}", work},
		"doubling a text":   {numbered(60, "- let: {a^: '${{ a@ }}${{ a@ }}'}\n  "), memory},
		"doubling a list":   {numbered(60, "- let: {a^: ['${{ a@ }}', '${{ a@ }}']}\n  "), memory},
		"outputs as input":  {doubled + "- {uses: render-template, with: {template: '${{ steps }}'}}", tooLarge},
		"outputs as items":  {doubled + "- {for: x in steps.s59.a | values(), steps: []}", tooLarge},
		"many large lets":   {numbered(900, "- let: {b@: '${{ repeat(a0, 10) }}'}\n  "), memory},
	} {
		t.Run(name, func(t *testing.T) {
			result, spent := runSteps(t, begin+c[0], *shrink)
			if result.Kind != outcome.Terminal || result.Proven || !strings.Contains(result.Err.Error(), c[1]) {
				t.Errorf("got %.300v, want %s", result.Err, c[1])
			}
			// Most of that is garbage at once.
			if spent.bytes > float64(8<<30 / *shrink) {
				t.Errorf("it allocates %.0f MiB", spent.bytes/(1<<20))
			}
		})
	}
}

func TestLongLoopIsRefused(t *testing.T) {
	for _, text := range []string{"- {for: x in 0..self.n, uses: fail, with: {message: ran}}", "- let: {a: [{$for: x in 0..self.n, a: 1}]}"} {
		if result, _ := runSteps(t, text, 1); !result.Failed() || !strings.Contains(result.Err.Error(), "has 100001 items, and a loop may have 100000") {
			t.Errorf("%s gives %.300v", text, result.Err)
		}
	}
}

func TestRunningCostIsInStepUpToTheLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("takes several seconds")
	}
	for name, text := range map[string]string{
		"for":        "- {id: a, for: x in 1..self.n / %d, uses: render-template, with: {template: '${{ x }}'}}\n  - let: {b: '${{ steps.a }}'}",
		"repeats":    "- {for: 'x in map(1..self.n / %d, 1)', steps: []}",
		"$for":       "- let: {a: [{$for: x in 1..self.n / %d, name: 'n-${{ x }}'}]}",
		"expression": "- let: {a: '${{ groupBy(map(1..self.n / %d, ({k: string(#)})), .k) }}'}",
	} {
		t.Run(name, func(t *testing.T) {
			part := func(divisor int) cost {
				result, spent := runSteps(t, fmt.Sprintf(text, divisor), 1)
				if result.Kind != outcome.Finished {
					t.Fatalf("%.300v", result.Err)
				}
				return spent
			}
			inStep(t, part(4), part(1))
		})
	}
}

// What a step took is given back if nothing reads its output, so a long loop may handle more than fits at once.
func TestFinishedStepsGiveBackTheirMemory(t *testing.T) {
	const text = "- {for: x in 1..100, uses: render-template, with: {template: '${{ repeat(self.text, self.n) }}'}}"
	if result, _ := runSteps(t, text, 200); result.Kind != outcome.Finished {
		t.Errorf("%.300v", result.Err)
	}
}
