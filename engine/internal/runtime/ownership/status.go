package ownership

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/internal/lazyregexp"
)

// A statusStore keeps status changes with the subject's progress, so that they outlast a crash.
type statusStore interface {
	UnwrittenStatus() []plugin.StatusChange
	SetUnwrittenStatus([]plugin.StatusChange)
	Save(context.Context) error
}

// A statusSender writes an object's status if that differs. It calls before, if that is set, ahead of the write.
type statusSender interface {
	write(ctx context.Context, r kube.Resource, live *kube.Object, status map[string]any, before hook) error
}

// A hook runs ahead of a write, which is not sent if the hook fails.
type hook = func(context.Context) error

// Status is the one owner of the changes to the subject's status that have not been written. Steps see them at once.
// They are written together, before the run's next effect and at its end.
//
// A reconcile's changes may be lost, since the next reconcile makes them again. A step of a firing does not run
// again, so its changes are durable: they are stored before they are written, and stay stored until they have been.
type Status struct {
	view   *view
	merger statusMerger
	writer statusSender
	// store is nil if the subject has no progress, and then there are no firings either.
	store statusStore

	// draft is the subject with the unwritten status. It was made from the revision draftOf.
	draft   plugin.Object
	draftOf int
	// durable are the changes up to the last one by a firing, and recent those since.
	durable, recent []plugin.StatusChange
	// conditions are the types of those that the run has set.
	conditions []string
	// touched means that there has been a change, and discarded that the draft was dropped after a refusal.
	touched, discarded bool
	// dropped is the refusal for which durable changes were given up, if nobody has been told of it.
	dropped error
}

// resume takes up the changes that an earlier run stored and did not get to write.
func (s *Status) resume(store statusStore) {
	if s.store = store; s.view.subject.object == nil {
		return
	}
	changes := store.UnwrittenStatus()
	for _, change := range changes {
		s.set(change)
	}
	s.durable, s.recent = changes, nil
}

// self is the subject as steps see it, or nil if there is none.
func (s *Status) self() plugin.Object {
	if s.draft != nil && s.draftOf != s.view.subject.revision {
		s.redraft()
	}
	if s.draft != nil {
		return s.draft
	}
	return s.view.subject.content
}

// redraft carries the unwritten changes over to a new version of the subject, such as a step's patch has made.
func (s *Status) redraft() {
	if s.draft = nil; s.discarded {
		return
	}
	for _, change := range slices.Concat(s.durable, s.recent) {
		s.merge(change)
	}
}

func (s *Status) setDraft(status map[string]any) {
	s.draft, s.draftOf = maps.Clone(s.self()), s.view.subject.revision
	s.draft["status"] = status
}

// merge puts a change into the draft, and returns it as it is to be stored.
func (s *Status) merge(change plugin.StatusChange) plugin.StatusChange {
	subject := &s.view.subject
	status, change := s.merger.merge(statusOf(s.self()), change, subject.object, subject.resource)
	s.setDraft(status)
	return change
}

func (s *Status) set(change plugin.StatusChange) {
	change = s.merge(change)
	s.touched, s.recent = true, append(s.recent, change)
	for _, condition := range change.Conditions {
		s.conditions = append(s.conditions, value.String(condition, "type"))
	}
	if s.view.firing != nil {
		// The reconcile's earlier changes become durable too: a run that sees the firing's may not make them again.
		s.durable, s.recent = slices.Concat(s.durable, s.recent), nil
	}
}

// rebase takes a new version of the subject, without losing the unwritten status.
func (s *Status) rebase(written *kube.Object) {
	unwritten := statusOf(s.self())
	if s.view.see(written); unwritten != nil {
		s.setDraft(unwritten)
	}
}

// discard drops the draft. Durable changes stay stored, for a later run to try.
func (s *Status) discard() { s.draft, s.recent, s.discarded = nil, nil, true }

// changedBySteps reports whether steps have left the status other than the run found it.
func (s *Status) changedBySteps() bool {
	return s.touched && len(compare.Difference(statusOf(s.view.subject.first.Content()), statusOf(s.self()))) > 0
}

// HasSet reports whether the run has set a condition.
func (s *Status) HasSet(conditionType string) bool {
	return slices.Contains(s.conditions, conditionType)
}

// Unwritten reports whether there are durable changes that have not been written.
func (s *Status) Unwritten() bool { return len(s.durable) > 0 }

// stage puts the durable changes into the progress, without storing that.
func (s *Status) stage() { s.store.SetUnwrittenStatus(s.durable) }

// Save stores the subject's progress, if it has any, with the durable changes in it.
func (s *Status) Save(ctx context.Context) error {
	if s.store == nil {
		return nil
	}
	s.stage()
	return s.store.Save(ctx)
}

// Flush writes the changes that have gathered.
func (s *Status) Flush(ctx context.Context) error {
	subject := &s.view.subject
	if subject.object == nil || subject.deleted {
		s.durable = nil
		return nil
	}
	// After a crash, the steps that made the changes must be found finished, or they would run on their own result.
	if s.Unwritten() && !s.discarded {
		if err := s.Save(ctx); err != nil {
			return err
		}
	}
	err := s.writer.write(ctx, subject.resource, subject.object, statusOf(s.self()), nil)
	if _, final := outcome.Traits(err); final && s.Unwritten() {
		// The changes can never be written, and would fail every later step.
		s.discard()
		s.durable = nil
	} else if err == nil && !s.discarded {
		s.durable, s.recent = nil, nil
	}
	return err
}

