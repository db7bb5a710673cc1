// Package bundle turns a workflow's files into the objects that run it in a cluster.
package bundle

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/tools/rights"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/schema"
)

// Options say where and how a workflow is to run.
type Options struct {
	// Compile.Namespace, if set, must agree with a workflow's own.
	Compile compile.Options
	Rights  rights.Options
	// ServiceAccount, if set, replaces the one that a workflow names.
	ServiceAccount string
	Builtin        fs.FS
}

// Objects returns all that the workflows in a file, a folder or builtin:NAME need: their CRDs, and for each
// a ServiceAccount, its roles and bindings, and the Workflow.
func Objects(arg string, options Options) (Result, error) {
	return each(arg, options, func(w workflow, result *Result) error {
		account := rights.Account{Namespace: w.program.Namespace, Name: cmp.Or(options.ServiceAccount, w.account())}
		resource, err := w.resource(account.Name, options.Compile)
		if err != nil {
			return err
		}
		// The Workflow makes the CRD of its api, so that an edit of it is held against what is stored.
		result.add(w.source.CRDs...)
		metadata := map[string]any{"namespace": account.Namespace, "name": account.Name}
		result.add(map[string]any{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
		result.add(append(w.rights.Objects(&account), resource)...)
		result.Notes = append(result.Notes, w.noteSize(resource)...)
		return nil
	})
}

// Roles returns only the workflows' roles, and bindings if a ServiceAccount is given.
func Roles(arg string, options Options) (Result, error) {
	return each(arg, options, func(w workflow, result *Result) error {
		var account *rights.Account
		if options.ServiceAccount != "" {
			account = &rights.Account{Namespace: w.program.Namespace, Name: options.ServiceAccount}
		}
		result.add(w.rights.Objects(account)...)
		return nil
	})
}

// CRDs returns those that some workflows bring, or make of their api.
func CRDs(programs []*program.Program) (result Result, err error) {
	for _, p := range programs {
		result.add(p.CRDs...)
	}
	if len(result.Objects) == 0 {
		err = errors.New("the workflow has no api, and its file has no CustomResourceDefinition")
	}
	return result, err
}

type workflow struct {
	source  source.Workflow
	program *program.Program
	rights  *rights.Rights
}

func each(arg string, options Options, add func(workflow, *Result) error) (result Result, err error) {
	from, err := source.Open(arg, options.Builtin)
	if err != nil {
		return result, err
	}
	snapshot, err := from.Load()
	if err != nil {
		return result, err
	}
	programs, err := compile.Snapshot(snapshot, options.Compile)
	if err != nil {
		return result, err
	}
	if err := compile.CheckParams(programs, options.Compile.Params); err != nil {
		return result, err
	}
	// One workflow may use the kind of another's api.
	for _, p := range programs {
		if p.API != nil {
			options.Rights.CRDs = append(slices.Clone(options.Rights.CRDs), p.API.CRD)
		}
	}
	for i, p := range programs {
		w := workflow{source: snapshot.Workflows[i], program: p}
		if given := options.Compile.Namespace; given != "" && given != p.Namespace {
			var problems schema.Problems
			problems.Add(w.source.Metadata.Node.Get("namespace").Span(),
				"the workflow's namespace is %s, and not %s", p.Namespace, given).Hint = "leave out this line, or -n"
			return result, problems.Err()
		}
		options.Rights.Account = cmp.Or(options.ServiceAccount, w.account())
		if w.rights, err = rights.Of(p, w.source.Workflow, options.Rights); err != nil {
			return result, err
		}
		result.Notes = append(result.Notes, w.rights.Notes...)
		if err := add(w, &result); err != nil {
			return result, err
		}
	}
	return result, nil
}

// account is the ServiceAccount's name. The default has a prefix, so that a workflow called "default" or "flowd" gives
// no rights to the account of that name.
func (w workflow) account() string {
	return cmp.Or(w.program.ServiceAccount, value.Shorten("workflow-"+w.program.Name, validation.DNS1123SubdomainMaxLength))
}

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
	params := value.Map(spec, "params")
	for name, declared := range params {
		isFor := func(p compile.Param) bool {
			return p.Name == name && (p.Workflow == "" || p.Workflow == w.program.Name)
		}
		if slices.ContainsFunc(options.Params, isFor) {
			fields := map[string]any{}
			maps.Copy(fields, value.Map(declared))
			fields["default"], params[name] = asDefault(w.program.Params[name]), fields
		}
	}
	return map[string]any{"apiVersion": schema.APIVersion, "kind": "Workflow", "metadata": metadata, "spec": spec}, err
}

// noteSize warns if a plain kubectl apply, which copies the object into one of its annotations, will be refused for its
// size.
func (w workflow) noteSize(resource map[string]any) []*schema.Diagnostic {
	var notes schema.Problems
	if text, _ := value.ToJSON(resource); len(text) > apivalidation.TotalAnnotationSizeLimitB {
		notes.Add(w.source.Metadata.Node.Get("name").Span(),
			"with its files the Workflow has %d KiB, which is too much for a plain kubectl apply", len(text)>>10).Hint = "add --server-side"
	}
	return notes.Sorted()
}

// misread matches, in JSON, what would change if it were written as a param's default: an expression, a directive, a
// null, or a number that kubectl rounds.
var misread = lazyregexp.New(`\$\{\{|"\$|null|\d{16}`)

// asDefault writes a value as a param's default that gives exactly that value.
func asDefault(v any) any {
	text, _ := value.ToJSON(v) // Params are plain values.
	if misread.MatchString(text) {
		return "${{ fromJSON(" + strconv.Quote(text) + ") }}"
	}
	return v
}

// A Result is objects in the order in which to apply them, and what could not be known in making them.
type Result struct {
	Objects []map[string]any
	Notes   []*schema.Diagnostic
}

// add skips an object that is already there, since several workflows may share one.
func (r *Result) add(objects ...map[string]any) {
	for _, object := range objects {
		if !slices.ContainsFunc(r.Objects, func(other map[string]any) bool { return reflect.DeepEqual(object, other) }) {
			r.Objects = append(r.Objects, object)
		}
	}
}

// WriteYAML writes a document for each object.
func (r Result) WriteYAML(out io.Writer) (err error) {
	documents := make([]string, len(r.Objects))
	for i, object := range r.Objects {
		if documents[i], err = value.ToYAML(object); err != nil {
			return err
		}
	}
	_, err = io.WriteString(out, strings.Join(documents, "---\n"))
	return err
}

// WriteJSON writes one List.
func (r Result) WriteJSON(out io.Writer) error {
	items := append([]map[string]any{}, r.Objects...)
	return value.WriteJSON(out, map[string]any{"apiVersion": "v1", "kind": "List", "items": items}, "    ")
}
