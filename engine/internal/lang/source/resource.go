package source

import (
	"bytes"
	"fmt"
	"regexp"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/schema"
)

// Resource reads a Workflow resource. Its author is not trusted, so its only files are those in spec.files.
// It reports false if there is nothing to compile.
func Resource(object map[string]any, problems *schema.Problems) (Workflow, bool) {
	var text bytes.Buffer
	// Plain values always encode.
	_ = value.WriteJSON(&text, map[string]any{
		"apiVersion": object["apiVersion"], "kind": object["kind"], "spec": object["spec"],
		"metadata": map[string]any{
			"namespace": value.String(object, "metadata", "namespace"),
			"name":      value.String(object, "metadata", "name"),
		},
	}, " ")
	document := schema.ParseResource(asYAML(text.String()), problems)
	if document == nil {
		return Workflow{}, false
	}
	file := File{path: "workflow", inlined: map[string]*schema.Node{}}
	if files, given := document.Spec.Field("files"); given {
		file.inlined = inlinedFiles(files.Value, problems)
	}
	return Workflow{Workflow: document, File: file}, true
}

// bareOnlyInJSON are characters that YAML refuses, or takes for a line break.
var bareOnlyInJSON = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// asYAML makes JSON read the same as YAML.
func asYAML(jsonText string) []byte {
	return []byte(bareOnlyInJSON.ReplaceAllStringFunc(jsonText, func(bare string) string { return fmt.Sprintf(`\u%04x`, []rune(bare)[0]) }))
}
