package simpleschema

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/kinds/structural"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/schema"
)

// read gives the schema of an api's spec, and the mistakes in its fields. It reports false if the YAML has one.
func read(api string) (_ *Schema, _ []*schema.Diagnostic, ok bool) {
	var problems schema.Problems
	file := schema.Parse("w.yaml", []byte(`{apiVersion: flowd.dev/v1alpha1, kind: Workflow, metadata: {name: w},
spec: {api: {apiVersion: a.b/v1, kind: A, `+api+`}}}`), &problems)
	if problems.Len() > 0 || len(file.Workflows) == 0 || file.Workflows[0].Spec.API == nil || file.Workflows[0].Spec.API.Spec == nil {
		return nil, problems.Sorted(), false
	}
	written := file.Workflows[0].Spec.API
	s := NewReader(written.Types, &problems).Field(written.Spec)
	return s, problems.Sorted(), true
}

func quoted(text string) string {
	encoded, _ := value.ToJSON(text)
	return encoded
}

const customTypes = `types: {Port: "integer | minimum=1 default=80", Pair: {a: "string | required=true default=x", b: Port}}`

var fields = map[string]string{
	`float|minimum=1e-2`:                      `{"minimum":0.01,"type":"number"}`,
	` map[string] [] string `:                 `{"additionalProperties":{"items":{"type":"string"},"type":"array"},"type":"object"}`,
	`string | default=""`:                     `{"default":"","type":"string"}`,
	`string | default=5`:                      `{"default":"5","type":"string"}`,
	`string | default=, minLength=1`:          `{"default":",","minLength":1,"type":"string"}`,
	`string | default= minLength=0`:           `{"default":"","minLength":0,"type":"string"}`,
	`string | default="'a'" enum="[b],'a'"`:   `{"default":"'a'","enum":["[b]","'a'"],"type":"string"}`,
	`string | default=a=b`:                    `{"default":"a=b","type":"string"}`,
	`string | default={"a": "}"}`:             `{"default":"{\"a\": \"}\"}","type":"string"}`,
	`string | description="a\\b \d \"c\""`:    `{"description":"a\\b \\d \"c\"","type":"string"}`,
	`string | pattern=^[a-z ]{2}$`:            `{"pattern":"^[a-z ]{2}$","type":"string"}`,
	`boolean | default="false"`:               `{"default":false,"type":"boolean"}`,
	`integer | default=9007199254740993`:      `{"default":9007199254740993,"type":"integer"}`,
	`[]string | default=[] minItems=0`:        `{"default":[],"items":{"type":"string"},"minItems":0,"type":"array"}`,
	`object | default="{\"a\": 1}"`:           `{"default":{"a":1},"type":"object","x-kubernetes-preserve-unknown-fields":true}`,
	`Port | default=8 maximum=9`:              `{"default":8,"maximum":9,"minimum":1,"type":"integer"}`,
	`string | immutable=false`:                `{"type":"string"}`,
	`k8s:util/intstr.IntOrString | default=a`: `{"default":"a","x-kubernetes-int-or-string":true}`,
	`k8s:core/v1.Protocol | enum="TCP"`:       `{"enum":["TCP"],"type":"string"}`,
	`Pair | default={"b":2}`: `{"default":{"a":"x","b":2},"properties":{"a":{"default":"x","type":"string"},` +
		`"b":{"default":80,"minimum":1,"type":"integer"}},"required":["a"],"type":"object"}`,
	`string | validation="self != ' = (' || self.matches(r'\\')",message="no, no"`: `{"type":"string","x-kubernetes-validations":` +
		`[{"message":"no, no","rule":"self != ' = (' || self.matches(r'\\')"}]}`,
}

