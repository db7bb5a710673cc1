package operate

import (
	"context"
	"fmt"
	"io"

	"flowd.dev/flowd/engine/internal/runtime/trigger"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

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
	changed := 0
	retirement := ownership.Retirement{
		ID: id, Client: client, State: state, Finalizers: p.Finalizers,
		Done: func(key kube.Key, what string) {
			changed++
			fmt.Fprintln(out, key, what)
		},
		Skipped: func(err error) { fmt.Fprintln(messages, "skipped:", err) },
	}
	for _, t := range trigger.Stored(p) {
		statesecret.Add(&retirement.Subjects, t.Kind)
	}
	err := retirement.Free(ctx)
	if err == nil {
		err = state.Update(ctx, (*statesecret.Record).Retire)
	}
	if err == nil && state.Record().Progress {
		err = describeProgress(ctx, statesecret.NewProgressStore(state, nil), messages)
	}
	if err == nil && changed == 0 && !state.Record().Progress {
		fmt.Fprintf(messages, "workflow %s holds nothing\n", id)
	}
	return err
}

// describeProgress says what a release leaves undone. The progress stays, so that no once fires again if the workflow returns.
func describeProgress(ctx context.Context, progressStore *statesecret.ProgressStore, messages io.Writer) error {
	warnings, err := progressStore.Unfinished(ctx)
	for _, warning := range warnings {
		fmt.Fprintln(messages, "warning:", warning)
	}
	if !progressStore.Empty() {
		fmt.Fprintf(messages, "stored progress is kept; to be rid of it: kubectl delete secrets %s\n", progressStore.Selection())
	}
	return err
}
