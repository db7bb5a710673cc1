package controller

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/mark"
	"flowd.dev/flowd/engine/internal/program"
	"flowd.dev/flowd/engine/internal/state"
)

const answerInterval = 50 * time.Millisecond

// Trigger asks the flowd that runs a workflow for ticks now, and returns how many timers and failed onces took that.
// If ctx ends first the request is withdrawn, so that it does not fire at some later start.
func Trigger(ctx context.Context, client *kube.Client, stateNamespace string, p *program.Program, request state.Request) (int, error) {
	id := mark.Workflow{Namespace: p.Namespace, Name: p.Name}
	ledger := state.NewLedger(client, stateNamespace, id)
	if err := ledger.Load(ctx); err != nil {
		return 0, err
	}
	if !ledger.Stored() {
		return 0, fmt.Errorf("workflow %s has no state in namespace %s, so it has not run there", id, stateNamespace)
	}
	name := strings.ToLower(rand.Text())
	if err := ledger.Post(ctx, name, &request); err != nil {
		return 0, err
	}
	err := wait.PollUntilContextCancel(ctx, answerInterval, false, func(ctx context.Context) (bool, error) {
		secret, err := client.Get(ctx, kube.Secrets, ledger.Key())
		request = state.RequestsOn(secret)[name]
		return request.Fired != nil, err
	})
	withdrawal := ledger.Post(context.WithoutCancel(ctx), name, nil)
	switch {
	case request.Fired == nil && ctx.Err() != nil:
		return 0, errors.Join(fmt.Errorf("no flowd answered for workflow %s; is it running?", id), withdrawal)
	case err != nil:
		return 0, errors.Join(err, withdrawal)
	case *request.Fired == 0:
		return 0, errors.Join(fmt.Errorf("workflow %s has no running timer or failed once that matches; it or the subject may be paused, or a timer's if false", id), withdrawal)
	}
	return *request.Fired, withdrawal
}
