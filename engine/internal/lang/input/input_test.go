package input_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

type rule struct {
	Name string            `json:"name" required:"true" doc:"Its name."`
	Text step.Lazy[string] `json:"text" vars:"item"`
	More []rule            `json:"more"`
}

type everything struct {
	Name     string            `json:"name,omitempty" nonempty:"true"`
	Mode     string            `json:"mode" enum:"fast,slow"`
	Count    *int32            `json:"count"`
	Size     uint8             `json:"size"`
	Ratio    float64           `json:"ratio"`
	Present  bool              `json:"present"`
	Every    time.Duration     `json:"every"`
	Value    any               `json:"value"`
	Object   map[string]any    `json:"object"`
	Labels   map[string]string `json:"labels"`
	Rules    []rule            `json:"rules"`
	Selector step.Selector     `json:"selector"`
	Until    step.Lazy[bool]   `json:"until" vars:"object"`
	File     step.File         `json:"file"`
	Hold     *step.Finalizer   `json:"hold"`
	Skipped  func()            `json:"-"`
}

func (everything) Run(context.Context, *step.Call) (any, error) { return nil, nil }

func (e everything) Validate() error {
	if e.Name == "forbidden" {
		return step.Terminal("Forbidden", errors.New("that name is taken"))
	}
	return nil
}

var defaultCount int32 = 3

var definition = step.Definition{Name: "everything", New: func() step.Step {
	return &everything{Mode: "slow", Present: true, Count: &defaultCount}
}}

// build compiles a `with` that begins at f:1:9, and builds it for a subject. "hunter22" is a secret.
func build(t *testing.T, with string, self any) (*everything, error) {
	t.Helper()
	c := template.Context{Problems: &schema.Problems{}, Fixed: expression.NewScope(nil)}.With("self")
	steps, node := schema.ParseSteps("f", []byte("- with: "+with), c.Problems)
	compiled := input.Compile(c, input.Use{
		Definition: definition, With: steps[0].With, At: node.Span(),
		ReadFile:     func(name string) (string, error) { return "text of " + name, nil },
		OwnFinalizer: func(string, schema.Span) {},
	})
	if err := c.Problems.Err(); err != nil {
		t.Fatal(err)
	}
	env := &expression.Env{Secrets: &secret.Set{}}
	env.Secrets.Add("hunter22")
	built, err := compiled.Build(expression.NewScope(env).With("self", self))
	filled, _ := built.(*everything)
	return filled, err
}

