package interpreter

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

const (
	// A Secret holds 1 MiB. Steps may fill less, so that there is always room to record a failure and run a finally.
	roomForSteps   = 768 << 10
	roomForFinally = 896 << 10
	// roomExpanded keeps what compresses well from growing past what can be read back.
	roomExpanded = 64 << 20
	// recordSize is about what a record costs without its values.
	recordSize     = 48
	longestMessage = 2048
)

// A recorder puts values into the subject's progress and reads them back. It keeps secrets marked as such, and the
// whole small enough to store.
type recorder struct {
	Journal
	session plugin.Session
	env     *expression.Env
	firing  *firing
	reserve reserve
	// grown is at least how much the progress has grown since its size was last known.
	grown int
	// retagged is how many secrets there were when the progress was last searched for them.
	retagged int
	// beforeSaving bring the progress up to date, the last one first.
	beforeSaving []func()
}

// encode refuses a value that is too large to walk. Outputs may share parts, and so be far larger than their memory.
func (r *recorder) encode(v any) (progress.Value, error) {
	if _, err := r.env.Budget.Weigh(progress.Kept(v)); err != nil {
		return nil, outcome.Terminalf("a tick or once cannot store what it needs: %w", err)
	}
	return progress.Encode(v, r.env.Secrets), nil
}

func (r *recorder) decode(stored progress.Value) any { return progress.Decode(stored, r.env.Secrets) }

// retag marks stored text that has turned out to be secret.
func (r *recorder) retag() {
	if r.retagged != r.env.Secrets.Len() {
		r.Progress().Retag(r.env.Secrets)
		r.retagged = r.env.Secrets.Len()
	}
}

// checkpoint stores the progress, with the status changes that finished steps have made and that are not yet written.
func (r *recorder) checkpoint(ctx context.Context) error {
	for _, update := range slices.Backward(r.beforeSaving) {
		update()
	}
	r.retag()
	r.session.StageStatus()
	return r.Checkpoint(ctx)
}

// end records a step or item that has finished or failed for good, and drops all but its result.
func (r *recorder) end(s *program.Step, at place, output any, e Ending) Ending {
	record := at.record
	switch {
	case output == nil && e.Failed():
		// It keeps the output that it foresaw.
	case !s.Needed():
		if s.ID != "" && !record.Skipped {
			r.grown += r.reserve.keep(s, at, output)
		}
	default:
		encoded, err := r.encode(output)
		if err == nil {
			err = r.keep(&record.Output, encoded)
		}
		if err != nil {
			e = e.And(EndingOf(err))
		}
	}
	e = e.from(s, at.scope)
	if record.Failure = r.failure(e); record.Output == nil {
		record.Order = 0
	}
	r.reserve.stale = r.reserve.stale || len(record.Steps)+len(record.Items) > 0
	record.Close()
	if r.grown += recordSize; !at.lazy {
		r.Touch()
	}
	return e
}

// replay gives the result of a step or item that has ended.
func (r *recorder) replay(s *program.Step, at place) (any, Ending) {
	record := at.record
	if r.reserve.markUnstored(s, at); record.Failure != nil && s.Let == nil {
		return nil, restore(record.Failure)
	}
	return r.decode(record.Output), restore(record.Failure)
}

// soFar is the output of a step that may not have ended.
func (r *recorder) soFar(record *progress.Record) any {
	switch {
	case len(record.Items) > 0 && record.Output == nil:
		outputs := []any{}
		for _, key := range inOrder(record.Items) {
			if output := r.soFar(record.Items[key]); output != nil {
				outputs = append(outputs, output)
			}
		}
		return progress.Gather(outputs)
	case record.Steps[program.OutputsKey] != nil:
		return r.declaredOutputs(record)
	case len(record.Steps) > 0:
		return progress.Gather(r.outputsOf(record))
	}
	return r.decode(record.Output)
}

// resultsSoFar adds the variables, outputs and errors that the steps of a group or a file have given by now.
func (r *recorder) resultsSoFar(group *progress.Record, scope *expression.Scope, visible results) (*expression.Scope, results) {
	for _, key := range inOrder(group.Steps) {
		if key == program.OutputsKey {
			continue
		}
		child := group.Steps[key]
		output := r.soFar(child)
		if values, _ := output.(map[string]any); child.Let {
			for name, v := range values {
				scope = scope.With(name, v)
			}
		}
		visible.steps = with(visible.steps, key, output)
		if failure := cmp.Or(child.Caught, child.Failure); failure != nil {
			visible.errors = with(visible.errors, key, failure.Message)
		}
	}
	return scope, visible
}

