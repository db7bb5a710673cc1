package compile

import (
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/internal/spelling"
)

// A memory is what a teardown, and the files that it uses, can see of the reconcile: the outputs of its onces, each
// under the ids by which it is remembered.
type memory struct {
	steps []*program.Step
	onces map[string]*program.Step
	// stored are the ids that a stored finally was allowed to read. It has no steps to check them against.
	stored []string
}

// under returns the paths of the onces that are at or under a path, in order. The memory may be nil.
func (m *memory) under(path string) (paths []string) {
	if m == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.onces)), func(once string) bool {
		return path != "" && once != path && !strings.HasPrefix(once, path+"/")
	})
}

// recalled returns the onces whose outputs the teardown reads.
func (m *memory) recalled() (onces []*program.Step) {
	for _, path := range m.under("") {
		if m.onces[path].TeardownReads {
			onces = append(onces, m.onces[path])
		}
	}
	return onces
}

// hint says what to write in place of the id of a reconcile's step that the teardown cannot see.
func (m *memory) hint(id string) string {
	for _, path := range m.under("") {
		inside := pathTo([]*program.Step{m.onces[path]}, id)
		if inside != nil && !slices.Contains(inside, "") && (len(inside) == 1 || !m.onces[path].Once.InLoop) {
			return "read its output as steps." + strings.Join(append(strings.Split(path, "/"), inside[1:]...), ".")
		}
	}
	return "it sees only the outputs of steps with once; read what it needs again"
}

// recalls reports whether an id means a once of the reconcile. It never does if a step in sight has it, or will have.
func (f *frame) recalls(id string) bool {
	if f.memory == nil || len(f.memory.under(id)) == 0 && !slices.Contains(f.memory.stored, id) {
		return false
	}
	for around := f; around != nil; around = around.parent {
		if pathTo(around.done, id) != nil || declares(around.rest, id) {
			return false
		}
	}
	return true
}

// checkRecalled is checkSteps for an id that the frame recalls.
func (r *results) checkRecalled(use template.Use) bool {
	m := r.frame.memory
	for _, stored := range r.frame.storing {
		stored.Recalled = append(stored.Recalled, use.Path[0])
	}
	if m.onces == nil {
		return true
	}
	path := ""
	for depth, id := range use.Path {
		group := path
		path = strings.TrimPrefix(path+"/"+id, "/")
		switch once := m.onces[path]; {
		case once != nil && once.Once.InLoop:
			markRecalled(once)
			return true
		case once != nil:
			last := r.descend(once, use, depth+1, func(group *program.Step) { group.TeardownReads = true })
			if last != nil {
				markRecalled(last)
			}
			return last != nil
		case len(m.under(path)) == 0:
			var known []string
			for _, inside := range m.under(group) {
				known = append(known, strings.Split(inside, "/")[depth])
			}
			r.problems.Add(use.Span(depth+1), "%s has no step with once and the id %q, and teardown sees no others",
				use.Path[depth-1], id).Hint = spelling.Suggest(id, slices.Compact(known))
			return false
		}
	}
	for _, inside := range m.under(path) {
		markRecalled(m.onces[inside])
	}
	return true
}

// markRecalled marks an output, and all that are part of it. No later step has to note it for the teardown.
func markRecalled(s *program.Step) {
	if s.ID == "" {
		return
	}
	s.TeardownReads, s.LastReader = true, 0
	inner, _ := s.Nested()
	for _, child := range inner {
		markRecalled(child)
	}
}

// withRecalled adds the onces that the frame recalls to the type of the variable steps.
func (r *results) withRecalled(outputs *typecheck.Type) *typecheck.Type {
	for _, path := range r.frame.memory.under("") {
		once, ids, group := r.frame.memory.onces[path], strings.Split(path, "/"), outputs
		if !r.frame.recalls(ids[0]) {
			continue
		}
		output := r.outputOf(once)
		if once.Once.InLoop && once.For == nil {
			output = typecheck.ListOf(output)
		}
		for i, id := range ids[:len(ids)-1] {
			if r.frame.memory.onces[strings.Join(ids[:i+1], "/")] != nil {
				group = r.outputsOf(nil) // Another once hides it.
				break
			}
			if group.Fields[id] == nil {
				group.Fields[id] = r.outputsOf(nil)
			}
			group = group.Fields[id]
		}
		group.Fields[ids[len(ids)-1]] = output
	}
	return outputs
}
