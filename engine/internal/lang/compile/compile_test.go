package compile_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/step"
)

const (
	header   = "-- w.yaml --\napiVersion: flowd.dev/v1alpha1\nkind: Workflow\nmetadata: {name: w}\nspec:\n"
	watching = header + "  triggers: [{watch: {apiVersion: v1, kind: Pod}}]\n"
)

func compiled(t *testing.T, archive string, params ...string) *program.Program {
	t.Helper()
	programs, err := load(t, txtar.Parse([]byte(archive)), "w.yaml", params...)
	if err != nil {
		t.Fatal(err)
	}
	return programs[0]
}

func walk(steps []*program.Step, visit func(*program.Step)) {
	for _, s := range steps {
		visit(s)
		if s.Group != nil {
			walk(s.Group.Steps, visit)
		}
		if s.File != nil {
			walk(s.File.Steps, visit)
		}
	}
}

func TestWholeProgram(t *testing.T) {
	p := compiled(t, header+`
  params: {team: {default: blue}, paused: {default: false}, tag: {default: 1.10}}
  suspend: ${{ params.paused }}
  readyCondition: Ready
  triggers:
    - watch: {apiVersion: apps/v1, kind: Deployment, namespace: '${{ workflow.namespace }}', selector: 'team=${{ params.team }}', resync: 1d, where: '${{ self.now }}'}
    - watch: {apiVersion: v1, kind: Node, coalesce: true, events: [delete, create]}
  steps:
    - {uses: hold, with: {finalizer: 'example.com/${{ params.team }}'}}
    - steps:
        - {id: shared, uses: ./lib/shared.yaml, with: {size: 1}, onError: continue}
    - let: {a: 1}
  teardown:
    - {uses: hold, with: {finalizer: example.com/blue}}
-- lib/shared.yaml --
- {uses: hold, with: {finalizer: example.com/a}}
`, "paused=true")
	if p.FullName() != "flowd/w" || !p.Suspend || *p.Ready != (program.ReadyCondition{Type: "Ready", Reason: "Reconciled"}) || len(p.Warnings) != 1 {
		t.Errorf("got %+v", p)
	}
	if got := fmt.Sprint(p.Finalizers); got != "[example.com/a example.com/blue]" {
		t.Errorf("the finalizers are %s", got)
	}
	subjects, folded := p.Watches[0], p.Watches[1]
	if subjects.Namespace != "flowd" || subjects.Selector.String() != "team=blue" || subjects.Resync != 24*time.Hour || subjects.Where.Source() != "self.now" || len(subjects.Events) != 3 {
		t.Errorf("got %+v", subjects)
	}
	if !folded.Coalesce || !folded.Selector.Empty() || folded.Where != nil || fmt.Sprint(folded.Events) != "[create delete]" {
		t.Errorf("got %+v", folded)
	}
	var got []string
	walk(append(p.Steps, p.Teardown...), func(s *program.Step) { got = append(got, fmt.Sprint(s.Ordinal, " ", s.Label, " ", s.Continue)) })
	want := "1 hold (line 13) false, 2 group (line 14) false, 3 shared true, 4 hold (shared.yaml line 1) false, 5 let (line 16) false, 6 hold (line 18) false"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestOutputRead(t *testing.T) {
	const steps = watching + `
  steps:
    - {id: a, uses: echo, onError: continue}
    - id: g
      steps: [{id: b, uses: echo}, {id: c, uses: echo}]
    - {id: each, for: x in self.items, steps: [{id: d, uses: echo}]}
    - {id: f, uses: ./f.yaml}
    - READER
    - {id: last, uses: echo}
-- f.yaml --
- {id: e, uses: echo}
`
	reads := func(expression string) string { return "{uses: echo, with: {value: '${{ " + expression + " }}'}}" }
	for reader, want := range map[string]string{
		reads("self"):                                        "",
		reads("errors.a"):                                    "",
		reads("steps.a.x"):                                   "a",
		reads(`steps?.["a"]`):                                "a",
		reads("steps.g"):                                     "g b c",
		reads("steps.g.c.x"):                                 "g c",
		reads("steps.g[self.key]"):                           "g b c",
		reads("steps.each[0].d"):                             "each d",
		reads("steps.f.e"):                                   "f e",
		reads("keys(steps)"):                                 "a g b c each d f e",
		reads("steps[self.key]"):                             "a g b c each d f e",
		reads("let s = steps; s.a"):                          "a g b c each d f e",
		"{uses: echo, if: '${{ steps.a }}'}":                 "a",
		"{uses: echo, for: x in steps.a}":                    "a",
		"{uses: echo, reason: '${{steps.a}}'}":               "a",
		"{let: {x: '${{ steps.a }}'}}":                       "a",
		"{steps: [" + reads("steps.a") + "]}":                "a",
		"{uses: ./f.yaml, with: {x: '${{ steps.a }}'}}":      "a",
		"{uses: echo, with: {value: {'${{ steps.a }}': 1}}}": "a",
		"{uses: remove, with: {apiVersion: v1, kind: Pod, where: '${{ steps.a }}'}}":  "a",
		"{steps: [{let: {steps: {a: 1}}}, " + reads("steps.a") + "]}":                 "",
		"{steps: [{if: '${{ self.x }}', let: {steps: 1}}, " + reads("steps.a") + "]}": "a g b c each d f e",
	} {
		var got []string
		walk(compiled(t, strings.Replace(steps, "READER", reader, 1)).Steps, func(s *program.Step) {
			if s.OutputRead {
				got = append(got, s.ID)
			}
		})
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", reader, got, want)
		}
	}
}

