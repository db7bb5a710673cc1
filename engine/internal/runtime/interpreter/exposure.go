package interpreter

import (
	"context"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/lang/input"
)

// Each request of a step passes its input's Exposure on the way to the cluster, whichever step it is.
func (h *host) exposure() input.Exposure { return h.step.Plugin.Input.Exposure(h.vars.env.Secrets) }

func (h *host) IsSecret(v any) bool    { return h.exposure().IsSecret(v) }
func (h *host) Vouch(key, text string) { h.vars.env.Secrets.Vouch(key, text) }

func (h *host) Read(ctx context.Context, q plugin.Query) ([]plugin.Object, error) {
	h.exposure().NoteRead(q)
	return h.stepCluster.Read(ctx, q)
}

func (h *host) Apply(ctx context.Context, objects []plugin.Object, how plugin.ApplyOptions) ([]plugin.Object, error) {
	if err := h.exposure().CheckObjects(objects...); err != nil {
		return nil, err
	}
	return h.stepCluster.Apply(ctx, objects, how)
}

func (h *host) Create(ctx context.Context, o plugin.Object) (plugin.Object, error) {
	if err := h.exposure().CheckObjects(o); err != nil {
		return nil, err
	}
	return h.stepCluster.Create(ctx, o)
}

func (h *host) Patch(ctx context.Context, target plugin.Object, mergePatch map[string]any) (plugin.Object, error) {
	if err := h.exposure().CheckPatch(target, mergePatch); err != nil {
		return nil, err
	}
	return h.stepCluster.Patch(ctx, target, mergePatch)
}

func (h *host) SetFields(
	ctx context.Context, targets []plugin.Object, fields map[string]any, by plugin.Setter,
) ([]plugin.Object, error) {
	for _, target := range targets {
		if err := h.exposure().CheckPatch(target, fields); err != nil {
			return nil, err
		}
	}
	return h.stepCluster.SetFields(ctx, targets, fields, by)
}

func (h *host) SetStatus(ctx context.Context, target plugin.Object, change plugin.StatusChange) error {
	if err := h.exposure().CheckStatus(change); err != nil {
		return err
	}
	return h.stepCluster.SetStatus(ctx, target, change)
}
