package cli

import (
	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/tools/bundle"
)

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
