package interpreter

import (
	"cmp"
	"context"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// These are the requests to the cluster that the interpreter has a part in.

// Self is the stored subject in the finally of one that is gone.
func (h *host) Self() plugin.Object {
	if self := h.Session.Self(); self != nil || h.run.firing == nil {
		return self
	}
	return h.run.firing.self
}

func (h *host) isSelf(o plugin.Object) bool {
	uid := value.String(o, "metadata", "uid")
	return uid != "" && uid == value.String(h.Self(), "metadata", "uid")
}

// isGoneSelf lets a finally pass over its writes to a subject that is gone, and get on to the steps that matter.
func (h *host) isGoneSelf(o plugin.Object) bool { return h.Session.Self() == nil && h.isSelf(o) }

func (h *host) objectName(kind, namespace, name string) string {
	if namespace != "" {
		name = namespace + "/" + name
	}
	if h.at.cluster != (plugin.Remote{}) {
		name += " in " + h.at.cluster.String()
	}
	return kind + " " + name
}

func (h *host) nameOf(o plugin.Object) string {
	return h.objectName(value.String(o, "kind"), value.String(o, "metadata", "namespace"), value.String(o, "metadata", "name"))
}

func (h *host) Read(ctx context.Context, q plugin.Query) ([]plugin.Object, error) {
	if err := h.run.Env.Budget.Spend(0); err != nil {
		return nil, outcome.Terminalf("%w", err)
	}
	found, err := h.Session.Read(ctx, q)
	h.run.reads++
	_ = h.run.Env.Budget.Spend(objectSteps * len(found)) // The next read or expression fails.
	f := h.run.firing
	if err != nil || f == nil {
		return found, err
	}
	h.run.noteRead(h.at.cluster, q, found)
	if len(found) == 0 && q.Name != "" && q.Selector == nil {
		for _, namespace := range []string{cmp.Or(q.Namespace, value.String(h.Self(), "metadata", "namespace")), ""} {
			if name := h.objectName(q.Kind, namespace, q.Name); f.Applied[name] {
				h.vanished = name
			}
		}
	}
	return found, nil
}

func (h *host) Apply(ctx context.Context, objects []plugin.Object, options plugin.ApplyOptions) ([]plugin.Object, error) {
	options.Step, options.NotYet = h.step.Ordinal, h.at.notYet
	if h.namesOnly {
		options.Update = plugin.UpdateNever
	}
	apply := h.Session.Apply
	if h.run.firing != nil {
		apply = h.applyRemaining
	}
	live, err := apply(ctx, objects, options)
	if err != nil {
		return nil, err
	}
	// Later steps would take the missing output for a reason to leave their own objects out.
	h.run.doubt(h.step.Decides && slices.ContainsFunc(live, func(o plugin.Object) bool { return o == nil }))
	return live, nil
}

// applyRemaining passes over the objects that an earlier try got through. One of them may have run and gone since.
func (h *host) applyRemaining(ctx context.Context, objects []plugin.Object, options plugin.ApplyOptions) ([]plugin.Object, error) {
	record, live := h.at.record, slices.Clone(objects)
	var remaining []plugin.Object
	var positions []int
	for i, o := range objects {
		if _, accepted := slices.BinarySearch(record.Accepted, h.applies+i); !accepted {
			remaining, positions = append(remaining, o), append(positions, i)
			continue
		}
		found, err := h.Session.Read(ctx, plugin.Query{
			APIVersion: value.String(o, "apiVersion"), Kind: value.String(o, "kind"),
			Namespace: value.String(o, "metadata", "namespace"), Name: value.String(o, "metadata", "name"),
		})
		if err != nil {
			return nil, err
		} else if len(found) > 0 {
			live[i] = found[0]
		}
	}
	results, err := h.Session.Apply(ctx, remaining, options)
	for n, o := range results {
		if o != nil {
			live[positions[n]], record.Accepted = o, append(record.Accepted, h.applies+positions[n])
			progress.Put(&h.run.firing.Applied, h.nameOf(o), true)
			h.run.grown += recordSize
		}
	}
	slices.Sort(record.Accepted)
	h.applies += len(objects)
	return live, err
}

func (h *host) Delete(ctx context.Context, target plugin.Object) (bool, error) {
	if h.isGoneSelf(target) {
		return false, nil
	}
	if f := h.run.firing; f != nil {
		delete(f.Applied, h.nameOf(target))
	}
	return h.Session.Delete(ctx, target)
}

func (h *host) Patch(ctx context.Context, target plugin.Object, mergePatch map[string]any) (plugin.Object, error) {
	if h.isGoneSelf(target) {
		return target, nil
	}
	patched, err := h.Session.Patch(ctx, target, mergePatch)
	if err == nil && h.isSelf(target) {
		h.run.changeSelf(mergePatch)
	}
	return patched, err
}

func (h *host) SetStatus(ctx context.Context, target plugin.Object, change plugin.StatusChange) error {
	if h.isGoneSelf(target) {
		return nil
	}
	err := h.Session.SetStatus(ctx, target, change)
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
	return h.Session.SetFinalizer(ctx, name, present)
}
