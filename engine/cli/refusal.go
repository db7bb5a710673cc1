package cli

import (
	"context"
	"errors"
	"fmt"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/fieldcheck"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// admit checks the files that flowd is to start with. If the very version that last ran is refused, a CRD has lost a
// field since, and subjects may lose it too. That is stored, so that the next start holds the deletes which follow.
func admit(ctx context.Context, conn connection, fields *fieldcheck.Checker, programs []*program.Program, shards int) error {
	refusal := fields.Admit(ctx, programs)
	if refusal == nil {
		return nil
	}
	for _, p := range programs {
		if fields.Check(ctx, p, fieldcheck.CRDs(programs)).Refusal == nil {
			continue
		}
		state := statesecret.NewState(conn.client, conn.stateNamespace, mark.WorkflowOf(p))
		// Whoever may not read the state has not run the workflow here.
		if state.Load(ctx) != nil || state.Record().Digest != p.Digest {
			continue
		}
		if err := state.Update(ctx, func(r *statesecret.Record) { r.NoteMisread(max(shards, 1)) }); err != nil {
			refusal = errors.Join(refusal, fmt.Errorf("note that a CRD has lost a field: %w", err))
		}
	}
	return refusal
}
