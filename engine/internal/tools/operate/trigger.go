package operate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

const answerInterval = 50 * time.Millisecond

// Trigger asks the flowd that runs a workflow for ticks now, and returns how many timers and failed onces took that.
// If ctx ends first the request is withdrawn, so that it does not fire at some later start.
func Trigger(ctx context.Context, client *kube.Client, stateNamespace string, p *program.Program, request statesecret.Request) (int, error) {
	id := mark.WorkflowOf(p)
	statusObject, err := statesecret.FindStatusObject(ctx, client, stateNamespace, id)
	if err != nil {
		return 0, err
	}
	name := strings.ToLower(rand.Text())
	post := func(ctx context.Context, request *statesecret.Request) error {
		if _, err := client.Patch(ctx, statesecret.RequestPatch(statusObject.Key, "", name, request)); err != nil {
			return fmt.Errorf("annotate %s: %w", statusObject.Key, err)
		}
		return nil
	}
	if err := post(ctx, &request); err != nil {
		return 0, err
	}
	fired, answered := 0, false
	err = wait.PollUntilContextCancel(ctx, answerInterval, false, func(ctx context.Context) (bool, error) {
		live, err := client.Get(ctx, statesecret.StatusObjectResource(statusObject.Key), statusObject.Key)
		fired, answered = statesecret.RequestsOn(live)[name].Answer()
		return answered, err
	})
	withdrawal := post(context.WithoutCancel(ctx), nil)
	switch {
	case !answered && ctx.Err() != nil:
		return 0, errors.Join(fmt.Errorf("no flowd answered for workflow %s; is it running?", id), withdrawal)
	case err != nil:
		return 0, errors.Join(err, withdrawal)
	case fired == 0:
		return 0, errors.Join(fmt.Errorf("workflow %s has no running timer or failed once that matches; it or the subject may be paused, or a timer's if false", id), withdrawal)
	}
	return fired, withdrawal
}
