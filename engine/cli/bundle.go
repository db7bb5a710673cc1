package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/tools/bundle"
	"flowd.dev/flowd/engine/internal/tools/rights"
)

func newBundleCommand(options Options) *cobra.Command {
	flags := newBundleFlags(options)
	cmd := &cobra.Command{
		Use:   "bundle WORKFLOW",
		Short: "Print all that a workflow needs to run in a cluster",
		Long: `Print a workflow's own CRDs, a ServiceAccount with the least rights that it needs, and the
Workflow resource, with its files inlined and the given params as defaults.
It uses no cluster, and says on stderr what it had to guess or cannot know before run time.

A WORKFLOW is a file, a folder or builtin:NAME.`,
		Example: `  flowd bundle backup/ -n shop --param keep=7 | kubectl apply -f -`,
		Args:    needOneToBundle,
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.print(cmd, args[0], bundle.Objects) },
	}
	flags.addTo(cmd, "`NAME` of the ServiceAccount (default: the workflow's own, else workflow- and its name)")
	return cmd
}

func needOneToBundle(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return errors.New("name one file, folder or builtin:NAME")
	}
	return needWorkflow(cmd, args)
}

// bundleFlags are those that rbac and bundle share.
type bundleFlags struct {
	options bundle.Options
	params  paramFlags
	crds    []string
	json    bool
}

func newBundleFlags(options Options) *bundleFlags {
	return &bundleFlags{options: bundle.Options{Compile: compile.Options{Steps: options.Steps}, Builtin: options.Workflows}}
}

func (f *bundleFlags) addTo(cmd *cobra.Command, accountUsage string) {
	name := func(into *string, check func(string) []string) func(string) error {
		return func(text string) error {
			if *into = text; len(check(text)) > 0 {
				return errors.New(`use lowercase letters, digits and "-"`)
			}
			return nil
		}
	}
	flags := cmd.Flags()
	f.params.addTo(cmd)
	flags.FuncP("namespace", "n", "`NAMESPACE` of a workflow that names none (default \"default\")", name(&f.options.Compile.Namespace, validation.IsDNS1123Label))
	flags.Func("service-account", accountUsage, name(&f.options.ServiceAccount, validation.IsDNS1123Subdomain))
	flags.StringArrayVar(&f.crds, "crds", nil, "file or folder at `PATH` with the CRDs of kinds that it uses; may be repeated")
	flags.Func("kind", "a `KIND.GROUP` that a computed kind may turn out to be; may be repeated", func(text string) error {
		kind, err := rights.ParseKind(text)
		f.options.Rights.Kinds = append(f.options.Rights.Kinds, kind)
		return err
	})
	flags.FuncP("output", "o", "`FORMAT`: yaml, or json for one List (default \"yaml\")", func(text string) error {
		if f.json = text == "json"; !f.json && text != "yaml" {
			return errors.New("give yaml or json")
		}
		return nil
	})
}

func (f *bundleFlags) print(cmd *cobra.Command, arg string, build func(string, bundle.Options) (bundle.Result, error)) (err error) {
	f.options.Compile.Params = f.params
	if f.options.Rights.CRDs, err = objectfile.ReadCRDs(f.crds); err != nil {
		return fmt.Errorf("--crds: %w", err)
	}
	result, err := build(arg, f.options)
	if err != nil {
		return err
	}
	printLines(cmd.ErrOrStderr(), result.Notes)
	if f.json {
		return result.WriteJSON(cmd.OutOrStdout())
	}
	return result.WriteYAML(cmd.OutOrStdout())
}

func newRBACCommand(options Options) *cobra.Command {
	flags := newBundleFlags(options)
	flags.options.Rights.InstallsCRDs = true
	cmd := &cobra.Command{
		Use:   "rbac WORKFLOW",
		Short: "Print the least roles that a workflow needs",
		Long: `Print the least Roles and ClusterRole that a workflow's identity needs with these params.
It uses no cluster, and says on stderr what it had to guess or cannot know before run time.

A WORKFLOW is a file, a folder or builtin:NAME.`,
		Example: `  flowd rbac team-quota.yaml
  flowd rbac backup/ -n shop --crds crds/ --service-account backup | kubectl apply -f -
  flowd rbac team-quota.yaml -n flowd --standalone --service-account flowd`,
		Args: needOneToBundle,
		RunE: func(cmd *cobra.Command, args []string) error { return flags.print(cmd, args[0], bundle.Roles) },
	}
	cmd.Flags().BoolVar(&flags.options.Rights.Standalone, "standalone", false, "add what flowd itself needs to run the file, with its state in the workflow's namespace")
	flags.addTo(cmd, "also print bindings to the ServiceAccount with this `NAME` in the workflow's namespace")
	return cmd
}
