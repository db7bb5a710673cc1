package engine_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/schema"
	"flowd.dev/flowd/steps"
)

// schemaCheck returns a check of each document in a text against the committed schema. No code of flowd's takes part.
func schemaCheck(t *testing.T) func(text string) error {
	compiled, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
			var document any
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil {
				err = compiled.Validate(document)
			}
			if err != nil {
				return err
			}
		}
	}
}

// isWorkflowFile tells a file of workflows, CRDs or steps from one of other manifests, a template or mistakes.
func isWorkflowFile(text string) bool {
	var asDocuments, asSteps schema.Problems
	schema.Parse("", []byte(text), &asDocuments)
	schema.ParseSteps("", []byte(text), &asSteps)
	return asDocuments.Len() == 0 || asSteps.Len() == 0
}

func compileFile(path string) error {
	files, err := loader.New([]string{path}, nil, compile.Options{Steps: steps.Builtin()})
	if err == nil {
		_, err = files.First()
	}
	return err
}

func TestShippedWorkflowsPassTheJSONSchema(t *testing.T) {
	check, count := schemaCheck(t), 0
	err := filepath.WalkDir("../workflows", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" {
			return err
		}
		if text := read(t, path); filepath.Base(path) == "workflow.yaml" || isWorkflowFile(text) {
			count++
			if err := check(text); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		return nil
	})
	if err != nil || count < 30 {
		t.Errorf("checked %d files: %v", count, err)
	}
}

// The golden tests' workflows use each corner of the language.
func TestTheJSONSchemaTakesWhatCompiles(t *testing.T) {
	check, count := schemaCheck(t), 0
	scripts, _ := filepath.Glob("../testscripts/*/*.txtar")
	for _, script := range scripts {
		folder, archive := t.TempDir(), txtar.Parse([]byte(read(t, script)))
		if err := txtar.Write(archive, folder); err != nil {
			t.Fatal(err)
		}
		for _, file := range archive.Files {
			if compileFile(filepath.Join(folder, file.Name)) != nil {
				continue
			}
			count++
			if err := check(string(file.Data)); err != nil {
				t.Errorf("%s, %s: %v", script, file.Name, err)
			}
		}
	}
	if count < 50 {
		t.Errorf("checked only %d workflows", count)
	}
}

