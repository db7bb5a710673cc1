package compile_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/schema"
	"flowd.dev/flowd/steps"
)

// evaluated gives, as JSON, the value of an expression in a workflow that has some functions and further files.
func evaluated(t *testing.T, functions, source, files string, budget *expression.Budget) (string, error) {
	t.Helper()
	p := compiled(t, watching+functions+"\n  steps: [{let: {x: '${{ "+source+" }}'}}]\n"+files)
	self, _ := value.FromYAML(`{name: web, count: 3, ports: [{name: http, port: 80}, {port: 22}]}`)
	result, err := p.Steps[0].Let.Bindings[0].Value.Eval(p.Scope(&expression.Env{Budget: budget}).With("self", self))
	text, _ := value.ToJSON(result)
	return text, err
}

func TestFunctions(t *testing.T) {
	const functions = `
  imports: [./lib/names.yaml, ./lib/both.yaml]
  functions:
    twice(x): ${{ x * 2 }}
    minus( a,b ): ${{ a - b }}
    answer(): 42
    count4(self): ${{ twice(twice(self)) }}
    block(x): |
      ${{ [x] }}
    maybe(x): {$if: "${{ x }}", there: true}
    summary(ports):
      $let:
        total: ${{ len(named) + offset }}
        named: ${{ filter(ports, .name != nil) }}
        offset: 10
      total: ${{ total }}
      absent: ${{ ports[9] }}
      numbers:
        - $for: port in ports
          $let: {number: "${{ port.port }}"}
          $if: ${{ number > 50 }}
          $value: ${{ twice(number) }}`
	const files = `-- lib/names.yaml --
imports: [./inner/prefix.yaml]
functions:
  named(x): ${{ prefix() }}-${{ x }}
-- lib/both.yaml --
imports: [./names.yaml]
functions:
  loud(x): ${{ upper(named(x)) }}
-- lib/inner/prefix.yaml --
functions: {prefix(): team}
`
	for source, want := range map[string]string{
		`twice(self.count)`:                              `6`,
		`self.count | minus(1) | twice()`:                `4`,
		`answer() + count4(self.count)`:                  `54`,
		`map(self.ports, twice(#index) + twice(.port))`:  `[160,46]`,
		`let twice = self.count; twice(twice)`:           `6`,
		`1 < twice(self.count) < 7`:                      `true`,
		`block(self.count)`:                              `[3]`,
		`[maybe(self.count > 1), maybe(self.count > 5)]`: `[{"there":true}]`,
		`maybe(self.none) ?? "left out"`:                 `"left out"`,
		`summary(self.ports)`:                            `{"absent":null,"numbers":[160],"total":11}`,
		`["é", named(self.name), loud(self.name)]`:       `["é","team-web","TEAM-WEB"]`,
	} {
		got, err := evaluated(t, functions, source, files, nil)
		if got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestANilIsAnErrorInWhatAFunctionGivesToAStep(t *testing.T) {
	const functions = `
  functions:
    pod(o): {$let: {unused: "${{ o.none }}"}, name: "${{ o.name }}", spec: "${{ spec(o) }}"}
    spec(o): {image: "${{ o.image }}", zone: "${{ o.zone ?? omit }}"}
    labels(o): ${{ o.labels }}
    maybe(o): {$if: "${{ o.name != nil }}", a: 1}
`
	const both = `^w.yaml:8:\S+ pod.name: \S+ o.name \S+ is nil; write .*; also w.yaml:9:\S+ spec.image: \S+ o.image \S+ is nil$`
	for input, want := range map[string]string{
		`"${{ pod(self) }}"`: both,
		`"${{ self.x == nil ? concat([pod(self)]) : 1 }}"`:            both,
		`"${{ map([self], pod(#)) }}"`:                                both,
		`{$merge: "${{ pod(self) }}"}`:                                both,
		`["${{ spec(self) }}", "${{ self.other }}"]`:                  `o.image .*; also .* self.other \S+ is nil$`,
		`"${{ concat(labels(self), [1]) }}"`:                          `^<nil>$`,
		`"${{ labels(self) }}"`:                                       `labels\(self\) \S+ is nil`,
		`{$merge: "${{ labels(self) }}"}`:                             `^<nil>$`,
		`{a: "${{ labels(self) ?? omit }}", b: "${{ maybe(self) }}"}`: `^<nil>$`,
		`"${{ len(pod(self)) }}"`:                                     `^<nil>$`,
	} {
		p := compiled(t, watching+functions+"  steps: [{uses: echo, with: {value: "+input+"}}]\n")
		_, err := p.Steps[0].Plugin.Input.Build(p.Scope(nil).With("self", map[string]any{}))
		if !regexp.MustCompile(want).MatchString(fmt.Sprint(err)) {
			t.Errorf("%s: got %v", input, err)
		}
	}
}

func TestAFailureNamesTheFunctionAndItsCallers(t *testing.T) {
	_, err := evaluated(t, "  functions:\n    half(x): {is: '${{ x / 2 }}'}\n    outer(x): ${{ half(x).is }}", "outer(self.name)", "", nil)
	const want = `w.yaml:7:24: half.is: ${{ x / 2 }}: *; called from w.yaml:8:19; called from w.yaml:9:26`
	before, after, _ := strings.Cut(want, "*")
	if got := fmt.Sprint(err); !strings.HasPrefix(got, before) || !strings.HasSuffix(got, after) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestFunctionsCountTowardsTheLimits(t *testing.T) {
	// No one expression of these passes its own limit.
	holding := "  functions:\n    f0(n): ${{ n }}\n"
	for i := range 5 {
		holding += fmt.Sprintf("    f%d(n): ${{ let held = repeat(\"x\", n); f%d(n) + len(held) }}\n", i+1, i)
	}
	const spinning = "  functions:\n    spin(n): '${{ count(1..n, # > 0) }}'\n    make(n): ['${{ repeat(\"x\", n) }}']\n"
	for name, c := range map[string]struct{ functions, source, want string }{
		"work":                  {spinning, "sum(1..100, spin(self.count * 500))", "too many steps in one run"},
		"results":               {spinning, "len(map(1..30, make(self.count * 5000)))", "the values of one run need more"},
		"what the callers hold": {holding, "f5(self.count * 60000)", "the values of one run need more"},
		"not what has gone":     {spinning + "    size(n): ${{ len(make(n)) }}", "sum(1..30, size(self.count * 5000))", ""},
	} {
		budget := &expression.Budget{Shrink: 1000}
		_, err := evaluated(t, c.functions, c.source, "", budget)
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestFunctionsThatMultiplyAreRefused(t *testing.T) {
	for body, want := range map[string]string{
		"f%d(x) + f%[1]d(x)": "more than 100000 values",
		"f%d(x) ?: 1":        "more than 100000 values",
		"f%d(x)":             "more than 50 levels deep",
	} {
		text := watching + "  steps: [{let: {x: '${{ f49(self) + f60(self) }}'}}]\n  functions:\n    f0(x): ${{ x }}\n"
		for i := range 60 {
			text += fmt.Sprintf("    f%d(x): '${{ %s }}'\n", i+1, fmt.Sprintf(body, i))
		}
		if _, err := load(t, txtar.Parse([]byte(text)), "w.yaml"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %.300v, want %q", body, err, want)
		}
	}
}

func TestTooManyFunctionsAreRefused(t *testing.T) {
	text := watching + "  steps: [{uses: echo}]\n  functions:\n"
	for i := range 5000 {
		text += fmt.Sprintf("    f%d(x): ${{ f%d(x) }}\n", i, i+1)
	}
	_, err := load(t, txtar.Parse([]byte(text)), "w.yaml")
	if found := schema.Diagnostics(err); len(found) != 1 || !strings.Contains(found[0].Message, "more than 1000 functions") {
		t.Errorf("got %.300v", err)
	}
}

func TestAWhereSurvivesBeingStored(t *testing.T) {
	self, _ := value.FromYAML(`{size: 3}`)
	for where, want := range map[string]bool{
		"true": true, "false": false, "${{ self.none }}": false, "${{ big(self) }}": true, "${{ !big(self) }}": false,
		"|\n          ${{ self.size > 1 && true // A comment.\n          }}": true,
	} {
		p := compiled(t, header+`
  imports: [./big.yaml]
  functions: {least(): 100, unused(): unstored}
  steps: [{uses: echo}]
  triggers:
    - watch:
        apiVersion: v1
        kind: Pod
        where: `+where+`
-- big.yaml --
imports: [./least.yaml]
functions:
  big(o): |
    ${{ o.size > least() }}
-- least.yaml --
functions: {least(): 2}
`)
		stored, err := compile.Where(p.Watches[0].Where.Source(), p.WatchFunctions)
		if err != nil || strings.Contains(p.WatchFunctions, "unstored") {
			t.Fatalf("%s: %v, with %s", where, err, p.WatchFunctions)
		}
		if got, err := stored.Eval(p.Scope(nil).With("self", self)); got != want || err != nil {
			t.Errorf("%s: got %t, %v", where, got, err)
		}
	}
	for _, functions := range []string{"", "{", `{"list": [], "workflow": {"big": 0}}`, `{"list": [{"signature": "big", "body": 1}]}`} {
		if _, err := compile.Where("big(self)", functions); err == nil {
			t.Errorf("%q was accepted", functions)
		}
	}
}

func TestLookingForOtherNilsTakesLittleWork(t *testing.T) {
	deep := "  functions:\n    f0(x): {a: '${{ x.a }}', b: '${{ x.b }}'}\n"
	for i := range 40 {
		deep += fmt.Sprintf("    f%d(x): {in: '${{ f%d(x) }}'}\n", i+1, i)
	}
	wide := "[{$for: i in 1..self.count, $value: [" + strings.Repeat("'${{ self.a }}', ", 500) + "]}]"
	for input, want := range map[string]string{`"${{ f40(self) }}"`: "; also w.yaml:7:", wide: "and 490 more nil"} {
		p := compiled(t, watching+deep+"  steps: [{uses: echo, with: {value: "+input+"}}]\n")
		budget := &expression.Budget{Shrink: 10}
		_, err := p.Steps[0].Plugin.Input.Build(p.Scope(&expression.Env{Budget: budget}).With("self", map[string]any{"count": int64(5000)}))
		if !strings.Contains(fmt.Sprint(err), want) || budget.Keep(0) != nil {
			t.Errorf("%.50s: got %.300v, and %v", input, err, budget.Keep(0))
		}
	}
}

// Each argument that holds a + is a place where text is put together.
func TestTextThatReachesASyntaxIsCompiledOnce(t *testing.T) {
	allocations := func(depth int) float64 {
		url := strings.Repeat("same(", depth) + "self.base" + strings.Repeat(` + "/a")`, depth)
		text := watching + "  functions: {same(x): '${{ x }}'}\n  steps: [{uses: http-request, with: {url: '${{ " + url + " }}'}}]\n"
		document, _ := value.FromYAML(strings.TrimPrefix(text, "-- w.yaml --\n"))
		return testing.AllocsPerRun(1, func() {
			if _, err := compile.Resource(value.Map(document), compile.Options{Steps: steps.Builtin()}); err != nil {
				t.Fatal(err)
			}
		})
	}
	if short, long := allocations(50), allocations(400); long > 16*short {
		t.Errorf("eight times the length takes %.0f times the allocations", long/short)
	}
}
