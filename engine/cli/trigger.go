package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/tools/operate"
)

func newTriggerCommand(options Options) *cobra.Command {
	var cluster clusterFlags
	var params paramFlags
	var request statesecret.Request
	var patience time.Duration
	cmd := &cobra.Command{
		Use:   "trigger WORKFLOW [SUBJECT]",
		Short: "Fire a tick now",
		Long: `Have a running workflow's timers tick now, and each once that has failed begin anew.
The schedule does not move. A timer whose tick is still running ticks again after it.

A WORKFLOW is a file, a folder, builtin:NAME, or the workflow's NAME or NAMESPACE/NAME.
A SUBJECT is NAME or NAMESPACE/NAME; without one, every subject is meant.
The command returns when flowd has taken the request, not when the ticks have ended.`,
		Example: `  flowd trigger nightly-backup.yaml
  flowd trigger nightly-backup shop/orders --id snapshot`,
		Args: cobra.MatchAll(needWorkflow, cobra.MaximumNArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 {
				request.Subject = args[1]
			}
			conn, workflow, err := reachWorkflow(cmd.Context(), options, &cluster, params, "", args[0])
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), patience)
			defer cancel()
			fired, err := operate.Trigger(ctx, conn.client, conn.stateNamespace, workflow, request)
			if fired > 0 {
				fmt.Fprintf(cmd.OutOrStdout(), "triggered %d\n", fired)
			}
			return err
		},
	}
	cluster.addTo(cmd)
	params.addTo(cmd)
	cmd.Flags().StringVar(&request.ID, "id", "", "only the cron or the once with this `ID`")
	cmd.Flags().DurationVar(&patience, "timeout", 30*time.Second, "how long to wait for flowd to take the request")
	return cmd
}