func TestFields(t *testing.T) {
	for text, want := range fields {
		s, mistakes, _ := read(customTypes + ", spec: " + quoted(text))
		if len(mistakes) > 0 {
			t.Errorf("%s: %v", text, mistakes)
		} else if got, _ := value.ToJSON(s.Plain()); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestSlips(t *testing.T) {
	const types = `types: {ID: "string | required=true immutable=true", Tags: "[]string | uniqueItems=true"}`
	for text, want := range map[string]string{
		`string | enum='a,b'`:                           `a value is quoted with ", not '`,
		`string | pattern='^a$'`:                        `a value is quoted with ", not '`,
		`string | default=“a b”`:                        `a value is quoted with ", not “`,
		`string | enum=[a,b]`:                           `an enum has no brackets: write it as in enum="a,b"`,
		`string | enum=["a","b"]`:                       `an enum has no brackets`,
		`string | default=a, required=true`:             `markers are separated by spaces, not commas`,
		`integer | default = 3`:                         `there is a space before the value of default`,
		`string | validation="self != ''", message="a"`: `write validation="…",message="…" with no space`,
		`string | validation=self!='',message="a"`:      `a rule that has a message needs quotes`,
		`integer | maximum=9223372036854775807`:         `this maximum is too large for an API server`,
		`k8s:pkg/runtime.RawExtension | immutable=true`: `immutable needs a type`,
		`string[]`:                 `write "[]string"`,
		`[string]`:                 `write "[]string"`,
		`ID | required=false`:      `required=false cannot undo a marker of ID`,
		`ID | immutable=false`:     `immutable=false cannot undo a marker of ID`,
		`Tags | uniqueItems=false`: `uniqueItems=false cannot undo a marker of Tags`,
	} {
		_, mistakes, _ := read(types + ", spec: " + quoted(text))
		if len(mistakes) != 1 || !strings.Contains(mistakes[0].Message+": "+mistakes[0].Hint, want) {
			t.Errorf("%s: got %v, want one mistake: %s", text, mistakes, want)
		}
	}
}

func TestMarkersLeaveTheirTypeAlone(t *testing.T) {
	s, mistakes, _ := read(customTypes + `, spec: {a: "Port | maximum=99 required=true immutable=true", b: Port}`)
	if len(mistakes) > 0 {
		t.Fatal(mistakes)
	}
	if b := s.Properties["b"]; b.Maximum != nil || b.Rules != nil || len(s.Required) != 1 {
		t.Errorf("got %v", s.Plain())
	}
}

func TestTypesCannotGrowWithoutBound(t *testing.T) {
	doubling := "T0: string"
	for i := range 39 {
		doubling += fmt.Sprintf(", T%d: {a: T%d, b: T%[2]d}", i+1, i)
	}
	for api, want := range map[string]string{
		"types: {" + doubling + "}, spec: T39":                   "more than the 1024 KiB",
		"spec: " + quoted(strings.Repeat("[]", 10_000)+"string"): "nested more than 40 deep",
		"types: {" + doubling[:strings.Index(doubling, ", T12:")] + "}, spec: " +
			quoted("[]T11 | default=["+strings.Repeat("{},", 1000)+"{}]"): "the defaults are too large",
	} {
		if s, mistakes, _ := read(api); s != nil || len(mistakes) != 1 || !strings.Contains(mistakes[0].Message, want) {
			t.Errorf("got %v, want one mistake: %s", mistakes, want)
		}
	}
}

// FuzzField checks that a field gives either a mistake or a schema whose default fits it.
func FuzzField(f *testing.F) {
	for text := range maps.Keys(fields) {
		f.Add(text, "[]Own | listType=map listMapKey=a")
		f.Add("map[string]Own | required=true", text)
	}
	f.Fuzz(func(t *testing.T, text, own string) {
		if d, err := parse(text); err != nil && (err.at.from > err.at.to || err.at.to > len(text)) || err == nil && d.name.text == "" {
			t.Fatalf("parse gave %+v and %+v", d, err)
		}
		s, mistakes, ok := read(strings.Replace(customTypes, "{", "{Own: "+quoted(own)+", ", 1) + ", spec: {f: " + quoted(text) + "}")
		if !ok || len(mistakes) > 0 {
			return
		}
		if s == nil {
			t.Fatal("there is neither a schema nor a mistake")
		}
		field := value.Map(Root(map[string]*Schema{"spec": s}).Plain(), "properties", "spec", "properties", "f")
		if field == nil {
			t.Fatal("the schema cannot be written")
		}
		if given, has := field["default"]; has {
			filled, _ := structural.ConformValue(given, field, "f")
			for _, v := range (structural.Validator{}).ValueViolations(filled, field, "f") {
				if !v.Unchecked {
					t.Fatalf("the default is taken, but %s must %s", v.Field, v.Rule)
				}
			}
		}
	})
}
