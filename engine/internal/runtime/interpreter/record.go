package interpreter

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/outcome"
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

// end records a step or item of a firing that has finished or failed for good, and drops all but its result.
func (r *interpreter) end(s *program.Step, at place, output any, e Ending) Ending {
	record := at.record
	if record == nil || !e.ended() {
		return e
	}
	if owed := r.settle(at); !owed.ended() {
		return owed
	}
	// A step that failed keeps what it foresaw.
	if (s.OutputRead || s.Let != nil) && (output != nil || !e.Failed()) {
		encoded, err := r.encode(output)
		if err == nil {
			err = r.keep(&record.Output, encoded)
		}
		if err != nil {
			e = e.And(EndingOf(err))
		}
	}
	e = r.attribute(e, s, at.scope)
	if record.Failure = r.store(e); record.Output == nil {
		record.Order = 0
	}
	record.Close()
	if r.grown += recordSize; !at.lazy {
		r.Journal.Touch()
	}
	return e
}

// replay gives the result of a step or item that has ended.
func (r *interpreter) replay(s *program.Step, record *progress.Record) (any, Ending) {
	if record.Failure != nil && s.Let == nil {
		return nil, restore(record.Failure)
	}
	return progress.Decode(record.Output, r.Env.Secrets), restore(record.Failure)
}

// soFar is the output of a step that may not have ended.
func (r *interpreter) soFar(record *progress.Record) any {
	switch {
	case len(record.Items) > 0:
		outputs := []any{}
		for _, key := range inOrder(record.Items) {
			if output := r.soFar(record.Items[key]); output != nil {
				outputs = append(outputs, output)
			}
		}
		return outputs
	case len(record.Steps) > 0:
		return r.outputsOf(record)
	}
	return progress.Decode(record.Output, r.Env.Secrets)
}

func (r *interpreter) outputsOf(group *progress.Record) map[string]any {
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

// keep puts a value into the progress, unless that would make it too large.
func (r *interpreter) keep(slot *progress.Value, v progress.Value) error {
	before := *slot
	*slot = v
	err := r.makeRoom(len(v))
	if err != nil {
		*slot = before
	}
	return err
}

// makeRoom is told of each addition to the progress, and measures the whole only when it might be too large.
func (r *interpreter) makeRoom(added int) error {
	room := roomForSteps
	if r.firing != nil && r.firing.inFinally {
		room = roomForFinally
	}
	if r.grown += added; r.Journal.StoredSize()+r.grown <= room {
		return nil
	}
	const why = "a tick or once stores each let, and each output that a later step reads"
	size, expanded := r.Journal.Size()
	switch r.grown = size - r.Journal.StoredSize(); {
	case size > room:
		return outcome.Terminalf("the progress to store would be %d KiB after compression, and the limit is %d KiB: %s", size>>10, room>>10, why)
	case expanded > roomExpanded:
		return outcome.Terminalf("the progress to store would be %d MiB before compression, and the limit is %d MiB: %s", expanded>>20, roomExpanded>>20, why)
	}
	return nil
}

// store is nil for an ending that is no failure.
func (r *interpreter) store(e Ending) *progress.Failure {
	if !e.Failed() {
		return nil
	}
	message := r.Env.Secrets.Mask(e.Err.Error())
	if len(message) > longestMessage {
		message = strings.ToValidUTF8(message[:longestMessage], "") + "…"
	}
	r.grown += len(message)
	return &progress.Failure{
		Step: e.Step, Reason: r.Env.Secrets.Mask(e.Reason), Message: message,
		OwnReason: e.ownReason, Anew: e.anew, Expired: e.expired,
	}
}

// restore is the inverse of store.
func restore(f *progress.Failure) Ending {
	if f == nil {
		return Ending{}
	}
	return Ending{
		Kind: outcome.Terminal, Err: &outcome.Error{Kind: outcome.Terminal, Reason: f.Reason, Err: errors.New(f.Message)},
		Step: f.Step, Reason: f.Reason, ownReason: f.OwnReason, anew: f.Anew, expired: f.Expired, replayed: true,
	}
}
