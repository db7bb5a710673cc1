package compile_test

import (
	"testing"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/steps"
)

// withAPI compiles a status, and a step that follows the read of a Secret with the id a. Both are in shorthand.
func withAPI(t *testing.T, status, step string) *program.Program {
	t.Helper()
	document, err := value.FromYAML(shorthand.Replace(`{apiVersion: flowd.dev/v1alpha1, kind: Workflow, metadata: {name: w, namespace: ns}, spec: {
  api: {apiVersion: example.com/v1, kind: A, spec: {size: integer, share: float, tags: "[]string"}, status: {` + status + `}},
  steps: [{id: a, READ}, {` + step + `}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	p, err := compile.Resource(value.Map(document), compile.Options{Steps: steps.Builtin()})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestStatusTypesAreInferred(t *testing.T) {
	const anything = `"x-kubernetes-preserve-unknown-fields":true`
	for written, want := range map[string]string{
		`<self.spec.size ?? 0>`:       `{"type":"integer"}`,
		`<self.spec.size / 2>`:        `{"type":"number"}`,
		`<self.spec.share ?? 1>`:      `{"type":"number"}`,
		`<self.spec.size ?? "none">`:  `{` + anything + `}`,
		`<self.spec.tags>`:            `{"items":{"type":"string"},"type":"array"}`,
		`<steps.a.immutable>`:         `{"type":"boolean"}`,
		`<steps.a.metadata>`:          `{"type":"object",` + anything + `}`,
		`<name>`:                      `{"type":"string"}`,
		`<fromJSON(name)>`:            `{` + anything + `}`,
		`<null>`:                      `{` + anything + `}`,
		`{$type: float, $value: <1>}`: `{"type":"number"}`,
	} {
		p := withAPI(t, "x: "+written, "let: {name: <steps.a.metadata.name>}")
		field := value.At(kinds.ReadCRD(p.API.CRD).Version("v1").Schema, "properties", "status", "properties", "x")
		if got, _ := value.ToJSON(field); got != want {
			t.Errorf("%s is %s, want %s", written, got, want)
		}
	}
}

// The brake must know that such an object follows a read, and not an edit of its subject.
func TestAReadDecidesByWayOfAStatusValue(t *testing.T) {
	for step, decides := range map[string]bool{"if: <self.status.db.up>, APPLY": true, "if: <self.status.other>, APPLY": false} {
		p := withAPI(t, "db: {up: <steps.a.immutable>}, other: boolean", step)
		if p.Feedback.Present != decides || p.Steps[0].Decides != decides {
			t.Errorf("%s: got %+v, and the read decides: %v", step, p.Feedback, p.Steps[0].Decides)
		}
	}
}
