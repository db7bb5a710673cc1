package controller

import (
	"log/slog"
	"slices"
	"strconv"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A brakeKeeper is housekeeping's part in the brake. It has deletes counted, takes approvals, and announces holds.
type brakeKeeper struct {
	counter hold.Counter
	// changed is the Assignment's.
	changed func(urgent bool)
	// announced are the causes whose holds have been reported, and inherited are the holds that stood at the start.
	announced []brake.Cause
	inherited []brake.Hold
}

func (b *brakeKeeper) start() { b.inherited = b.counter.Start() }

// keep passes watched and watching on to the Counter. The status object is nil if it cannot be watched.
func (b *brakeKeeper) keep(r *run, statusObject *kube.Object, watched *statesecret.Record, watching error) error {
	if !b.counter.Current() {
		return nil
	}
	counting, codes := b.counter.Count(r.ctx, watched, watching), r.program.Approvals
	if statusObject != nil {
		codes = slices.Concat(codes, brake.ParseApprovals(statusObject.Annotation(brake.ApprovalAnnotation)))
	}
	approved := b.counter.Keeper.Approve(codes)
	if approved > 0 {
		r.session.Log(slog.LevelInfo, "approved", "objects", strconv.Itoa(approved))
	}
	if err := b.counter.Store(r.ctx); err != nil {
		return err
	}
	if b.announce(r) || approved > 0 {
		b.changed(true)
	}
	return counting
}

// announce logs each hold that has begun or ended, and reports whether the status must say so at once.
func (b *brakeKeeper) announce(r *run) (urgent bool) {
	holds, counts := b.counter.Keeper.Holds()
	var causes []brake.Cause
	for _, h := range holds {
		// A subject that lacks its memory reports that itself.
		if h.Cause == brake.Memory {
			continue
		}
		if causes = append(causes, h.Cause); slices.Contains(b.announced, h.Cause) {
			continue
		}
		news := h.Cause.Counted() && !slices.ContainsFunc(b.inherited, func(old brake.Hold) bool { return old.Cause == h.Cause })
		r.session.Log(slog.LevelWarn, "deletes held",
			"reason", brake.Reason, "cause", h.String(), "objects", strconv.Itoa(counts[h.Cause]))
		r.session.Warn(r.ctx, brake.Reason,
			"deletes are held, for "+h.String()+"; flowd status lists them, and flowd approve lets them go", news)
		urgent = urgent || news
	}
	if len(causes) == 0 && len(b.announced) > 0 {
		r.session.Log(slog.LevelInfo, "no deletes are held")
		b.inherited = nil
	}
	b.announced = causes
	return urgent
}