func TestLetOrdersItsBindings(t *testing.T) {
	p := compiled(t, watching+`
  steps:
    - let: {a: '${{ c + self }}', c: '${{ b }}', b: 1, self: '${{ self + b }}'}
`)
	scope, order := p.Scope(nil).With("self", int64(10)), ""
	for _, binding := range p.Steps[0].Let.Bindings {
		result, err := binding.Value.Eval(scope)
		if err != nil {
			t.Fatal(err)
		}
		scope, order = scope.With(binding.Name, result), order+fmt.Sprintf("%s%v=%v ", binding.Name, binding.Uses, result)
	}
	if want := "b[]=1 c[b]=1 self[b]=11 a[c self]=12 "; order != want {
		t.Errorf("got %s, want %s", order, want)
	}
}

func TestWhatMayNeverRunIsLeftToRunTime(t *testing.T) {
	const guard = `if: '${{ params.text != "" }}'`
	for _, written := range []string{
		`{uses: echo, ` + guard + `, with: {value: '${{ fromJSON(params.text) }}'}}`,
		`{steps: [{uses: remove, with: {apiVersion: v1, kind: Pod, selector: '${{ params.text }}'}}], ` + guard + `}`,
		`{uses: hold, ` + guard + `, with: {finalizer: '${{ params.text }}'}}`,
		`{uses: render, ` + guard + `, with: {file: '${{ params.text }}'}}`,
		`{uses: remove, with: {apiVersion: v1, kind: Pod, name: '${{ params.text }}'}, for: x in params.none}`,
		`{uses: remove, with: {apiVersion: v1, kind: Pod, selector: '${{ params.text }}'}, for: params in self.items}`,
	} {
		p := compiled(t, watching+"  params: {text: {default: ''}, none: {default: []}}\n  steps: ["+written+"]\n")
		walk(p.Steps, func(s *program.Step) {
			if s.Plugin == nil {
				return
			}
			if _, err := s.Plugin.Input.Build(p.Scope(nil)); err == nil {
				t.Errorf("%s: it does not fail when it does run", written)
			}
		})
	}
	compiled(t, watching+`
  steps:
    - {id: risky, let: {x: '${{ fromJSON("{") }}'}, onError: continue}
    - {uses: remove, with: {apiVersion: v1, kind: Pod, all: true, oldest: 1, safe: '${{ self.safe }}'}}
    - {uses: apply, with: {object: '${{ self.one ?? omit }}', objects: '${{ self.many ?? omit }}'}}
`)
}

func TestParams(t *testing.T) {
	for _, c := range []struct {
		declared string
		flags    []string
		want     any
	}{
		{"{}", []string{"p=007"}, "007"},
		{"{default: a}", []string{"p=[x=${{ 1 }}"}, "[x=${{ 1 }}"},
		{"{default: a}", []string{"p="}, ""},
		{"{default: a}", []string{"w/p=mine", "p=all", "other/p=theirs"}, "mine"},
		{"{default: a}", []string{"p=first", "p=second"}, "second"},
		{"{default: 1}", []string{"p=9007199254740993"}, int64(9007199254740993)},
		{"{default: 0.5}", []string{"p=2"}, int64(2)},
		{"{type: number, default: 1}", []string{"p=0.5"}, 0.5},
		{"{type: boolean}", []string{"p=false"}, false},
		{"{type: array}", []string{"p=[a, 1]"}, []any{"a", int64(1)}},
		{"{default: {a: 1}}", []string{`p={"b": 2}`}, map[string]any{"b": int64(2)}},
		{"{default: '${{ workflow.name }}-x'}", nil, "w-x"},
		{"{type: map, default: '${{ null }}'}", nil, nil},
	} {
		p := compiled(t, watching+"  steps: [{uses: echo}]\n  params: {p: "+c.declared+"}\n", c.flags...)
		if !reflect.DeepEqual(p.Params, map[string]any{"p": c.want}) {
			t.Errorf("%s with %q: got %#v", c.declared, c.flags, p.Params)
		}
	}
}