// outputsOf leaves out the steps with no id, whose keys begin with #.
func (r *recorder) outputsOf(group *progress.Record) map[string]any {
	outputs := map[string]any{}
	for key, child := range group.Steps {
		if !strings.HasPrefix(key, "#") {
			outputs[key] = r.soFar(child)
		}
	}
	return outputs
}

func inOrder(records map[string]*progress.Record) []string {
	return slices.SortedFunc(maps.Keys(records), func(a, b string) int {
		return cmp.Or(cmp.Compare(records[a].Order, records[b].Order), cmp.Compare(a, b))
	})
}

// keepSnapshot stores what an evaluation used of its snapshot, unless the record has one already.
func (r *recorder) keepSnapshot(s *snapshot, record *progress.Record) error {
	if s == nil || !s.used || record.Saw != nil {
		return nil
	}
	record.Saw = &progress.Saw{Now: s.now}
	if r.Touch(); !s.usedSelf || s.self == nil {
		return nil
	}
	err := r.keep(&record.Saw.Self, progress.Encode(s.self, r.env.Secrets))
	if err != nil {
		record.Saw = nil
	}
	return err
}

// keep puts a value into the progress, unless that would make it too large.
func (r *recorder) keep(slot *progress.Value, v progress.Value) error {
	before := *slot
	*slot = v
	err := r.makeRoom(len(v))
	if err != nil {
		*slot = before
	}
	return err
}

// makeRoom is told of each addition to the progress, and measures the whole only when it might be too large.
func (r *recorder) makeRoom(added int) error {
	room := roomForSteps
	if r.firing.inFinally {
		room = roomForFinally
	}
	if r.grown += added; r.StoredSize()+r.grown <= room {
		return nil
	}
	const tooLarge = "the progress to store would be %d %s %s compression, and the limit is %d %[2]s: " +
		"a tick or once stores each let, and each output that a later step reads"
	size, expanded := r.Size()
	r.grown = size - r.StoredSize()
	if size > room || expanded > roomExpanded {
		// What is kept only in case takes no room from what is needed.
		unread := min(r.Progress().UnreadSize(), roomForUnread)
		size, expanded = size-unread, expanded-unread
	}
	switch {
	case size > room:
		return outcome.Terminalf(tooLarge, size>>10, "KiB", "after", room>>10)
	case expanded > roomExpanded:
		return outcome.Terminalf(tooLarge, expanded>>20, "MiB", "before", roomExpanded>>20)
	}
	return nil
}

// failure gives the stored form of an ending, or nil if that is no failure.
func (r *recorder) failure(e Ending) *progress.Failure {
	if !e.Failed() {
		return nil
	}
	message := r.env.Secrets.Mask(e.Err.Error())
	if len(message) > longestMessage {
		message = strings.ToValidUTF8(message[:longestMessage], "") + "…"
	}
	r.grown += len(message)
	return &progress.Failure{
		Step: e.Step, Reason: r.env.Secrets.Mask(e.Reason), Message: message,
		OwnReason: e.ownReason, Anew: e.anew, Expired: e.expired,
	}
}

// restore is the inverse of failure.
func restore(f *progress.Failure) Ending {
	if f == nil {
		return Ending{}
	}
	return Ending{
		Kind: outcome.Terminal, Err: &outcome.Error{Kind: outcome.Terminal, Reason: f.Reason, Err: errors.New(f.Message)},
		Step: f.Step, Reason: f.Reason, ownReason: f.OwnReason, anew: f.Anew, expired: f.Expired, replayed: true,
	}
}

// newSeed is random, except in a preview, which must give the same bytes each time. There it comes from the values
// that tell this firing from the subject's others.
func (r *recorder) newSeed(p *program.Program, distinct ...any) string {
	if p.Preview == nil {
		return rand.Text()
	}
	return value.Hash(fmt.Sprintln(p.FullName(), r.Progress().Subject.Key(), distinct))[:32]
}
