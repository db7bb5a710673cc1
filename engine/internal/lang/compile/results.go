package compile

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// results resolves the uses of steps.<id> and errors.<id>, and marks what they read.
type results struct {
	problems *schema.Problems
	// frame is the innermost list of steps that is being compiled.
	frame *frame
	// unreadable holds the steps whose content a problem hides, so that a use of it is not reported too.
	unreadable map[*program.Step]bool
	// types and lets hold the type of each plugin's and each let's output, and groups those of groups once worked out.
	types  map[*program.Plugin]*typecheck.Type
	lets   map[*program.Let]*typecheck.Type
	groups map[*program.Step]*typecheck.Type
	// declared holds that of each declared file's, unless a problem hides some of it.
	declared map[*program.File]*typecheck.Type
	// written holds what writtenOutput has given.
	written map[*program.Step]*schema.Node
	// read holds the steps whose outputs the step being compiled reads.
	read []*program.Step
	// finallies counts those around the step being compiled.
	finallies int
}

func (r *results) variables() []template.Variable {
	visible := perStep(r, func() *typecheck.Type { return r.withRecalled(r.outputsOf(r.frame.visible())) })
	written := perStep(r, func() []*schema.Node { return []*schema.Node{r.writtenOutputs(r.frame.visible())} })
	return []template.Variable{
		{Name: "steps", BuiltIn: true, Check: r.checkSteps, Type: visible, Current: written},
		{Name: "errors", BuiltIn: true, Check: r.checkErrors, Type: perStep(r, r.errorsType)},
	}
}

// perStep returns a function that computes anew only when other steps are visible.
func perStep[T any](r *results, compute func() T) func() T {
	var last T
	var in *frame
	var done int
	return func() T {
		if count := len(lo.FromPtr(r.frame).done); in == nil || in != r.frame || done != count {
			last, in, done = compute(), r.frame, count
		}
		return last
	}
}

// markRead marks the outputs of these steps, and all that are part of them.
func markRead(steps ...*program.Step) (marked []*program.Step) {
	for _, s := range steps {
		if s.ID != "" {
			s.OutputRead = true
			inner, _ := s.Nested()
			marked = append(append(marked, s), markRead(inner...)...)
		}
	}
	return marked
}

// beginReader is called before a step is compiled, and its result afterwards, with the ordinal of the last step in it.
func (r *results) beginReader(reader *program.Step) (end func(last int)) {
	outer := r.read
	r.read = nil
	return func(last int) {
		if reader.Let != nil {
			// Any later step may use the names that it binds.
			last = math.MaxInt
		}
		for _, s := range r.read {
			if r.finallies == 0 {
				s.LastReader = max(s.LastReader, last)
			}
		}
		r.read = outer
	}
}

func withID(steps []*program.Step, id string) *program.Step {
	return lo.FindOrElse(steps, nil, func(s *program.Step) bool { return s.ID == id && id != "" })
}

func ids(steps []*program.Step) []string {
	return lo.FilterMap(steps, func(s *program.Step, _ int) (string, bool) { return s.ID, s.ID != "" })
}

// checkSteps resolves a use of `steps`, and marks every output that it may read. Pruning relies on those marks.
func (r *results) checkSteps(use template.Use) bool {
	if len(use.Path) == 0 {
		r.read = append(r.read, markRead(r.frame.visible()...)...)
		return true
	}
	if r.frame.recalls(use.Path[0]) {
		return r.checkRecalled(use)
	}
	s := r.descend(r.resolve(use), use, 1, func(group *program.Step) { group.OutputRead = true })
	if s != nil {
		r.read = append(r.read, markRead(s)...)
	}
	return s != nil
}

// descend follows a use from a step, which its first fields name, to the one whose whole output it may read. It tells
// through of each group on the way, and returns nil if there is no such step.
func (r *results) descend(s *program.Step, use template.Use, depth int, through func(*program.Step)) *program.Step {
	for ; s != nil; depth++ {
		inner, isGroup := s.Nested()
		if s.For != nil || depth == len(use.Path) {
			break
		}
		if outputs := r.declared[s.File]; outputs != nil && !slices.Contains(outputs.FieldNames(), use.Path[depth]) {
			r.problems.Add(use.Span(depth+1), "%s has no output %q", s.Written.Uses, use.Path[depth]).Hint =
				cmp.Or(spelling.Suggest(use.Path[depth], outputs.FieldNames()), `add it to the file's "outputs"`)
			return nil
		}
		if !isGroup {
			break
		}
		through(s)
		id, group := use.Path[depth], s
		if s = withID(inner, id); s == nil && !r.unreadable[group] {
			r.problems.Add(use.Span(depth+1), "%s has no step with the id %q", group.ID, id).Hint =
				spelling.Suggest(id, ids(inner))
		}
	}
	return s
}

func (r *results) checkErrors(use template.Use) bool {
	if len(use.Path) == 0 {
		for _, s := range r.frame.visible() {
			s.ErrorRead = true
		}
		return true
	}
	switch s := r.resolve(use); {
	case s == nil:
	case !s.Continue && !r.unreadable[s]:
		r.problems.Add(use.Span(1), "errors.%s is never set, since a failure of that step stops the run", s.ID).Hint =
			"give the step onError: continue"
	case len(use.Path) > 1:
		r.problems.Add(use.Span(2), "errors.%s is a message, and has no fields", s.ID)
	default:
		s.ErrorRead = true
		return true
	}
	return false
}

