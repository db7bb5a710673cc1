package ownership

import (
	"context"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// This file gives the controller the session's jobs as separate parts.

// A Journal holds a subject's progress.
type Journal interface {
	Progress() *progress.Progress
	UnwrittenStatus() []plugin.StatusChange
	SetUnwrittenStatus([]plugin.StatusChange)
	Save(context.Context) error
}

type forSteps struct{ *Session }

func (s *Session) ForSteps() plugin.Session  { return forSteps{s} }
func (f forSteps) StageStatus()              { f.run.Journal.SetUnwrittenStatus(f.owed) }
func (f forSteps) Kept(o plugin.Object) bool { return f.isKept(o) }

func (p Status) Unwritten() bool { return len(p.s.owed) > 0 }

func (p Status) Save(ctx context.Context) error {
	if p.s.run.Journal == nil {
		return nil
	}
	return p.s.run.StoreOwed(ctx, p.s.owed)
}

func (p Status) FinishFiring(ctx context.Context) (writing, saving error) {
	if !p.Unwritten() && !p.s.ChangedSubject() {
		return nil, nil
	}
	return p.Flush(ctx), p.Save(ctx)
}

func (p Status) Finish(ctx context.Context, ready func(refusal error) map[string]any) (writing, saving error) {
	flush := func(condition map[string]any) error {
		if condition != nil {
			_ = p.s.SetStatus(ctx, p.s.self, plugin.StatusChange{Conditions: []map[string]any{condition}})
		}
		return p.Flush(ctx)
	}
	if writing = flush(ready(nil)); writing != nil && !outcome.IsPending(writing) {
		p.s.DiscardStatus()
		_ = flush(ready(writing))
	}
	if p.s.run.Journal != nil && len(p.s.run.Progress.Status) > len(p.s.owed) {
		saving = p.Save(ctx)
	}
	return writing, saving
}

type Status struct{ s *Session }

func (s *Session) Status() Status                { return Status{s} }
func (p Status) Flush(ctx context.Context) error { return p.s.Flush(ctx) }

type Finalizers struct{ s *Session }

func (s *Session) Finalizers() Finalizers                  { return Finalizers{s} }
func (p Finalizers) AddIfNeeded(ctx context.Context) error { return p.s.HoldIfNeeded(ctx) }
func (p Finalizers) Release(ctx context.Context) error     { return p.s.ReleaseFinalizers(ctx) }

type Probe struct{ s *Session }

func (s *Session) Probe() Probe                  { return Probe{s} }
func (p Probe) Remove(ctx context.Context) error { return p.s.RemoveProbe(ctx) }

type Pruner struct{ s *Session }

func (s *Session) Pruner() Pruner                { return Pruner{s} }
func (p Pruner) Prune(ctx context.Context) error { return p.s.Prune(ctx) }

type Cleaner struct{ s *Session }

func (s *Session) Cleaner() Cleaner { return Cleaner{s} }
func (p Cleaner) Clear(ctx context.Context, d Departure) (held bool, err error) {
	return p.s.Clear(ctx, d)
}
func (p Cleaner) ClearFired(ctx context.Context) error { return p.s.ClearFired(ctx) }
func (p Cleaner) Release(ctx context.Context) error    { return p.s.ReleaseObjects(ctx) }

type Brake struct{ s *Session }

func (s *Session) Brake() Brake                     { return Brake{s} }
func (p Brake) Ask(requests ...hold.Request) []bool { return p.s.Ask(requests...) }

type Causes struct{ s *Session }

func (s *Session) Causes() Causes                      { return Causes{s} }
func (p Causes) Misreads() bool                        { return p.s.Misreads() }
func (p Causes) RecordBasis(ctx context.Context) error { return p.s.RecordBasis(ctx) }

type Kept struct{ s *Session }

func (s *Session) Kept() Kept                    { return Kept{s} }
func (p Kept) Protect(ctx context.Context) error { return p.s.ProtectKept(ctx) }

type Restorer struct{ s *Session }

func (s *Session) Restorer() Restorer                { return Restorer{s} }
func (p Restorer) Reclaim(ctx context.Context) error { return p.s.TakeUp(ctx) }
func (p Restorer) RecoverKinds(ctx context.Context, predatesState bool) error {
	return p.s.RecoverKinds(ctx, predatesState)
}

type Stamps struct{ s *Session }

func (s *Session) Stamps() Stamps                                   { return Stamps{s} }
func (p Stamps) SetMemory(ctx context.Context, origin string) error { return p.s.Stamp(ctx, origin) }
func (p Stamps) SetData(ctx context.Context, whole bool) error      { return p.s.StampData(ctx, whole) }
func (p Stamps) Remove(ctx context.Context) error                   { return p.s.Unstamp(ctx) }

type Elsewhere struct{ s *Session }

func (s *Session) Elsewhere() Elsewhere             { return Elsewhere{s} }
func (p Elsewhere) Store(ctx context.Context) error { return p.s.StoreElsewhere(ctx) }

type Loops struct{ s *Session }

func (s *Session) Loops() Loops               { return Loops{s} }
func (p Loops) Check() (held bool, err error) { return p.s.WriteLoop() }
func (p Loops) Judge(ending outcome.Kind, prompted bool) time.Time {
	return p.s.Judge(ending, prompted)
}

type CRDs struct{ s *Session }

func (s *Session) CRDs() CRDs { return CRDs{s} }
func (p CRDs) Install(ctx context.Context, crds []map[string]any, leads bool) (held bool, err error) {
	return p.s.InstallCRDs(ctx, crds, leads)
}