// flushInFinally is Flush for where a status that cannot be written must not keep a step from undoing something.
func (s *Status) flushInFinally(ctx context.Context) {
	unwritten := s.Unwritten()
	if err := s.Flush(ctx); err != nil && unwritten && !s.Unwritten() {
		s.dropped = err
	}
}

// Dropped returns, once, the refusal of changes that a finally made and that can never be written.
func (s *Status) Dropped() (refusal error) {
	refusal, s.dropped = s.dropped, nil
	return refusal
}

// FlushUnlessRefused is Flush for changes that are not worth failing for if the server will never take them.
func (s *Status) FlushUnlessRefused(ctx context.Context) error {
	err := s.Flush(ctx)
	if _, final := outcome.Traits(err); final || isRefusedForGood(err) {
		return nil
	}
	return err
}

// FinishFiring ends a run in which only firings ran. It writes their changes, and then stores that it has.
func (s *Status) FinishFiring(ctx context.Context) (writing, saving error) {
	if !s.Unwritten() && !s.view.subject.changed() {
		return nil, nil
	}
	writing = s.Flush(ctx)
	return writing, s.Save(ctx)
}

// Finish ends a run whose subject exists. It writes the changes with the condition that ready gives, which may be nil,
// and then stores that it has. The server may refuse a field that a step set. Then ready is called again with that
// refusal, and its condition is written alone.
func (s *Status) Finish(ctx context.Context, ready func(refusal error) map[string]any) (writing, saving error) {
	flushWith := func(condition map[string]any) error {
		if condition != nil {
			s.set(plugin.StatusChange{Conditions: []map[string]any{condition}})
		}
		return s.Flush(ctx)
	}
	if writing = flushWith(ready(nil)); writing != nil && !outcome.IsPending(writing) {
		s.discard()
		_ = flushWith(ready(writing)) // The first refusal is the one to report.
	}
	if s.store != nil && len(s.store.UnwrittenStatus()) > len(s.durable) {
		saving = s.Save(ctx)
	}
	return writing, saving
}

func statusOf(content plugin.Object) map[string]any { return value.Map(content, "status") }

// A statusWriter is the statusSender of a cluster.
type statusWriter struct{ *cluster }

// A conditionField is one of the fields that the engine fills in, in the conditions of one kind.
type conditionField struct {
	kind schema.GroupVersionKind
	name string
}

var (
	filledIn         = []string{"observedGeneration", "lastTransitionTime", "reason", "message"}
	unknownCondition = lazyregexp.New(`unknown field \\?"status\.conditions\[\d+\]\.(\w+)`)
)

// write tries again without a field that the engine filled in, if the server says that the kind lacks it.
func (w statusWriter) write(
	ctx context.Context, r kube.Resource, live *kube.Object, status map[string]any, before hook,
) error {
	for {
		sent := w.storable(status, r)
		change := compare.Difference(statusOf(live.Content()), sent)
		if len(change) == 0 {
			return nil
		}
		err := w.send(ctx, r, live, map[string]any{"status": change}, before)
		if err == nil {
			return nil
		}
		for _, match := range unknownCondition.FindAllStringSubmatch(err.Error(), -1) {
			if slices.Contains(filledIn, match[1]) {
				w.missingFields.Store(conditionField{r.GroupVersionKind, match[1]}, true)
			}
		}
		if len(compare.Difference(sent, w.storable(sent, r))) == 0 {
			return failed("set the status of", r, live.Key, err)
		}
	}
}

func (w statusWriter) send(
	ctx context.Context, r kube.Resource, live *kube.Object, change map[string]any, before hook,
) error {
	patch := guardedPatch(w.id.manager, r, live, change)
	patch.Status = r.HasStatus
	if needed, err := w.needed(ctx, patch, change, live); err != nil || !needed {
		return err
	}
	if before != nil {
		if err := before(ctx); err != nil {
			return err
		}
	}
	written, err := w.patch(ctx, live, patch)
	if err != nil {
		return err
	}
	if !patch.Status && written.Version == live.Version {
		// A server drops the status in silence if the CRD has just gained the subresource.
		if now, _ := w.client().ResolveAnew(ctx, r.GroupVersionKind); now.HasStatus {
			return outcome.Stale(fmt.Errorf("the status of %s has become a subresource", live.Key))
		}
	}
	if w.see(written); before != nil {
		*w.writes++
	}
	w.log(slog.LevelDebug, "wrote status", "object", live.Key.String())
	return nil
}

// storable leaves out the fields of conditions that the kind is known to lack.
func (w statusWriter) storable(status map[string]any, resource kube.Resource) map[string]any {
	conditions := value.List(status, "conditions")
	if len(conditions) == 0 {
		return status
	}
	lacking := map[string]any{}
	for _, name := range filledIn {
		if _, ok := w.missingFields.Load(conditionField{resource.GroupVersionKind, name}); ok {
			lacking[name] = nil
		}
	}
	if len(lacking) == 0 {
		return status
	}
	trimmed := lo.Map(conditions, func(item any, _ int) any { return compare.Patched(value.Map(item), lacking) })
	return compare.Patched(status, map[string]any{"conditions": trimmed})
}
