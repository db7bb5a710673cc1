// Package bundle turns a workflow's files into the objects that run it in a cluster.
package bundle

import (
	"cmp"
	"io/fs"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/tools/rights"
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
	var result Result
	err := each(arg, options, func(w workflow) error {
		account := rights.Account{Namespace: w.program.Namespace, Name: cmp.Or(options.ServiceAccount, w.account())}
		resource, err := w.resource(account.Name, options.Compile)
		if err != nil {
			return err
		}
		result.add(w.program.CRDs...)
		metadata := map[string]any{"namespace": account.Namespace, "name": account.Name}
		result.add(map[string]any{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
		result.add(append(w.rights.Objects(&account), resource)...)
		result.Notes = append(append(result.Notes, w.rights.Notes...), w.noteSize(resource)...)
		return nil
	})
	return result, err
}

// Roles returns only the workflows' roles, and bindings if a ServiceAccount is given.
func Roles(arg string, options Options) (Result, error) {
	var result Result
	err := each(arg, options, func(w workflow) error {
		var account *rights.Account
		if options.ServiceAccount != "" {
			account = &rights.Account{Namespace: w.program.Namespace, Name: options.ServiceAccount}
		}
		result.add(w.rights.Objects(account)...)
		result.Notes = append(result.Notes, w.rights.Notes...)
		return nil
	})
	return result, err
}

type workflow struct {
	source  source.Workflow
	program *program.Program
	rights  *rights.Rights
}

func each(arg string, options Options, visit func(workflow) error) error {
	from, err := source.Open(arg, options.Builtin)
	if err != nil {
		return err
	}
	snapshot, err := from.Load()
	if err != nil {
		return err
	}
	programs, err := compile.Snapshot(snapshot, options.Compile)
	if err != nil {
		return err
	}
	if err := compile.CheckParams(programs, options.Compile.Params); err != nil {
		return err
	}
	for i, p := range programs {
		w := workflow{source: snapshot.Workflows[i], program: p}
		if given := options.Compile.Namespace; given != "" && given != p.Namespace {
			var problems schema.Problems
			problems.Add(w.source.Metadata.Node.Get("namespace").Span(),
				"the workflow's namespace is %s, and not %s", p.Namespace, given).Hint = "leave out this line, or -n"
			return problems.Err()
		}
		if w.rights, err = rights.Of(p, w.source.Workflow, options.Rights); err != nil {
			return err
		}
		if err := visit(w); err != nil {
			return err
		}
	}
	return nil
}

// account is the ServiceAccount's name. The default has a prefix, so that a workflow called "default" or "flowd" gives
// no rights to the account of that name.
func (w workflow) account() string {
	return cmp.Or(w.program.ServiceAccount, value.Shorten("workflow-"+w.program.Name, validation.DNS1123SubdomainMaxLength))
}
