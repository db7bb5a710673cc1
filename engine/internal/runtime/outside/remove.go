package outside

import (
	"context"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// Remove deletes a listed thing. It returns nil once that is gone, and off the list.
func Remove(ctx context.Context, s Setting, name string, thing plugin.Thing) error {
	h := &handler{Setting: s, ctx: ctx, name: name, thing: thing}
	if s.Foretell != nil {
		s.Foretell(plugin.Forecast{Name: h.listed().Label, Before: map[string]any{}})
		h.forget()
		return nil
	}
	if err := h.catchUp(); err != nil || h.listed() == nil {
		return err
	}
	if err := h.connect(); err != nil {
		return err
	}
	t := h.listed()
	if t.Stage == progress.Asked || t.Stage == progress.Created || t.Stage == progress.Deleting {
		// A delete that overtook the create would find nothing, and succeed.
		switch found, err := h.find(t); {
		case err != nil:
			return err
		case found == nil:
			return h.gone(t)
		case t.Stage == progress.Deleting && h.isPatient(t):
			return h.await(t)
		case unlikeSent(t, found.Value) != "":
			if err = h.askWhose(t, found); err == nil {
				h.forget()
			}
			return err
		default:
			t.Answered(progress.Settled)
			t.ID, t.Written = found.ID, ""
		}
		// After a crash, its absence must be known for the work of the delete.
		if err := h.Save(ctx); err != nil {
			return err
		}
	}
	return h.delete(t)
}

// gone is for a thing that is to be removed, and that the service does not show.
func (h *handler) gone(t *progress.Thing) error {
	if t.Stage == progress.Deleting {
		h.Did("deleted", t)
	} else if err := h.ruleOut(t); err != nil {
		return err
	}
	h.forget()
	return nil
}

func (h *handler) delete(t *progress.Thing) error {
	if t.Shared {
		// A backup may have brought back the claim of a subject that has since lost the thing.
		rival, err := h.Rival(h.ctx, h.name)
		if rival != "" {
			h.Warn(h.ctx, "LeftOutside", t.Label+" is not deleted, as it also belongs to "+rival)
			h.forget()
		}
		if rival != "" || err != nil {
			return err
		}
	}
	service, id := h.service, t.ID
	send := func(ctx context.Context) (plugin.Receipt, error) { return service.Delete(ctx, id) }
	return h.write(send, func(h *handler, t *progress.Thing, receipt plugin.Receipt) {
		if receipt.Later {
			t.Written = ""
			advance(t, progress.Deleting, receipt, h.Now)
			h.Did("deleting", t)
		} else {
			h.Did("deleted", t)
			h.forget()
		}
	})
}
