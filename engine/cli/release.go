package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/tools/operate"
)

func newReleaseCommand(options Options) *cobra.Command {
	var cluster clusterFlags
	var params paramFlags
	cmd := &cobra.Command{
		Use:   "release WORKFLOW...",
		Short: "Free subjects from a retired workflow's finalizers",
		Long: `Remove a retired workflow's finalizers from its subjects, and let go of its objects.
Nothing is deleted and no teardown runs. Stop the workflow first, or it will take them back.

A WORKFLOW is a file, a folder or builtin:NAME. If the file is gone, give the workflow's
NAME or NAMESPACE/NAME.`,
		Example: `  flowd release team-quota.yaml
  flowd release team-quota --state-namespace flowd`,
		Args: needWorkflow,
		RunE: func(cmd *cobra.Command, args []string) error {
			conn, connectErr := cluster.connect()
			programs, err := loader.ByFileOrName(args, options.Workflows, compile.Options{Steps: options.Steps, Namespace: conn.stateNamespace, Params: params})
			if err = cmp.Or(err, connectErr); err == nil {
				err = conn.client.Ping(cmd.Context())
			}
			for i := 0; i < len(programs) && err == nil; i++ {
				err = operate.Release(cmd.Context(), conn.client, conn.stateNamespace, programs[i], cmd.OutOrStdout(), cmd.ErrOrStderr())
			}
			return err
		},
	}
	cluster.addTo(cmd)
	params.addTo(cmd)
	return cmd
}