// resolve returns the step that steps.<id> or errors.<id> means, or says why there is none.
func (r *results) resolve(use template.Use) *program.Step {
	id := use.Path[0]
	if s := r.frame.find(id); s != nil {
		return s
	}
	visible := r.frame.visible()
	top, later, lostID := r.frame, false, false
	for f := r.frame; f != nil; f = f.parent {
		top, later, lostID = f, later || declares(f.rest, id), lostID || f.lostID
	}
	switch path := pathTo(visible, id); {
	case path != nil:
		problem := r.problems.Add(use.Span(1), "step %q is inside a group, and not visible here", id)
		if strings.HasPrefix(use.Text, "errors") {
			problem.Hint = "give the group an id and onError: continue, and read its error"
		} else if slices.Contains(path, "") {
			problem.Hint = "give the group an id, and read steps.<group>." + id
		} else {
			problem.Hint = "write steps." + strings.Join(path, ".")
		}
	case later:
		r.problems.Add(use.Span(1), "step %q has not finished at this point", id).Hint =
			"a step sees only the steps before it"
	case top.memory != nil && pathTo(top.memory.steps, id) != nil:
		r.problems.Add(use.Span(1), "teardown cannot see step %q", id).Hint = top.memory.hint(id)
	case !lostID:
		problem := r.problems.Add(use.Span(1), "no step has the id %q", id)
		known := ids(visible)
		for _, once := range top.memory.under("") {
			first, _, _ := strings.Cut(once, "/")
			known = append(known, first)
		}
		problem.Hint = spelling.Suggest(id, lo.Uniq(known))
		if len(top.using) > 0 && spelling.Nearest(id, known) == "" {
			problem.Hint = `a file sees only its own steps; pass the value in "with"`
		}
	}
	return nil
}

// pathTo returns the ids that lead to a step, ending with its own, or nil.
func pathTo(steps []*program.Step, id string) []string {
	for _, s := range steps {
		if s.ID == id {
			return []string{id}
		}
		inner, _ := s.Nested()
		if path := pathTo(inner, id); path != nil {
			return append([]string{s.ID}, path...)
		}
	}
	return nil
}

func declares(steps []schema.Step, id string) bool {
	return slices.ContainsFunc(steps, func(s schema.Step) bool { return s.ID == id || declares(s.Steps, id) })
}

// writtenOutputs is a map, by id, of the outputs that the author has written out: a let's values, or an input that a
// step passes on.
func (r *results) writtenOutputs(steps []*program.Step) *schema.Node {
	if r.written == nil {
		r.written = map[*program.Step]*schema.Node{}
	}
	outputs := &schema.Node{Kind: schema.Map}
	for _, s := range steps {
		id, hasID := given(s.Written.Origin, "id")
		if !hasID {
			continue
		}
		if _, known := r.written[s]; !known {
			r.written[s] = r.writtenOutput(s)
		}
		outputs.Entries = append(outputs.Entries, schema.Entry{Key: id, Value: r.written[s]})
	}
	return outputs
}

func (r *results) writtenOutput(s *program.Step) *schema.Node {
	if inner, isGroup := s.Nested(); isGroup {
		return r.writtenOutputs(inner)
	}
	if outputs := s.File.Outputs(); outputs != nil {
		return outputs.Written.Let
	}
	if s.Plugin != nil && s.Plugin.Input != nil {
		return s.Written.With.Get(s.Plugin.Input.PassedOn())
	}
	return s.Written.Let
}

// outputsOf is the type of some steps' outputs by id. It is open, since checkSteps reports an unknown id.
func (r *results) outputsOf(steps []*program.Step) *typecheck.Type { return byID(steps, r.outputOf) }

func (r *results) errorsType() *typecheck.Type {
	caught := lo.Filter(r.frame.visible(), func(s *program.Step, _ int) bool { return s.Continue })
	return byID(caught, func(*program.Step) *typecheck.Type { return typecheck.Of(typecheck.String) })
}

func byID(steps []*program.Step, typeOf func(*program.Step) *typecheck.Type) *typecheck.Type {
	t := typecheck.WrittenMap(schema.Span{})
	for _, s := range steps {
		if _, taken := t.Fields[s.ID]; s.ID != "" && !taken {
			id, _ := s.Written.Field("id")
			t.Put(s.ID, id.Value.Span(), typeOf(s))
		}
	}
	t.Open = true
	return t
}

func (r *results) outputOf(s *program.Step) *typecheck.Type {
	output := cmp.Or(r.types[s.Plugin], r.lets[s.Let], r.declared[s.File], r.groups[s])
	if inner, isGroup := s.Nested(); isGroup && output == nil {
		output = r.outputsOf(inner)
		output.Open, output.Declared, r.groups[s] = r.unreadable[s], true, output
	}
	if s.For != nil {
		return typecheck.ListOf(output)
	}
	return output
}
