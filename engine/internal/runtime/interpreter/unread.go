package interpreter

import (
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

const (
	// Outputs that nothing reads may take mostUnread bytes of a subject's progress, and one step's longestUnread.
	// The items of a loop share the latter.
	mostUnread    = 32 << 10
	longestUnread = 16 << 10
	// roomForUnread is beside the room for steps. While a group ends, its outputs are there twice.
	roomForUnread = 2 * mostUnread
)

// A reserve keeps the outputs that nothing reads, in case an edit comes to read them. For one that is not cheap to keep
// it stores that it was lost, so that the edit fails and does not compute with nil.
type reserve struct {
	journal Journal
	secrets *secret.Set
	// size is at least what the progress has of these, once it is measured. If stale, it may be more.
	size            int
	measured, stale bool
}

// keep puts the output of a step, or of one item, into its record. It returns how many bytes that adds.
func (r *reserve) keep(s *program.Step, at place, output any) int {
	limit := longestUnread/max(1, at.repeats) - recordSize
	unread, whole := r.admit(s, output, limit, at.isLoop(s))
	stored := progress.Encode(unread, r.secrets)
	if whole && unread.Lost == "" {
		r.size, r.stale = r.size+len(stored), true
		if len(stored) > roomForUnread || at.repeats > 1 && len(stored) > limit {
			unread = progress.Unread{Lost: progress.TooLarge}
		}
	}
	if unread.Lost != "" {
		return lose(at, unread.Lost)
	}
	at.record.Output = stored
	return len(stored)
}

// admit decides what is kept of an output. It reports whether that is made of parts, which were admitted one by one.
func (r *reserve) admit(s *program.Step, output any, limit int, isLoop bool) (_ progress.Unread, ofParts bool) {
	if unread, decided := output.(progress.Unread); decided {
		return unread, false
	}
	if inner, isGroup := s.Nested(); isGroup && !isLoop && progress.Fields(output) != nil {
		parts := maps.Clone(progress.Fields(output))
		for _, child := range inner {
			if part := parts[child.ID]; part != nil {
				parts[child.ID], _ = r.admit(child, part, limit, child.For != nil)
			}
		}
		return progress.Unread{Output: progress.Gather(parts)}, true
	}
	if _, ofItems := output.(progress.Mixed); ofItems {
		return progress.Unread{Output: output}, true
	}
	left := limit
	if loss := lossOf(output, &left); loss != "" {
		return progress.Unread{Lost: loss}, false
	}
	unread := progress.Unread{Output: output}
	if size := len(progress.Encode(unread, r.secrets)); size > limit || !r.take(size) {
		return progress.Unread{Lost: progress.TooLarge}, false
	}
	return unread, false
}

func (r *reserve) take(size int) bool {
	if !r.measured || r.stale && r.size+size > mostUnread {
		r.size, r.measured, r.stale = r.journal.Progress().UnreadSize(), true, false
	}
	if r.size+size > mostUnread {
		return false
	}
	r.size += size
	return true
}

// lossOf finds what rules out keeping a value. It looks no further than the bytes that are left.
func lossOf(v any, left *int) progress.Loss {
	*left--
	switch v := v.(type) {
	case string:
		*left -= len(v)
	case []any:
		for _, item := range v {
			if loss := lossOf(item, left); loss != "" {
				return loss
			}
		}
	case map[string]any:
		if secret.IsKind(value.String(v, "apiVersion"), value.String(v, "kind")) {
			return progress.IsSecret
		}
		for key, item := range v {
			*left -= len(key)
			if loss := lossOf(item, left); loss != "" {
				return loss
			}
		}
	}
	if *left < 0 {
		return progress.TooLarge
	}
	return ""
}

// lose stores that an output was not kept. For an item it is the loop's record that says so, once for all of them.
func lose(at place, why progress.Loss) (added int) {
	record := at.record
	if at.loop != nil {
		if at.record.Output, record = nil, at.loop; record.Output != nil {
			return 0
		}
	}
	record.Output = progress.Encode(progress.Unread{Lost: why}, nil)
	return len(record.Output)
}

// markUnstored is for a record that has ended. The first release left no sign of an output that it did not keep, so this
// adds one while the step still shows that there was such an output.
func (r *reserve) markUnstored(s *program.Step, at place) {
	record := at.record
	_, isGroup := s.Nested()
	switch isLoop := at.isLoop(s); {
	case !record.Ended || record.Skipped || record.Failure != nil:
	case record.Output == nil && isUnstored(s, isLoop):
		lose(at, progress.ByRelease)
	case record.Output != nil && isGroup && !isLoop:
		if output, changed := withUnstored(s, progress.Decode(record.Output, r.secrets)); changed {
			record.Output = progress.Encode(output, r.secrets)
		}
	}
}

// isUnstored reports whether nil cannot be what was stored of a step that has finished.
func isUnstored(s *program.Step, isLoop bool) bool {
	return s.ID != "" && s.Let == nil && (!s.Needed() || isLoop || s.Plugin == nil || s.Plugin.Input.AlwaysGivesOutput())
}

func withUnstored(group *program.Step, output any) (_ any, changed bool) {
	parts, isPlain := output.(map[string]any)
	if !isPlain {
		return output, false
	}
	inner, _ := group.Nested()
	for _, s := range inner {
		switch part, ran := parts[s.ID]; {
		case ran && part == nil && s.If == nil && !s.Continue && isUnstored(s, s.For != nil):
			parts[s.ID], changed = progress.Unread{Lost: progress.ByRelease}, true
		case part != nil && s.For == nil:
			if marked, inPart := withUnstored(s, part); inPart {
				parts[s.ID], changed = marked, true
			}
		}
	}
	return progress.Gather(parts), changed
}

// outputOf is what a once remembers of its last firing.
func (r *recorder) outputOf(memory *progress.Once) any {
	if memory.CutShort {
		return progress.Unread{Lost: progress.CutShort}
	}
	output := r.decode(memory.Output)
	for _, path := range memory.Unread {
		output = withLoss(output, strings.Split(path, "/")[1:])
	}
	return output
}

func withLoss(output any, ids []string) any {
	if len(ids) == 0 {
		return progress.Unread{Lost: progress.ByRelease}
	}
	parts := progress.Fields(output)
	if parts == nil {
		return output
	}
	return progress.Gather(with(parts, ids[0], withLoss(parts[ids[0]], ids[1:])))
}

// notCaptured stands in a variable for what no step reads. A firing stores its variables, and so stores no copy of that.
var notCaptured any = progress.Unread{Lost: progress.Uncaptured}

// onlyNeeded is what the steps after a step are shown of its output.
func onlyNeeded(s *program.Step, output any) any {
	if output != nil && !s.Needed() {
		return notCaptured
	}
	inner, isGroup := s.Nested()
	if _, mixed := output.(progress.Mixed); !mixed || !isGroup || s.For != nil {
		return output
	}
	parts := maps.Clone(progress.Fields(output))
	for _, child := range inner {
		if part := parts[child.ID]; part != nil {
			parts[child.ID] = onlyNeeded(child, part)
		}
	}
	return progress.Gather(parts)
}

// filled is an output that a firing began with, and in its gaps what the step gives now.
func filled(captured, present any) any {
	if unread, _ := captured.(progress.Unread); unread.Lost != "" {
		return present
	}
	if _, mixed := captured.(progress.Mixed); !mixed || progress.Fields(captured) == nil {
		return captured
	}
	parts := maps.Clone(progress.Fields(captured))
	for id, now := range progress.Fields(present) {
		if part, had := parts[id]; had {
			parts[id] = filled(part, now)
		}
	}
	return progress.Gather(parts)
}

// withUncaptured marks the variables that an edit has begun to read, and that have no value where the firing goes on.
func withUncaptured(reads *program.Reads, at place) place {
	for name := range reads.Variables {
		if _, found := at.scope.Lookup(name); !found {
			at.scope = at.scope.With(name, notCaptured)
		}
	}
	return at
}

// withUncapturedOutputs does the same for the outputs of the steps before a once.
func (v *variables) withUncapturedOutputs(once *program.Step, visible results) results {
	for id := range once.Once.Reads.Results {
		if _, found := v.output(visible, id); found {
			continue
		}
		if !slices.ContainsFunc(program.AllSteps(once), func(inner *program.Step) bool { return inner != once && inner.ID == id }) {
			visible.steps = with(visible.steps, id, notCaptured)
		}
	}
	return visible
}