func TestTheJSONSchemaAgreesWithTheCompiler(t *testing.T) {
	const head = "apiVersion: flowd.dev/v1alpha1\nkind: Workflow\nmetadata: {name: a}\n"
	const watch = "triggers: [{watch: {apiVersion: v1, kind: Pod}}]"
	spec := func(fields string) string { return head + "spec: {" + fields + "}\n" }
	step := func(fields string) string { return spec(watch + ", steps: [{" + fields + "}]") }
	good := step("uses: fail, with: {message: a}")
	const crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: as.example.com}, spec: {}}\n"
	const computed = `"${{ self.spec.a }}"`

	allowed := []string{
		"---\n---\n" + good + "---\n" + crd,
		"apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(good, "\n", "\n  "),
		strings.Replace(good, "{name: a}", "{name: a, uid: b, generation: 1}\nstatus: {}", 1),
		spec(watch + ", steps: [{uses: get-object}], readyCondition: Ready, description: , teardown: , params: {a: {default: [1]}}"),
		spec(watch + ", steps: [{uses: get-object}], readyCondition: {type: Ready, reason: Synced}"),
		spec("triggers: [{cron: {every: 1d12h, missed: skip}, id: a, steps: [{uses: fail, with: {message: a}}]}]"),
		spec(watch + ", steps: [{uses: get-object}], brake: false"),
		spec(watch + ", steps: [{uses: get-object}], brake: {objects: 0, percent: 50, kinds: [Database]}"),
		step("uses: apply-object, with: {object: {}}, prune: true, after: " + computed),
		step("uses: get-object, with: "),
		step("uses: apply-object, with: " + computed),
		step("uses: apply-object, with: {$merge: " + computed + "}"),
		step("uses: apply-object, with: {" + computed + ": {}}"),
		step(`uses: apply-object, with: {object: "${{ self.a ?? omit }}", objects: "${{ self.b ?? omit }}"}`),
		step("uses: apply-object, with: {object: {}, keep: " + computed + ", update: " + computed + "}"),
		step("uses: apply-object, with: {objects: [{$for: x in self.items, $if: " + computed + ", $merge: '${{ x }}'}]}"),
		step("uses: list-objects, with: {apiVersion: v1, kind: Pod, selector: {matchLabels: {$if: true, $merge: " + computed + ", a: b}}}"),
		step("uses: list-objects, with: {apiVersion: v1, kind: Pod, selector: {matchExpressions: [{$for: k in self.a, key: '${{ k }}', operator: Exists}]}}"),
		step("uses: ./steps.yaml, with: {anything: 1}"),
		step("uses: fail, with: {$let: {a: b}, message: {$if: true, $value: '${{ a }}'}}"),
		step("uses: fail, with: {$let: {a: b}, $value: {message: a}}"),
		spec(watch + `, steps: [{uses: get-object}], imports: [], functions: {"f(a, b)": [1]}`),
		step("steps: [{let: {a: 1}}], id: a, once: true, finally: [], timeout: 5m"),
	}
	// Each has a part of the validator's message.
	mistakes := map[string]string{
		strings.Replace(good, "v1alpha1", "v1", 1):                             "/apiVersion",
		strings.Replace(good, "{name: a}", "{name: a, namspace: b}", 1):        "namspace",
		good + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n": "/kind",
		spec("steps: []"):                                                          "triggers",
		spec(watch + ", brake: {object: 1}"):                                       "/brake",
		spec(watch + ", functions: [f]"):                                           "/functions",
		spec(watch + ", step: []"):                                                 "'step'",
		spec(watch + ", steps: {uses: fail}"):                                      "want null or array",
		spec(watch + ", params: {a: 1}"):                                           "/params/a",
		spec(watch + ", params: {a: {type: int, default: 1}}"):                     "/params/a/type",
		spec("triggers: [{watch: {kind: Pod}}]"):                                   "apiVersion",
		spec("triggers: [{watch: {apiVersion: v1, kind: Pod}, if: true}]"):         "cron",
		spec("triggers: [{watch: {apiVersion: v1, kind: Pod, resync: 10}}]"):       "/resync",
		spec("triggers: [{watch: {apiVersion: v1, kind: Pod, selector: {a: b}}}]"): "/selector",
		spec("triggers: [{webhook: {key: a}}]"):                                    "secret",
		spec("triggers: [{cron: {timeZone: UTC}}]"):                                "schedule",
		spec("triggers: [{cron: {every: 1h, missed: all}}]"):                       "/missed",
		step("id: a"):                                                                "uses",
		step("uses: aply-object"):                                                    "/uses",
		step("uses: steps.yaml"):                                                     "/uses",
		step("uses: get-object, let: {a: 1}"):                                        "not",
		step("let: {a: 1}, with: {}"):                                                "uses",
		step("uses: apply-object, with: {object: {}}, after: db"):                    "/after",
		step("uses: get-object, when: true"):                                         "when",
		step("uses: get-object, if: self.spec.a"):                                    "/if",
		step("uses: get-object, for: " + computed):                                   "/for",
		step("uses: get-object, onError: ignore"):                                    "/onError",
		step("uses: get-object, timeout: 5 minutes"):                                 "/timeout",
		step("uses: apply-object"):                                                   "with",
		step("uses: apply-object, with: {keep: true}"):                               "object",
		step("uses: apply-object, with: {object: {}, kepe: true}"):                   "kepe",
		step(`uses: apply-object, with: {object: {}, keep: "true"}`):                 "/keep",
		step("uses: apply-object, with: {object: {}, update: sometimes}"):            "/update",
		step("uses: apply-object, with: {objects: {kind: Pod}}"):                     "/objects",
		step("uses: apply-object, with: {object: {}, $iff: true}"):                   "$iff",
		step("steps: [{uses: emit-event, with: {message: a}}]"):                      "reason",
		step("uses: http-request, with: {url: " + computed + ", auth: {baisc: {}}}"): "baisc",
	}

	check, folder := schemaCheck(t), t.TempDir()
	compiles := func(text string) error {
		path := filepath.Join(folder, "workflow.yaml")
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), os.WriteFile(filepath.Join(folder, "steps.yaml"), []byte("[]"), 0o600)); err != nil {
			t.Fatal(err)
		}
		return compileFile(path)
	}
	for _, text := range allowed {
		if err := errors.Join(check(text), compiles(text)); err != nil {
			t.Errorf("%s\nis refused: %v", text, err)
		}
	}
	for text, part := range mistakes {
		if message := fmt.Sprint(check(text)); !strings.Contains(message, part) || compiles(text) == nil {
			t.Errorf("%s\nshould be refused for %s. The schema says %s, and the compiler %v", text, part, message, compiles(text))
		}
	}
	if check("- uses: get-object\n") != nil || check("- uses: get-objekt\n") == nil {
		t.Error("a file of steps is not checked as one")
	}
	const declared = "inputs: {a: {default: 1}}\nsteps: [{uses: get-object}]\noutputs: {b: 1}\n"
	if check(declared) != nil || check("functions: {f(): 1}") != nil || check(strings.Replace(declared, "default", "defualt", 1)) == nil {
		t.Error("a file that is a map is not checked as one")
	}
}
