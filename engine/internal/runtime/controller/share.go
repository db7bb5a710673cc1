package controller

import (
	"context"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/lang/expression"
)

// shareOf takes a Workflow resource's namespace for its tenant. The files of one flowd have one author, who wants none
// to hold up another, so each is a tenant by itself.
func (c *Controller) shareOf(a Assignment) capacity.Share {
	if a.Resource == "" {
		return c.options.Pool.Share(a.Program.FullName(), a.Program.Name).Trusted()
	}
	return c.options.Pool.Share(a.Program.Namespace, a.Program.Name)
}

// claim waits until the visit has room for some bytes and may work, and has its runs draw on the same claim.
func (v *visit) claim(ctx context.Context, bytes int64) (end func()) {
	claim, own := v.share.Begin(ctx, bytes), *v.runner
	own.ctx = capacity.With(ctx, claim)
	v.runner, v.progress.ctx = &own, own.ctx
	v.env = &expression.Env{Now: v.clock.Now, Secrets: &secret.Set{}, Budget: &expression.Budget{Claim: claim}}
	return claim.End
}
