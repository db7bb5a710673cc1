package bundle_test

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/store/workflowcrd"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
	"flowd.dev/flowd/engine/internal/testkit/sandboxtest"
	"flowd.dev/flowd/engine/internal/tools/bundle"
	"flowd.dev/flowd/steps"
	"flowd.dev/flowd/workflows"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFiles(t *testing.T, files map[string]string) (folder string) {
	folder = t.TempDir()
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return folder
}

func load(t *testing.T, path string, options compile.Options) *program.Program {
	t.Helper()
	from, err := source.Open(path, nil)
	check(t, err)
	programs, err := compile.Load(from, options)
	check(t, err)
	return programs[0]
}

// awkward has what a YAML writer, kubectl or the server might change, and files as editors save them.
var awkward = map[string]string{
	"job/workflow.yaml": "\ufeff" + strings.ReplaceAll(`# A comment.
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: awkward, labels: {team: "no"}}
spec:
  serviceAccountName: robot
  params:
    text: {default: "0123"}
    list: {default: []}
    map: {default: {}}
    ratio: {default: 0.5}
    big: {default: 1}
    bare: {default: x}
    merge: {default: {}}
  triggers: [{cron: {every: 1h}}]
  steps:
    - &first {uses: ../common/steps.yaml, with: {words: ["yes", "1e3", "1_000", "0o7", "2001-01-01", "~", "=", "<<", ""], none: {}}}
    - {<<: *first, id: again}
    - {uses: render-template, with: {file: ./odd.txt}}
    - {uses: render-template, with: {template: {"1": 2.5, "y": 1e+30, "n": 3.0}}}
`, "\n", "\r\n"),
	"common/steps.yaml": "\ufeff- uses: ../job/back.yaml\r\n",
	"job/back.yaml":     "---\n- {uses: emit-event, with: {reason: Back, message: \"<é> & \u2028\"}}",
	"job/odd.txt":       "  indented \n\ttab\t\n\x1b[0m\n---\n\n\n",
}

// A bundle that went through kubectl and the server compiles to the program that its files gave.
func TestRoundTrip(t *testing.T) {
	box := sandboxtest.Start(t, sandbox.Options{})
	kubectl := func(t *testing.T, stdin io.Reader, args ...string) string {
		t.Helper()
		var stdout, stderr strings.Builder
		if err := box.Run(t.Context(), append([]string{"kubectl"}, args...), stdin, &stdout, &stderr); err != nil {
			t.Fatalf("kubectl %s: %v\n%s", args, err, &stderr)
		}
		return stdout.String()
	}
	kubectl(t, strings.NewReader(workflowcrd.CRD), "create", "-f", "-")
	kubectl(t, nil, "wait", "--for=condition=Established", "crd/workflows.flowd.dev")

	roundTrip := func(t *testing.T, path string, write func(bundle.Result, io.Writer) error, params ...compile.Param) (before, after *program.Program) {
		options := compile.Options{Steps: steps.Builtin(), Params: params}
		before = load(t, path, options)
		result, err := bundle.Objects(path, bundle.Options{Compile: options})
		check(t, err)
		// Roles may lie in namespaces that this server lacks.
		result.Objects = slices.DeleteFunc(result.Objects, func(o map[string]any) bool {
			return !slices.Contains([]string{"", "default"}, kube.KeyOf(o).Namespace)
		})
		var printed bytes.Buffer
		check(t, write(result, &printed))
		kubectl(t, &printed, "apply", "-f", "-")
		stored, err := value.FromJSON(kubectl(t, nil, "get", "workflows.flowd.dev", before.Name, "-o", "json"))
		check(t, err)
		after, err = compile.Resource(stored.(map[string]any), compile.Options{Steps: options.Steps})
		check(t, err)
		return before, after
	}
	// The digest covers the whole spec and every file, and also the account, which is why these workflows name one.
	same := func(t *testing.T, before, after *program.Program) {
		if before.Digest != after.Digest {
			t.Errorf("the digest has changed from %s to %s", before.Digest, after.Digest)
		}
	}

	shipped, err := fs.ReadDir(workflows.Builtin(), ".")
	check(t, err)
	for _, entry := range shipped {
		t.Run(entry.Name(), func(t *testing.T) {
			folder := t.TempDir()
			check(t, os.CopyFS(folder, workflows.Builtin()))
			path := filepath.Join(folder, entry.Name(), "workflow.yaml")
			fillIn(t, path)
			before, after := roundTrip(t, path, bundle.Result.WriteYAML)
			same(t, before, after)
		})
	}
	for format, write := range map[string]func(bundle.Result, io.Writer) error{"yaml": bundle.Result.WriteYAML, "json": bundle.Result.WriteJSON} {
		path := filepath.Join(writeFiles(t, awkward), "job", "workflow.yaml")
		t.Run("awkward as "+format, func(t *testing.T) {
			before, after := roundTrip(t, path, write)
			same(t, before, after)
		})
		t.Run("params stay data as "+format, func(t *testing.T) {
			before, after := roundTrip(t, path, write,
				compile.Param{Name: "text", Value: "${{ 1 + 1 }} $${{ \"}}\" \\ `\n\x01é😀"},
				compile.Param{Name: "list", Value: `[null, {"$if": false}, {"$$for": "x"}, "on"]`},
				compile.Param{Name: "map", Value: `{"${{ key }}": {}, "empty": []}`},
				compile.Param{Name: "merge", Value: `{"<<": {"a": 1}}`},
				compile.Param{Name: "ratio", Value: "2"},
				compile.Param{Name: "big", Value: "9007199254740993"},
				compile.Param{Workflow: "awkward", Name: "bare", Value: "yes"},
			)
			if !reflect.DeepEqual(before.Params, after.Params) {
				t.Errorf("params were %#v, and are %#v", before.Params, after.Params)
			}
		})
	}
}

