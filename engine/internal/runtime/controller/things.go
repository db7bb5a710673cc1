package controller

import (
	"context"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// dispose is how ownership has a thing outside the cluster deleted.
func (r *run) dispose(ctx context.Context, name string) error {
	wakeAt, err := interpreter.Dispose(ctx, r.setting(), name)
	r.wakeAt(wakeAt)
	return err
}

// storeCreates stores the answers to the subject's creates of things, whatever its tasks do next. If that fails they are
// kept for the next visit, unless this is the last.
func (v *visit) storeCreates(ctx context.Context, last bool) {
	desk, p := v.objects.Desk(v.subject.key), &v.progress
	if !desk.HasNews() {
		return
	}
	p.ctx = ctx
	err := p.open()
	if err == nil {
		stored := desk.Deliver(p.journal.Progress().Things, func(what string, t *progress.Thing) {
			details := []any{"object", t.Label}
			if v.subject.key != noSubject {
				details = append([]any{"subject", v.subject.key.String()}, details...)
			}
			p.log.Info(what, details...)
		})
		if err = p.journal.Save(kube.Bookkeeping(ctx)); err == nil {
			stored()
		}
	}
	if err != nil && last {
		p.log.Error("could not store the answer to a create", "subject", v.subject.key.String(), "error", err)
		desk.Clear()
	}
}
