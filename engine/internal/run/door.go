package run

import (
	"cmp"
	"context"

	"flowd.dev/flowd/engine/internal/plugin"
	"flowd.dev/flowd/engine/internal/progress"
	"flowd.dev/flowd/engine/internal/value"
)

// These are the requests to the cluster that the interpreter has a part in.

// Self is the stored subject in the finally of one that is gone.
func (h *host) Self() plugin.Object {
	if self := h.Door.Self(); self != nil || h.run.firing == nil {
		return self
	}
	return h.run.firing.self
}

func (h *host) isSelf(o plugin.Object) bool {
	uid := value.String(o, "metadata", "uid")
	return uid != "" && uid == value.String(h.Self(), "metadata", "uid")
}

// isGoneSelf lets a finally pass over its writes to a subject that is gone, and get on to the steps that matter.
func (h *host) isGoneSelf(o plugin.Object) bool { return h.Door.Self() == nil && h.isSelf(o) }

func objectName(kind, namespace, name string) string {
	if namespace == "" {
		return kind + " " + name
	}
	return kind + " " + namespace + "/" + name
}

func nameOf(o plugin.Object) string {
	return objectName(value.String(o, "kind"), value.String(o, "metadata", "namespace"), value.String(o, "metadata", "name"))
}

func (h *host) Read(ctx context.Context, q plugin.Query) ([]plugin.Object, error) {
	found, err := h.Door.Read(ctx, q)
	f := h.run.firing
	if err != nil || f == nil {
		return found, err
	}
	h.run.noteRead(q, found)
	if len(found) == 0 && q.Name != "" && q.Selector == nil {
		for _, namespace := range []string{cmp.Or(q.Namespace, value.String(h.Self(), "metadata", "namespace")), ""} {
			if name := objectName(q.Kind, namespace, q.Name); f.Applied[name] {
				h.vanished = name
			}
		}
	}
	return found, nil
}

func (h *host) Apply(ctx context.Context, objects []plugin.Object, options plugin.ApplyOptions) ([]plugin.Object, error) {
	options.Step = h.step.Ordinal
	live, err := h.Door.Apply(ctx, objects, options)
	if f := h.run.firing; f != nil {
		for _, o := range live {
			progress.Put(&f.Applied, nameOf(o), true)
			h.run.grown += recordSize
		}
	}
	return live, err
}

func (h *host) Delete(ctx context.Context, target plugin.Object) (bool, error) {
	if h.isGoneSelf(target) {
		return false, nil
	}
	if f := h.run.firing; f != nil {
		delete(f.Applied, nameOf(target))
	}
	return h.Door.Delete(ctx, target)
}

func (h *host) Patch(ctx context.Context, target plugin.Object, mergePatch map[string]any) (plugin.Object, error) {
	if h.isGoneSelf(target) {
		return target, nil
	}
	patched, err := h.Door.Patch(ctx, target, mergePatch)
	if err == nil && h.isSelf(target) {
		h.run.changeSelf(mergePatch)
	}
	return patched, err
}

func (h *host) SetStatus(ctx context.Context, target plugin.Object, change plugin.StatusChange) error {
	if h.isGoneSelf(target) {
		return nil
	}
	err := h.Door.SetStatus(ctx, target, change)
	if err == nil && h.run.firing != nil && h.isSelf(target) {
		status := change.Fields
		if len(change.Conditions) > 0 {
			conditions, _ := value.Field(h.Self(), "status", "conditions")
			status = with(status, "conditions", conditions)
		}
		h.run.changeSelf(map[string]any{"status": status})
	}
	return err
}

func (h *host) SetFinalizer(ctx context.Context, name string, present bool) error {
	if h.isGoneSelf(h.Self()) {
		return nil
	}
	return h.Door.SetFinalizer(ctx, name, present)
}