// fillIn writes into a workflow what a bundle would: an account, and a value for each param that has none.
func fillIn(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	check(t, err)
	document, err := value.FromYAML(string(text))
	check(t, err)
	spec := document.(map[string]any)["spec"].(map[string]any)
	spec["serviceAccountName"] = "robot"
	params, _ := spec["params"].(map[string]any)
	for _, param := range params {
		if fields := param.(map[string]any); fields["default"] == nil {
			fields["default"] = map[any]any{"list": []any{"https://example.com"}, nil: "x"}[fields["type"]]
		}
	}
	filled, err := value.ToJSON(document)
	check(t, err)
	check(t, os.WriteFile(path, []byte(filled), 0o600))
}

const two = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: default}
spec:
  params: {needed: {description: It has no default.}}
  triggers: [{watch: {apiVersion: example.com/v1, kind: Mouse}}]
  steps: [{uses: render-template, with: {file: big.txt}}]
---
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: second}
spec:
  serviceAccountName: own
  triggers: [{cron: {every: 1h}}]
  steps: [{uses: emit-event, with: {reason: Ran}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mice.example.com}
spec: {group: example.com, scope: Namespaced, names: {kind: Mouse, plural: mice}}
`

func TestObjects(t *testing.T) {
	folder := writeFiles(t, map[string]string{"two.yaml": two, "big.txt": strings.Repeat("x", 300<<10)})
	result, err := bundle.Objects(folder, bundle.Options{Compile: compile.Options{
		Steps: steps.Builtin(), Namespace: "shop", Params: []compile.Param{{Name: "needed", Value: "given"}},
	}})
	check(t, err)
	var got []string
	for _, object := range result.Objects {
		got = append(got, kube.KeyOf(object).String())
	}
	want := []string{
		"CustomResourceDefinition mice.example.com",
		"ServiceAccount shop/workflow-default", "ClusterRole flowd:shop:default", "ClusterRoleBinding flowd:shop:default", "Workflow shop/default",
		"ServiceAccount shop/own", "Role shop/flowd:shop:second", "RoleBinding shop/flowd:shop:second", "Workflow shop/second",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	var printed strings.Builder
	check(t, result.WriteYAML(&printed))
	if text := printed.String(); !strings.Contains(text, "default: given") || strings.Contains(text, "customresourcedefinitions") {
		t.Error("the param should have become a default, and there should be no right to install CRDs")
	}
	if len(result.Notes) != 1 || !strings.Contains(result.Notes[0].Error(), "--server-side") {
		t.Errorf("got the notes %v, want one on the size", result.Notes)
	}
}