func TestBadFlags(t *testing.T) {
	for _, text := range []string{"", "name", "=1", "/a=1", "w/=1", "ns/w/a=1"} {
		if _, err := compile.ParseParam(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	programs := []*program.Program{{Name: "quota", Params: map[string]any{"pods": 1}}, {Name: "backup"}}
	if err := compile.CheckParams(programs, []compile.Param{{Name: "pods"}, {Workflow: "quota", Name: "pods"}}); err != nil {
		t.Errorf("got %#v", err)
	}
	err := compile.CheckParams(programs, []compile.Param{{Name: "pod"}, {Workflow: "backup", Name: "pods"}, {Workflow: "qouta", Name: "pods"}})
	want := `--param pod: no workflow has this param; did you mean "pods"?
--param backup/pods: workflow backup has no param "pods"
--param qouta/pods: no workflow is named "qouta"; did you mean "quota"?`
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestDigest(t *testing.T) {
	const files = "-- s.yaml --\n- {uses: render, with: {file: t.txt}}\n-- t.txt --\ntext\n"
	const spec = watching + "  params: {p: {default: 1}}\n  steps: [{uses: ./s.yaml}]\n"
	const crd = "---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}}\n"
	base := compiled(t, spec+files).Digest
	for name, c := range map[string]struct {
		archive string
		params  []string
		same    bool
	}{
		"layout":     {strings.NewReplacer("[{uses: ./s.yaml}]", "\n    - uses: './s.yaml' # why", "- {uses: render", "# why\n-   {uses: render").Replace(spec + files), nil, true},
		"inlined":    {spec + `  files: {s.yaml: "- {uses: render, with: {file: t.txt}}", ./t.txt: "text\n"}`, nil, true},
		"same param": {spec + files, []string{"p=1"}, true},
		"param":      {spec + files, []string{"p=2"}, false},
		"spec":       {spec + "  suspend: true\n" + files, nil, false},
		"CRD":        {spec + crd + files, nil, false},
		"steps":      {spec + strings.Replace(files, "{uses", "{id: a, uses", 1), nil, false},
		"text":       {spec + files + "more\n", nil, false},
	} {
		if got := compiled(t, c.archive, c.params...).Digest; (got == base) != c.same {
			t.Errorf("%s: the digest is %s, and was %s", name, got, base)
		}
	}
}

func TestFilesCannotMultiplyWithoutBound(t *testing.T) {
	archive := watching + "  steps: [{uses: ./0.yaml}]\n-- 40.yaml --\n[]\n"
	for i := range 40 {
		archive += fmt.Sprintf("-- %d.yaml --\n[{uses: ./%d.yaml}, {uses: ./%[2]d.yaml}]\n", i, i+1)
	}
	if _, err := load(t, txtar.Parse([]byte(archive)), "w.yaml"); err == nil || !strings.Contains(err.Error(), "more than 10000 steps") {
		t.Errorf("got %v", err)
	}
}

func TestCheckSteps(t *testing.T) {
	if err := compile.CheckSteps(plugins); err != nil {
		t.Errorf("got %#v", err)
	}
	type untagged struct {
		idle
		Name string
	}
	type channel struct {
		idle
		Events chan int `json:"events"`
	}
	type twice struct {
		idle
		step.Address
		Other string `json:"name"`
	}
	err := compile.CheckSteps([]step.Definition{
		define[echo]("echo"), define[echo]("echo"), define[echo]("./echo.yaml"), {Name: "a"},
		{Name: "b", New: func() step.Step { return echo{} }}, {Name: "c", New: func() step.Step { panic("no") }},
		define[untagged]("d"), define[channel]("e"), define[twice]("f"),
	})
	want := `step "echo": two definitions have this name
step "./echo.yaml": a name is like apply-object or example.com/require-key
step "a": it has no New function
step "b": its New must return a pointer to a struct
step "c": its New panicked: no
step "d": field Name: it has no json tag
step "e": field Events: an input cannot be of type chan int
step "f": field Other: another field is named "name" too`
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}