func parse(t *testing.T, text string) any {
	t.Helper()
	parsed, err := value.FromYAML(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestBuildFillsTheStruct(t *testing.T) {
	zero, hold := int32(0), step.Finalizer("example.com/hold")
	for with, change := range map[string]func(*everything){
		``: func(*everything) {},
		`{mode: '${{ null }}', count: '${{ null }}', present: '${{ self.none ?? omit }}', file: '${{ omit }}'}`: func(*everything) {},
		`{count: 0, present: false, size: 255, ratio: 2, every: 1d}`: func(e *everything) {
			e.Count, e.Present, e.Size, e.Ratio, e.Every = &zero, false, 255, 2, 24*time.Hour
		},
		`${{ self }}`:                         func(e *everything) { e.Name, e.Mode = "web", "fast" },
		`{$merge: '${{ self }}', mode: slow}`: func(e *everything) { e.Name = "web" },
		`{labels: {$if: '${{ self.none }}', a: b}, rules: [{$for: x in self, name: '${{ x }}'}]}`: func(e *everything) {
			e.Rules = []rule{{Name: "fast"}, {Name: "web"}}
		},
		`{labels: '${{ self }}', value: [1, '${{ null }}']}`: func(e *everything) {
			e.Labels, e.Value = map[string]string{"name": "web", "mode": "fast"}, []any{int64(1), nil}
		},
		`{file: a.txt, hold: example.com/hold}`: func(e *everything) { e.File, e.Hold = step.File{Name: "a.txt", Text: "text of a.txt"}, &hold },
	} {
		want := definition.New().(*everything)
		change(want)
		if got, err := build(t, with, parse(t, "{name: web, mode: fast}")); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", with, got, err, want)
		}
	}
	if defaultCount != 3 {
		t.Error("a default was written through its pointer")
	}
}

func TestBuildRefuses(t *testing.T) {
	for self, want := range map[string]string{
		`[]`:                          `with: must be a map, not a list`,
		`{nmae: a}`:                   `with: unknown input "nmae"; did you mean "name"?`,
		`{name: 5}`:                   `with.name: must be a string, not a number; convert it with string(…)`,
		`{name: ""}`:                  `with.name: must not be empty`,
		`{mode: "two\nlines"}`:        `with.mode: unknown value "…"; the choices are fast, slow`,
		`{mode: 'a"b'}`:               `with.mode: unknown value "a"b"; the choices are fast, slow`,
		`{count: 1.5}`:                `with.count: must be a whole number, not a fraction; convert it with int(…)`,
		`{count: 2147483648}`:         `with.count: 2147483648 is out of range for int32`,
		`{size: -1}`:                  `with.size: -1 is out of range for uint8`,
		`{every: soon}`:               `with.every: "soon" is not a duration; write it as in 30s, 5m or 1d`,
		`{labels: {a.b/c: null}}`:     `with.labels["a.b/c"]: must be a string, not null`,
		`{rules: [{name: null}]}`:     `with.rules[0]: missing input "name"; Its name.`,
		`{selector: {app: a}}`:        `with.selector: unknown key "app" in a selector; put labels under matchLabels`,
		`{selector: "a in hunter22"}`: `with.selector: is not valid, and the cause is withheld since the value holds a secret`,
		`{until: true}`:               `with.until: must be written directly, not come from $merge or from an expression around it`,
		`{hold: example.com/a}`:       `with.hold: must be written directly, not come from $merge or from an expression around it`,
	} {
		_, err := build(t, "${{ self }}", parse(t, self))
		if kind, _ := outcome.Of(err); kind != outcome.Terminal || err.Error() != "f:1:9: "+want {
			t.Errorf("%s: got %v, want %s", self, err, want)
		}
	}
}

func TestValidateRunsAndKeepsItsReason(t *testing.T) {
	_, err := build(t, `{name: '${{ self }}'}`, "forbidden")
	if kind, reason := outcome.Of(err); kind != outcome.Terminal || reason != "Forbidden" || !strings.HasSuffix(err.Error(), "with: that name is taken") {
		t.Errorf("got %v with the reason %q", err, reason)
	}
}

func TestNullSelectorIsGivenAndOmittedIsNot(t *testing.T) {
	for sentinel, want := range map[string]bool{"null": true, "omit": false} {
		if got, err := build(t, "{selector: '${{ self ?? "+sentinel+" }}'}", nil); err != nil || got.Selector.Given() != want {
			t.Errorf("%s: got %+v, %v", sentinel, got, err)
		}
	}
}

func TestValuesAreNotCopied(t *testing.T) {
	self := parse(t, "{a: 1}")
	got, err := build(t, `{value: '${{ self }}', object: '${{ self }}'}`, self)
	if address := reflect.ValueOf(self).Pointer(); err != nil || reflect.ValueOf(got.Value).Pointer() != address || reflect.ValueOf(got.Object).Pointer() != address {
		t.Errorf("got a copy, or %v", err)
	}
}

func TestLazyInputsSeeTheirVariablesAndTheScope(t *testing.T) {
	got, err := build(t, `{until: '${{ object.done }}', rules: [{$for: x in self, name: a, text: '${{ x + item }}'}]}`, []any{"p", int64(1)})
	if err != nil {
		t.Fatal(err)
	}
	for object, want := range map[string]bool{"{done: true}": true, "{}": false} {
		if done, err := got.Until.Eval(map[string]any{"object": parse(t, object)}); done != want || err != nil {
			t.Errorf("until on %s: got %t, %v", object, done, err)
		}
	}
	if text, err := got.Rules[0].Text.Eval(map[string]any{"item": "q"}); text != "pq" || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
	if _, err := got.Rules[1].Text.Eval(map[string]any{"item": 2}); err == nil || !strings.Contains(err.Error(), "with.rules[0].text: must be a string, not a number") {
		t.Errorf("got %v", err)
	}
}

func TestFields(t *testing.T) {
	byName := map[string]input.Field{}
	var types []string
	for _, field := range input.Fields(definition) {
		byName[field.Name], types = field, append(types, field.Type)
	}
	want := "string,string,integer,integer,number,boolean,duration,any,map,map of strings,list of maps,selector,condition,file,finalizer"
	if got := strings.Join(types, ","); got != want {
		t.Errorf("got %s", got)
	}
	for name, want := range map[string]input.Field{
		"mode":  {Name: "mode", Type: "string", Enum: []string{"fast", "slow"}, Default: "slow"},
		"count": {Name: "count", Type: "integer", Default: int64(3)},
		"until": {Name: "until", Type: "condition", Vars: []string{"object"}},
		"rules": {Name: "rules", Type: "list of maps", Fields: []input.Field{
			{Name: "name", Type: "string", Doc: "Its name.", Required: true},
			{Name: "text", Type: "string", Vars: []string{"item"}},
			{Name: "more", Type: "list of maps"},
		}},
	} {
		if !reflect.DeepEqual(byName[name], want) {
			t.Errorf("got %#v, want %#v", byName[name], want)
		}
	}
}
