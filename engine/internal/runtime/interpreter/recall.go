package interpreter

import (
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A recall gives a teardown the outputs of the reconcile's onces. What counts is what they have made, so that includes
// a firing which failed or has not ended, and an item which has left its loop.
type recall struct {
	// onces are those that the teardown reads. There are none in another part.
	onces    []*program.Step
	recorder *recorder
	preview  program.Preview
	// missing means that the subject has had onces, and the progress lacks them.
	missing bool
	// known holds what output has given.
	known map[string]any
}

// output is the value of steps.<path>, if that is a once or a group around some.
func (r *recall) output(path string) (output any, found bool) {
	if output, found = r.known[path]; found || len(r.onces) == 0 {
		return output, found
	}
	if i := slices.IndexFunc(r.onces, func(s *program.Step) bool { return s.Once.Path == path }); i >= 0 {
		output = r.ofOnce(r.onces[i])
	} else {
		parts := map[string]any{}
		for _, s := range r.onces {
			if rest, inside := strings.CutPrefix(s.Once.Path, path+"/"); inside {
				id, _, _ := strings.Cut(rest, "/")
				parts[id], _ = r.output(path + "/" + id)
			}
		}
		if len(parts) == 0 {
			return nil, false
		}
		output = progress.Gather(parts)
	}
	if r.known == nil {
		r.known = map[string]any{}
	}
	r.known[path] = output
	return output, true
}

func (r *recall) ofOnce(s *program.Step) any {
	if r.missing {
		return progress.Unread{Lost: progress.NoMemory}
	}
	all := r.recorder.Progress().Onces
	switch memory := all[s.Once.Path]; {
	case s.Once.InLoop:
	case memory == nil && r.preview != nil:
		return r.preview.Recall(s)
	default:
		return r.recorder.made(s, memory)
	}
	outputs := []any{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if all[key].Path != s.Once.Path {
			continue
		}
		if output := r.recorder.made(s, all[key]); output != nil {
			outputs = append(outputs, output)
		}
	}
	if len(outputs) == 0 && r.preview != nil {
		if assumed := r.preview.Recall(s); assumed != nil {
			outputs = append(outputs, assumed)
		}
	}
	return progress.Gather(outputs)
}

// made is the latest output of a once, whose memory may be nil.
func (r *recorder) made(s *program.Step, memory *progress.Once) any {
	if memory == nil {
		return nil
	}
	_, isGroup := s.Nested()
	earlier := r.decode(memory.Earlier)
	switch {
	case memory.Firing != nil:
		return latest(s, r.soFar(&memory.Firing.Record), earlier)
	case memory.CutShort:
		return earlier
	case memory.Failure != nil && isGroup && memory.Output == nil && memory.Seen == nil && earlier == nil:
		// It changed something, so some of its steps have finished.
		return progress.Unread{Lost: progress.ByRelease}
	}
	return latest(s, r.outputOf(memory), earlier)
}

// latest takes from an earlier firing the outputs that a later one did not get as far as.
func latest(s *program.Step, later, earlier any) any {
	inner, isGroup := s.Nested()
	switch {
	case later == nil:
		return earlier
	case s.Group == nil && s.File == nil || progress.Fields(later) == nil || progress.Fields(earlier) == nil:
		return later
	}
	parts := maps.Clone(progress.Fields(later))
	for name, output := range progress.Fields(earlier) {
		// These are the outputs of a declared file.
		if !isGroup && parts[name] == nil {
			parts[name] = output
		}
	}
	for _, child := range inner {
		if child.ID != "" {
			parts[child.ID] = latest(child, parts[child.ID], progress.Fields(earlier)[child.ID])
		}
	}
	return progress.Gather(parts)
}

// earlier is what must outlast a once's memory, for the teardown. The step is nil if an edit has removed it.
func (r *recorder) earlier(s *program.Step, memory *progress.Once) progress.Value {
	if s == nil || !s.TeardownReads {
		return nil
	}
	return progress.Encode(r.made(s, memory), r.env.Secrets)
}
