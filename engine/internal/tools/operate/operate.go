// Package operate does the commands that change a workflow from outside: approve, trigger and release. It acts as the
// user, and reaches a running flowd only through the workflow's status object.
package operate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/trigger"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// Approve gives the approval of some holds on a workflow's status object, as anyone could with kubectl.
func Approve(ctx context.Context, client *kube.Client, statusObject kube.Key, holds []workflowstatus.Held) error {
	annotations := map[string]any{brake.ApprovalAnnotation: strings.Join(workflowstatus.Approvals(holds), ",")}
	return annotate(ctx, client, kube.Patch{
		Resource: statesecret.StatusObjectResource(statusObject), Key: statusObject, Manager: kube.ManagerPrefix + "approve",
		Body: map[string]any{"metadata": map[string]any{"annotations": annotations}},
	})
}

func annotate(ctx context.Context, client *kube.Client, patch kube.Patch) error {
	if _, err := client.Patch(ctx, patch); err != nil {
		return fmt.Errorf("annotate %s: %w", patch.Key, err)
	}
	return nil
}

const answerInterval = 50 * time.Millisecond

// AwaitApproval returns once the status has none of these holds as they were, and gives those that it has instead.
func AwaitApproval(ctx context.Context, client *kube.Client, statusObject kube.Key, holds []workflowstatus.Held) (left []workflowstatus.Held, err error) {
	codes := workflowstatus.Approvals(holds)
	err = wait.PollUntilContextCancel(ctx, answerInterval, false, func(ctx context.Context) (bool, error) {
		live, err := client.Get(ctx, statesecret.StatusObjectResource(statusObject), statusObject)
		if left = nil; live != nil {
			left = workflowstatus.On(live).Held
		}
		return err == nil && !slices.ContainsFunc(left, func(h workflowstatus.Held) bool { return slices.Contains(codes, h.Approval) }), err
	})
	return left, err
}

// ErrAgainNeedsID keeps one slip from repeating all that a workflow has done once.
var ErrAgainNeedsID = errors.New("--again needs the --id of a once")

// Trigger asks the flowd that runs a workflow for ticks now, and returns how many timers and onces took that.
// If ctx ends first the request is withdrawn, so that it does not fire at some later start.
func Trigger(ctx context.Context, client *kube.Client, stateNamespace string, p *program.Program, request statesecret.Request) (int, error) {
	id := mark.WorkflowOf(p)
	statusObject, err := statesecret.FindStatusObject(ctx, client, stateNamespace, id)
	if err != nil {
		return 0, err
	}
	name := strings.ToLower(rand.Text())
	if err := annotate(ctx, client, statesecret.RequestPatch(statusObject.Key, "", name, &request)); err != nil {
		return 0, err
	}
	fired, answered := 0, false
	err = wait.PollUntilContextCancel(ctx, answerInterval, false, func(ctx context.Context) (bool, error) {
		live, err := client.Get(ctx, statesecret.StatusObjectResource(statusObject.Key), statusObject.Key)
		fired, answered = statesecret.RequestsOn(live)[name].Answer()
		return answered, err
	})
	withdrawal := annotate(context.WithoutCancel(ctx), client, statesecret.RequestPatch(statusObject.Key, "", name, nil))
	switch {
	case !answered && ctx.Err() != nil:
		return 0, errors.Join(fmt.Errorf("no flowd answered for workflow %s; is it running?", id), withdrawal)
	case err != nil:
		return 0, errors.Join(err, withdrawal)
	case fired == 0 && request.Again:
		const message = "workflow %s has no once that matches and has ended; it may be in progress, or the workflow or subject paused"
		return 0, errors.Join(fmt.Errorf(message, id), withdrawal)
	case fired == 0:
		return 0, errors.Join(fmt.Errorf("workflow %s has no running timer or failed once that matches; it or the subject may be paused, or a timer's if false. A once that has finished takes --again", id), withdrawal)
	}
	return fired, withdrawal
}

// Release frees the subjects and objects of a workflow that no longer runs, and prints a line for each to out.
// The program may be no more than a namespace and a name: the stored state says the rest.
func Release(ctx context.Context, client *kube.Client, stateNamespace string, p *program.Program, out, messages io.Writer) error {
	id := mark.WorkflowOf(p)
	state := statesecret.NewState(client, stateNamespace, id)
	if err := state.Load(ctx); err != nil {
		return err
	}
	if !state.Stored() && len(p.Watches) == 0 {
		return fmt.Errorf("no file is called %s, and no workflow %s has state in namespace %s", p.Name, id, stateNamespace)
	}
	progressStore := statesecret.NewProgressStore(state, nil)
	if state.Record().Progress {
		warnings, err := progressStore.Unfinished(ctx)
		if err != nil {
			return err
		}
		for _, warning := range warnings {
			fmt.Fprintln(messages, "warning:", warning)
		}
	}
	dropped, err := state.DropInbox(ctx)
	if err != nil {
		return err
	} else if dropped > 0 {
		fmt.Fprintln(messages, "warning: deliveries that were waiting are dropped:", dropped)
	}
	changed := 0
	retirement := ownership.Retirement{
		ID: id, Client: client, State: state, Finalizers: p.Finalizers, Borrowed: state.Record().Resource != "",
		Done: func(key kube.Key, what string) {
			changed++
			fmt.Fprintln(out, key, what)
		},
		Skipped: func(err error) { fmt.Fprintln(messages, "skipped:", err) },
	}
	for _, t := range trigger.Stored(p) {
		statesecret.Add(&retirement.Subjects, t.Kind)
	}
	err = retirement.Free(ctx)
	if err == nil {
		err = state.Retire(ctx)
	}
	if err == nil && !progressStore.Empty() {
		// It stays so that no once fires again if the workflow returns.
		fmt.Fprintf(messages, "stored progress is kept; to be rid of it: kubectl delete secrets %s\n", progressStore.Selection())
	}
	if err == nil && changed == 0 && !state.Record().Progress {
		fmt.Fprintf(messages, "workflow %s holds nothing\n", id)
	}
	return err
}
