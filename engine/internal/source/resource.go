package source

import (
	"bytes"
	"encoding/json"

	"flowd.dev/flowd/engine/internal/value"
	"flowd.dev/flowd/schema"
)

// Resource reads a Workflow resource. Its author is not trusted, so its only files are those in spec.files.
// It reports false if there is nothing to compile.
func Resource(object map[string]any, problems *schema.Problems) (Workflow, bool) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	// Plain values always encode.
	_ = encoder.Encode(map[string]any{
		"apiVersion": object["apiVersion"], "kind": object["kind"], "spec": object["spec"],
		"metadata": map[string]any{"namespace": value.String(object, "metadata", "namespace"), "name": value.String(object, "metadata", "name")},
	})
	document := schema.ParseResource(text.Bytes(), problems)
	if document == nil {
		return Workflow{}, false
	}
	file := File{path: "workflow", inlined: map[string]*schema.Node{}}
	if files, given := document.Spec.Field("files"); given {
		file.inlined = inlinedFiles(files.Value, problems)
	}
	return Workflow{Workflow: document, File: file}, true
}
