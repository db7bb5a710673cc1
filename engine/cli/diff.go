package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"flowd.dev/flowd/engine/internal/runtime/fieldcheck"
	"flowd.dev/flowd/engine/internal/tools/preview"
)

func newDiffCommand(options Options) *cobra.Command {
	var cluster clusterFlags
	var flags previewFlags
	cmd := &cobra.Command{
		Use:   "diff WORKFLOW...",
		Short: "Show what a workflow would change in the cluster",
		Long: `Show what flowd run would create, change and delete in the cluster, as a unified diff with Secrets masked.
It writes nothing: the API server gets only reads and dry runs, and outside services only reads.

It exits with 1 if anything would change, or if a run would fail in a new way.`,
		Example: `  flowd diff team-quota.yaml --param pods=100
  flowd diff builtin:NAME --state-namespace flowd`,
		Args: needWorkflow,
		RunE: func(cmd *cobra.Command, args []string) error {
			conn, connectErr := cluster.connect()
			previewed, err := flags.load(cmd, options, args, conn.stateNamespace)
			if err = cmp.Or(err, connectErr); err == nil {
				err = conn.client.Ping(cmd.Context())
			}
			if err == nil {
				err = fieldcheck.New(conn.client).Admit(cmd.Context(), previewed.Programs)
			}
			if err != nil {
				return err
			}
			previewed.Now = time.Now().UTC()
			result, err := preview.Live(cmd.Context(), previewed, conn.client)
			if err != nil {
				return err
			}
			file, isFile := cmd.OutOrStdout().(*os.File)
			err = result.WriteDiff(cmd.OutOrStdout(), isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "")
			printLines(cmd.ErrOrStderr(), result.Notes())
			summary := result.Summary()
			switch err = cmp.Or(err, result.Err()); {
			case err != nil && summary != "":
				return fmt.Errorf("%s; %w", summary, err)
			case summary != "":
				return errors.New(summary)
			case err == nil:
				fmt.Fprintln(cmd.ErrOrStderr(), "nothing would change")
			}
			return err
		},
	}
	cluster.addTo(cmd)
	flags.addTo(cmd)
	return cmd
}
