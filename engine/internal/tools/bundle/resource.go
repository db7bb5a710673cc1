package bundle

import (
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/validation"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/schema"
)

// resource makes the Workflow resource, with its files and the params from the command line written into it.
func (w workflow) resource(account string, options compile.Options) (map[string]any, error) {
	written := w.source.Metadata
	metadata := map[string]any{"namespace": w.program.Namespace, "name": w.program.Name}
	for _, field := range []string{"labels", "annotations"} {
		if entries := written.Node.Get(field); entries != nil {
			metadata[field] = entries.Plain()
		}
	}
	spec, _ := w.source.Spec.Node.Plain().(map[string]any)
	spec["serviceAccountName"] = account

	files, err := compile.Files(w.source, options)
	if delete(spec, "files"); len(files) > 0 {
		spec["files"] = files
	}
	params, _ := spec["params"].(map[string]any)
	for name, declared := range params {
		isFor := func(p compile.Param) bool {
			return p.Name == name && (p.Workflow == "" || p.Workflow == w.program.Name)
		}
		if slices.ContainsFunc(options.Params, isFor) {
			fields, _ := declared.(map[string]any)
			if fields == nil {
				fields = map[string]any{}
			}
			fields["default"], params[name] = asDefault(w.program.Params[name]), fields
		}
	}
	return map[string]any{"apiVersion": schema.APIVersion, "kind": "Workflow", "metadata": metadata, "spec": spec}, err
}

// noteSize warns if a plain kubectl apply, which copies the object into one of its annotations, will be refused for its
// size.
func (w workflow) noteSize(resource map[string]any) []*schema.Diagnostic {
	var notes schema.Problems
	if text, _ := value.ToJSON(resource); len(text) > validation.TotalAnnotationSizeLimitB {
		notes.Add(w.source.Metadata.Node.Get("name").Span(),
			"with its files the Workflow has %d KiB, which is too much for a plain kubectl apply", len(text)>>10).Hint = "add --server-side"
	}
	return notes.Sorted()
}

// misread matches, in JSON, what would change if it were written as a param's default: an expression, a directive, a
// null, or a number that kubectl rounds.
var misread = regexp.MustCompile(`\$\{\{|"\$|null|\d{16}`)

// asDefault writes a value as a param's default that gives exactly that value.
func asDefault(v any) any {
	text, _ := value.ToJSON(v) // Params are plain values.
	if misread.MatchString(text) {
		return "${{ fromJSON(" + strconv.Quote(text) + ") }}"
	}
	return v
}
