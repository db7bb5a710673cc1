package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
	"flowd.dev/flowd/engine/internal/tools/inspect"
	"flowd.dev/flowd/engine/internal/tools/operate"
)

type approveCommand struct {
	options  Options
	cluster  clusterFlags
	params   paramFlags
	yes      bool
	patience time.Duration
}

func newApproveCommand(options Options) *cobra.Command {
	a := &approveCommand{options: options}
	cmd := &cobra.Command{
		Use:   "approve WORKFLOW",
		Short: "Let the deletes that are held go ahead",
		Long: `Show the deletes that flowd holds for a workflow, with their cause, and ask whether they may go ahead.
The approval covers the objects that were held when the list was made, by UID, and no others.
It also starts afresh each subject that waits for its once memory, or its data, to be restored.

A WORKFLOW is a NAME or NAMESPACE/NAME, a file, a folder or builtin:NAME.`,
		Example: `  flowd approve team-quota
  flowd approve shop/copies --yes`,
		Args: cobra.MatchAll(needWorkflow, cobra.MaximumNArgs(1)),
		RunE: a.run,
	}
	a.cluster.addTo(cmd)
	a.params.addTo(cmd)
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	cmd.Flags().DurationVar(&a.patience, "timeout", 30*time.Second, "how long to wait for flowd to take the approval")
	return cmd
}

func (a *approveCommand) run(cmd *cobra.Command, args []string) error {
	conn, workflow, err := reachWorkflow(cmd.Context(), a.options, &a.cluster, a.params, a.cluster.namespace, args[0])
	if err != nil {
		return err
	}
	statusObject, err := statesecret.FindStatusObject(cmd.Context(), conn.client, conn.stateNamespace, mark.WorkflowOf(workflow))
	if err != nil {
		return err
	}
	holds := workflowstatus.On(statusObject).Held
	if len(holds) == 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "workflow %s holds nothing\n", mark.WorkflowOf(workflow))
		return nil
	}
	inspect.PrintHeld(cmd.OutOrStdout(), holds, time.Now())
	if !a.yes {
		if err := confirm(cmd); err != nil {
			return err
		}
	}
	return a.approve(cmd, conn.client, statusObject.Key, holds)
}

func confirm(cmd *cobra.Command) error {
	fmt.Fprint(cmd.ErrOrStderr(), "Let all of these go ahead? This cannot be undone. [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // The end of the input is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("nothing was approved; --yes approves without asking")
}

func (a *approveCommand) approve(cmd *cobra.Command, client *kube.Client, statusObject kube.Key, holds []workflowstatus.Held) error {
	if err := operate.Approve(cmd.Context(), client, statusObject, holds); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), a.patience)
	defer cancel()
	left, err := operate.AwaitApproval(ctx, client, statusObject, holds)
	if ctx.Err() != nil {
		return errors.New("no flowd has taken the approval yet; is it running? The approval stands, and counts once one does")
	} else if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "approved %d\n", workflowstatus.Total(holds))
	if len(left) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "what is held has changed since the list was made, and %d are held now\n", workflowstatus.Total(left))
	}
	return nil
}
