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
	target
	yes      bool
	patience time.Duration
}

func newApproveCommand(options Options) *cobra.Command {
	a := &approveCommand{target: target{options: options}}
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
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	cmd.Flags().DurationVar(&a.patience, "timeout", 30*time.Second, "how long to wait for flowd to take the approval")
	return a.addTo(cmd)
}

func (a *approveCommand) run(cmd *cobra.Command, args []string) error {
	conn, workflow, err := a.reach(cmd.Context(), a.cluster.namespace, args[0])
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

func newTriggerCommand(options Options) *cobra.Command {
	t := &target{options: options}
	var request statesecret.Request
	var patience time.Duration
	cmd := &cobra.Command{
		Use:   "trigger WORKFLOW [SUBJECT]",
		Short: "Fire a tick now, or a once again",
		Long: `Have a running workflow's timers tick now, and each once that has failed begin anew.
The schedule does not move. A timer whose tick is still running ticks again after it.
With --again, the once of that --id fires again although it has finished, and no timer ticks.

A WORKFLOW is a file, a folder, builtin:NAME, or the workflow's NAME or NAMESPACE/NAME.
A SUBJECT is NAME or NAMESPACE/NAME; without one, every subject is meant.
The command returns when flowd has taken the request, not when the ticks have ended.`,
		Example: `  flowd trigger nightly-backup.yaml
  flowd trigger nightly-backup shop/orders --id snapshot
  flowd trigger db-password shop/orders --id password --again`,
		Args: cobra.MatchAll(needWorkflow, cobra.MaximumNArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if request.Again && request.ID == "" {
				return misuse{operate.ErrAgainNeedsID}
			}
			request.Subject = strings.Join(args[1:], "")
			conn, workflow, err := t.reach(cmd.Context(), "", args[0])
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
	cmd.Flags().StringVar(&request.ID, "id", "", "only the cron or the once with this `ID`")
	cmd.Flags().StringArrayVar(&request.Items, "item", nil, "only for the loop's item with this `KEY`; repeat it for a loop inside that")
	cmd.Flags().BoolVar(&request.Again, "again", false, "fire a once that has finished, too; needs --id")
	cmd.Flags().DurationVar(&patience, "timeout", 30*time.Second, "how long to wait for flowd to take the request")
	return t.addTo(cmd)
}

func newReleaseCommand(options Options) *cobra.Command {
	t := &target{options: options}
	return t.addTo(&cobra.Command{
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
			conn, programs, err := t.find("", args...)
			if err == nil {
				err = conn.client.Ping(cmd.Context())
			}
			for i := 0; i < len(programs) && err == nil; i++ {
				err = operate.Release(cmd.Context(), conn.client, conn.stateNamespace, programs[i], cmd.OutOrStdout(), cmd.ErrOrStderr())
			}
			return err
		},
	})
}
