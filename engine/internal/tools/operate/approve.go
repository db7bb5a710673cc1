// Package operate does the commands that change a workflow from outside: approve, trigger and release. It acts as the
// user, and reaches a running flowd only through the workflow's status object.
package operate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/wait"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// Approve gives the approval of some holds on a workflow's status object, as anyone could with kubectl.
func Approve(ctx context.Context, client *kube.Client, statusObject kube.Key, holds []workflowstatus.Held) error {
	annotations := map[string]any{brake.ApprovalAnnotation: strings.Join(workflowstatus.Approvals(holds), ",")}
	_, err := client.Patch(ctx, kube.Patch{
		Resource: statesecret.StatusObjectResource(statusObject), Key: statusObject, Manager: kube.ManagerPrefix + "approve",
		Body: map[string]any{"metadata": map[string]any{"annotations": annotations}},
	})
	if err != nil {
		return fmt.Errorf("annotate %s: %w", statusObject, err)
	}
	return nil
}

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
