package schema

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sample = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: w
spec:
  description: |
    é 😀 a/b
  steps:
    - uses: echo
`

func utf16(t *testing.T, order unicode.Endianness, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestEveryWayToSaveAFileGivesOneResult(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	sameLines := map[string]string{
		"CRLF": crlf, "BOM": "\ufeff" + sample, "UTF-16LE": utf16(t, unicode.LittleEndian, crlf), "UTF-16BE": utf16(t, unicode.BigEndian, sample),
		"empty documents after": sample + "---\n# nothing\n---\n", "no last newline": strings.TrimSpace(sample),
	}
	all := map[string]string{
		"joined files": "# first\n---\n\ufeff" + sample,
		"JSON": "{\n\t" + `"apiVersion":"flowd.dev\/v1alpha1","kind":"Workflow","metadata":{"name":"w"},` +
			`"spec":{"description":"\u00e9 \ud83d\ude00 a\/b\n","steps":[{"uses":"echo"}]}}`,
		"List": "apiVersion: v1\nkind: List\nmetadata: {resourceVersion: ''}\nitems:\n- " + strings.ReplaceAll(sample, "\n", "\n  "),
		"from kubectl": strings.Replace(sample, "  name: w\n", "  name: w\n  creationTimestamp: null\n  generation: 2\n  uid: 1-2\n"+
			"  managedFields: [{fieldsV1: {'f:spec': {.: {}}}}]\n", 1) + "status: {ready: yes, note: null}\n",
	}
	for name, text := range sameLines {
		all[name] = text
	}
	want := Parse("f", []byte(sample), &Problems{}).Workflows[0].Spec.Node.Plain()
	for name, text := range all {
		var problems Problems
		file := Parse("f", []byte(text), &problems)
		if problems.Len() > 0 || len(file.Workflows) != 1 {
			t.Errorf("%s: %v", name, problems.Err())
			continue
		}
		spec := file.Workflows[0].Spec
		if got := spec.Node.Plain(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
		uses, _ := spec.Steps[0].Field("uses")
		if at := uses.Value.Span().Start(); sameLines[name] != "" && at != (Position{"f", 9, 13}) {
			t.Errorf("%s: uses is at %v", name, at)
		}
	}
}

func TestLatin1IsRefusedAtItsPlace(t *testing.T) {
	var problems Problems
	Parse("f", []byte("a: b\n# caf\xe9\n"), &problems)
	if got := problems.Sorted(); len(got) != 1 || got[0].Error() != "f:2:6: the file is not valid UTF-8; save it as UTF-8" {
		t.Errorf("got %v", got)
	}
}

func TestCRDsFollowKubectl(t *testing.T) {
	const crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a.example.com}\n"
	var problems Problems
	file := Parse("f", []byte(crd+"spec: {served: yes, y: null, a: 1, a: 2}\n---\n"+sample+"---\n"+crd), &problems)
	if problems.Len() > 0 || len(file.Workflows) != 1 || len(file.CRDs) != 2 {
		t.Fatalf("got %+v and %v", file, problems.Err())
	}
	if got, want := file.CRDs[0]["spec"], map[string]any{"served": true, "true": nil, "a": int64(2)}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if Parse("f", []byte(crd+"spec: {maximum: .inf}"), &problems); problems.Len() != 1 {
		t.Errorf("what kubectl refuses gives %v", problems.Err())
	}
}

func TestWhichDocumentsCountAsWorkflows(t *testing.T) {
	for text, want := range map[string]int{
		"{apiVersion: flowd.dev/v1alpha1, kind: Worklow}": 1,
		"{apiVersion: flowd.io/v1alpha1, kind: Workflow}": 1,
		"{apiVersion: flow.dev/v1alpha1, kind: Workflow}": 1,
		"{kind: Workflow}": 1,
		"{apiVersion: argoproj.io/v1alpha1, kind: Workflow}": 0,
		"[{uses: echo}]": 0,
	} {
		var problems Problems
		if file := Parse("f", []byte(text), &problems); len(file.Workflows) != want || file.Others != 1-want || problems.Len() == 0 {
			t.Errorf("%s: got %+v and %v", text, file, problems.Err())
		}
	}
}

func TestEveryFieldIsDocumented(t *testing.T) {
	for _, part := range []reflect.Type{workflowType, metadataType, specType, paramType, triggerType, watchType, stepType, reflect.TypeFor[ReadyCondition]()} {
		fields, _ := fieldsOf(part)
		for name, field := range fields {
			if !strings.HasSuffix(field.Tag.Get("doc"), ".") {
				t.Errorf("%s.%s has no sentence", part.Name(), name)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{sample, "a: &a [*a]", "a: {b: ${{ c }}}", "- ${{ a ? 1 : 2 }}", "a: \"\\x\n", "? [a]\n: !", "<<: 1"} {
		f.Add(seed)
		f.Add(sample + "      with:\n        " + seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var problems Problems
		if Parse("f", []byte(text), &problems) == nil && problems.Len() == 0 {
			t.Error("the file is refused without a word")
		}
		for _, d := range problems.Sorted() {
			if d.Start.Line < 1 || d.Start.Column < 1 || strings.Count(d.Snippet(), "\n") != 2 {
				t.Errorf("malformed: %q", d.Snippet())
			}
		}
	})
}
