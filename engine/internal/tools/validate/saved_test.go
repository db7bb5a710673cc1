package validate_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

// twoMistakes has one that only the CRD shows.
const twoMistakes = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: w
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: App}
  steps:
    - uses: emit-evnt
    - if: >-
        ${{ self.spec.paused &&
            self.spec.vlam > 1 }}
      uses: get-object
`

// savedForms rewrite a file of clean documents. Those that keep its lines must keep each finding's place.
var savedForms = []struct {
	name       string
	keepsLines bool
	save       func(t *testing.T, text string) string
}{
	{"CRLF", true, func(_ *testing.T, text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }},
	{"BOM", true, func(_ *testing.T, text string) string { return "\ufeff" + text }},
	{"UTF-16", true, func(t *testing.T, text string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		check(t, err)
		return encoded
	}},
	{"no final newline", true, func(_ *testing.T, text string) string { return strings.TrimSuffix(text, "\n") }},
	{"empty documents", false, func(_ *testing.T, text string) string { return "---\n# Nothing.\n---\n" + text + "---\n...\n---\n" }},
	{"anchors", false, func(t *testing.T, text string) string {
		anchored := strings.NewReplacer(
			"image: {type: string}", "image: &text {type: string}", "url: {type: string}", "url: *text",
			"vlan: {type: integer}", "<<: {vlan: {type: integer}}",
			"- watch: {apiVersion: example.com/v1, kind: App}", "- watch: &app {apiVersion: example.com/v1, kind: App}",
			"uses: get-object", "uses: list-objects\n      with: {<<: *app}",
		).Replace(text)
		if anchored == text {
			t.Fatal("nothing was anchored")
		}
		return anchored
	}},
	{"JSON", false, func(t *testing.T, text string) string {
		encoded, err := json.MarshalIndent(asList(t, text), "", "\t")
		check(t, err)
		return string(encoded)
	}},
	{"kubectl get -o yaml", false, func(t *testing.T, text string) string {
		encoded, err := yaml.Marshal(asList(t, text))
		check(t, err)
		return string(encoded)
	}},
}

// asList returns documents as kubectl gets them from a server.
func asList(t *testing.T, text string) map[string]any {
	var items []any
	for document := range strings.SplitSeq(text, "\n---\n") {
		var item map[string]any
		check(t, yaml.Unmarshal([]byte(document), &item))
		applied, err := json.Marshal(item)
		check(t, err)
		metadata := item["metadata"].(map[string]any)
		metadata["uid"], metadata["resourceVersion"], metadata["generation"] = "0b7e", "812", 2
		metadata["creationTimestamp"], metadata["finalizers"] = "2026-01-01T00:00:00Z", []any{"flowd.dev/release"}
		metadata["annotations"] = map[string]any{"kubectl.kubernetes.io/last-applied-configuration": string(applied) + "\n"}
		metadata["managedFields"] = []any{map[string]any{"manager": "kubectl", "fieldsV1": map[string]any{"f:spec": map[string]any{".": map[string]any{}}}}}
		item["status"] = map[string]any{"storedVersions": nil, "conditions": []any{map[string]any{"type": "Ready", "status": "True", "lastTransitionTime": nil}}}
		items = append(items, item)
	}
	return map[string]any{"apiVersion": "v1", "kind": "List", "metadata": map[string]any{"resourceVersion": ""}, "items": items}
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	crds := read(t, "testdata/crds.yaml")
	t.Chdir(t.TempDir())
	findings := func(workflow, crds string) (messages []string, text string) {
		write(t, "w.yaml", workflow)
		write(t, "crds.yaml", crds)
		report := run([]string{"crds.yaml"}, "w.yaml")
		for _, f := range report.Findings {
			messages = append(messages, f.Message+"; "+f.Hint)
		}
		return messages, printed(report)
	}
	want, clean := findings(twoMistakes, crds)
	if len(want) != 2 {
		t.Fatalf("want two findings, got:\n%s", clean)
	}
	mended := strings.NewReplacer("emit-evnt", "get-object", "vlam", "vlan").Replace(twoMistakes)
	for _, form := range savedForms {
		t.Run(form.name, func(t *testing.T) {
			got, text := findings(form.save(t, twoMistakes), form.save(t, crds))
			if !slices.Equal(got, want) || form.keepsLines && text != clean {
				t.Errorf("got:\n%swant:\n%s", text, clean)
			}
			if _, text := findings(form.save(t, mended), form.save(t, crds)); text != "" {
				t.Errorf("a correct workflow gives:\n%s", text)
			}
		})
	}
}
