package compile

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

// firingContext adds to a context what a frame in a tick or under once may use.
func (c *compiler) firingContext(context template.Context, f *frame) template.Context {
	if f.once {
		context.Refused = nil
	}
	if f.tick {
		context = withTick(context, c.checkFields("tick", "id", "number", "time"))
	}
	return context
}

// observe notes what the steps compiled in the returned context use of this one.
func observe(context template.Context) (template.Context, *program.Reads) {
	reads := &program.Reads{Variables: map[string]bool{}, Results: map[string]bool{}}
	return context.Observed(func(variable template.Variable, use template.Use) {
		switch {
		case !variable.BuiltIn:
			reads.Variables[variable.Name] = true
		case variable.Name != "steps" && variable.Name != "errors":
		case len(use.Path) == 0:
			reads.AllResults = true
		default:
			reads.Results[use.Path[0]] = true
		}
	}), reads
}

// once compiles a step's `once`, and makes inner the frame of what runs under it.
func (c *compiler) once(inner *frame, written schema.Step, s *program.Step) {
	n, sound := given(written.Origin, "once")
	if !has(written.Origin, "once") || sound && n.Plain() == false {
		return
	}
	at := keySpan(written.Origin, "once")
	s.Once = &program.Once{Path: inner.path}
	switch {
	case inner.once:
		c.problems.Add(at, "once is for a reconcile, and this step is already in a tick or under once")
	case s.ID == "" && !unsure(written.Origin, "id"):
		c.problems.Add(at, "once needs an id").Hint = "the id is what flowd remembers the step by"
	case c.onces[inner.path] != nil && s.ID != "":
		c.problems.Add(at, "another step with once is also remembered as %q", inner.path).Hint = "give this step, or a group around it, an id of its own"
	default:
		c.onces[inner.path] = s
	}
	if sound && n.Plain() != true {
		s.Once.Value = inner.context.Binding(n, "once")
	}
	inner.once, c.program.Durable = true, true
	inner.context, s.Once.Reads = observe(c.firingContext(inner.context, inner))
	if _, hidden := inner.context.Lookup("previous"); !hidden {
		inner.context = inner.context.Declare(template.Variable{Name: "previous"})
	}
	// It ends with the params that it began with, so nothing may be worked out from today's.
	inner.context.Guarded = true
}

func (c *compiler) timeout(context template.Context, written schema.Step, s *program.Step) {
	if written.Timeout == nil {
		return
	}
	s.Timeout, c.program.Durable = context.Input(written.Timeout, "timeout", nil), true
	switch sketch := s.Timeout.Sketch().(type) {
	case nil, template.Unknown, partial.Maybe:
	default:
		if _, err := value.PositiveDuration(sketch); err != nil {
			c.problems.Add(written.Timeout.Span(), "timeout: %v", err)
		}
	}
}

// keys gives each step of a list what its progress is stored under: its id, else its text. Repeats are numbered.
type keys map[string]int

func (k keys) of(written schema.Step) string {
	if written.ID != "" {
		return written.ID
	}
	return k.numbered("#" + shortHash(written.Node.Plain()))
}

func shortHash(plain any) string {
	text, _ := json.Marshal(plain) // Plain values always encode.
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:6])
}

func (k keys) numbered(key string) string {
	if k[key]++; k[key] > 1 {
		return fmt.Sprintf("%s.%d", key, k[key])
	}
	return key
}

func childPath(parent, id string) string { return strings.TrimPrefix(path.Join(parent, id), "/") }

// leaves returns the keys by which a group with no id is recognised after an edit.
func leaves(steps []*program.Step) (all []string) {
	for _, s := range steps {
		if s.ID == "" && s.Group != nil {
			all = slices.Concat(all, s.Group.Leaves)
		} else {
			all = append(all, s.Key)
		}
	}
	return all
}
