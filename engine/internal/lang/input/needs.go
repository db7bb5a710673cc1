package input

import (
	"reflect"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/step"
)

// Needs asks the step which calls it may make and what it gives, in a scope whose values are those of package partial.
// It reports false if the step is no step.Needer. It panics if the step does. The study gets the step's doubts.
func (in *Input) Needs(scope *expression.Scope, study *plugin.Study) (needs []plugin.Need, output any, says bool) {
	if in.template == nil {
		return in.ask(nil, study)
	}
	return in.ask(in.template.Estimate(scope), study)
}

// Study returns the step's output as far as the input shows it at load, and the mistakes that the step finds in that.
func (in *Input) Study() (output any, mistakes []error) {
	defer func() { _ = recover() }() // One that panics has declared nothing.
	var study plugin.Study
	_, output, _ = in.ask(in.Outline(), &study)
	return output, study.Mistakes
}

func (in *Input) needs(with any) (needs []plugin.Need, output any, says bool) {
	return in.ask(with, nil)
}

func (in *Input) ask(with any, study *plugin.Study) (needs []plugin.Need, output any, says bool) {
	declared := plugin.Declared{Study: study}
	variants := guess(with, in.shape, in.root, func() any { return in.definition.New() })
	for _, variant := range variants {
		needer, says := variant.(step.Needer)
		if !says {
			return nil, partial.Unknown, false
		}
		needer.Needs((*step.Needs)(plugin.NewNeeds(&declared)))
	}
	if len(variants) > 1 || len(declared.Outputs) != 1 {
		return declared.Needs, partial.Unknown, true
	}
	return declared.Needs, declared.Outputs[0], true
}

// A sortOfCall is as much of a declared call as compiling needs.
type sortOfCall struct {
	action plugin.Action
	kind   string
	kept   bool
}

// askOutline gives the calls that the step declares with its input as far as that is known at load. It panics if the step does.
func (in *Input) askOutline() (calls []sortOfCall, says bool) {
	needs, _, says := in.needs(in.Outline())
	return lo.UniqMap(needs, func(need plugin.Need, _ int) sortOfCall { return sortOfCall{need.Action, need.Kind, Keeps(need)} }), says
}

// AlwaysGivesOutput reports whether the step's Shape rules out that it finishes in a tick or once with nil.
func (in *Input) AlwaysGivesOutput() bool {
	shape := in.Shape()
	return len(shape.Keys) > 0 || shape.Output == step.OutputList || shape.Output == step.OutputManifests || shape.Output == step.OutputAsNamed && len(shape.Applies) > 0
}

// Keeps reports whether the object of a declared apply is sure to be kept, and so is never pruned.
func Keeps(apply plugin.Need) bool {
	return apply.Options.Keep || object.KeptBy(func(name string) string {
		return partial.Text(apply.Body, "metadata", "annotations", name)
	})
}

// Applying is what a use of a step is known to do with Call.Apply.
type Applying struct {
	// May is false only if the step declares its needs, and no apply is among them.
	May bool
	// Prunable is true if it declares an apply of an object that is not kept.
	Prunable bool
}

// Applying asks the step, with its input as far as that is known at load. A step that panics is taken to apply.
func (in *Input) Applying() (a Applying) {
	defer func() {
		if recover() != nil {
			a = Applying{May: true}
		}
	}()
	declares := in.definition.OnlyApplies || len(in.Shape().Applies) > 0 || in.definition.NewThing != nil
	calls, says := in.calls()
	if !says {
		return Applying{May: true, Prunable: declares}
	}
	a.May = declares
	for _, call := range calls {
		if call.action == plugin.Apply || call.action == plugin.Own {
			a.May, a.Prunable = true, a.Prunable || !call.kept
		}
	}
	return a
}

// SetsFields reports whether the step declares a Call.SetFields, with its input as far as that is known at load.
func (in *Input) SetsFields() bool {
	defer func() { _ = recover() }() // One that panics has declared nothing.
	calls, _ := in.calls()
	return slices.ContainsFunc(calls, func(call sortOfCall) bool { return call.action == plugin.SetFields })
}

// Shape is the step's own, or empty if it is no step.Shaped.
func (in *Input) Shape() (shape step.Shape) {
	defer func() { _ = recover() }() // One that panics has given none.
	if shaped, ok := in.definition.New().(step.Shaped); ok {
		shape = shaped.Shape()
	}
	return shape
}

// Manifests names the inputs that hold all that the step applies. It is empty if the step may apply anything else.
func (in *Input) Manifests() []string {
	if !in.definition.OnlyApplies {
		return nil
	}
	return in.Shape().Applies
}

// Outline is the input as far as it is known at load, in the values of package partial.
func (in *Input) Outline() any {
	if in.template == nil {
		return map[string]any{}
	}
	return in.template.Outline()
}

func (in *Input) Names() []string { return in.shape.names() }

// Trace says which steps' results bear on each input. The scope's values are those of package influence.
func (in *Input) Trace(scope *expression.Scope) *influence.Value {
	return in.withConnections(in.template.Trace(scope), func(c *Connection) *influence.Value {
		return c.template.Trace(outermost(scope))
	})
}

// withConnections adds what bears on the connections to the inputs that name one.
func (in *Input) withConnections(with *influence.Value, trace func(*Connection) *influence.Value) *influence.Value {
	var cause *influence.Cause
	for _, c := range in.connections {
		cause = influence.Join(cause, trace(c).All())
	}
	for _, f := range in.shape.fields {
		if cause != nil && f.shape.kind == connection {
			with = with.Set(f.Name, influence.Of(cause))
		}
	}
	return with
}

// BuildNames is like Build, but of each object to apply it computes only the apiVersion, kind, namespace and name. It
// reports false if that cannot be done.
func (in *Input) BuildNames(scope *expression.Scope) (step.Step, bool) {
	manifests := in.Manifests()
	if len(manifests) == 0 || in.template == nil {
		return nil, false
	}
	narrowed := *in
	narrowed.template = in.template.Without(func(path []string) bool {
		return slices.Contains(manifests, path[0]) && !slices.ContainsFunc(influence.IdentityPaths, func(identity []string) bool {
			shared := min(len(identity), len(path)-1)
			return slices.Equal(identity[:shared], path[1:][:shared])
		})
	})
	built, err := narrowed.Build(scope)
	return built, err == nil
}

// maxChoices is how many unknown booleans and pointers are tried both ways. Any further boolean is taken to be true,
// and any further pointer to be set.
const maxChoices = 10

// guess fills a new struct in each way that a partly known input may turn out, as step.Needer describes.
func guess(with any, s *shape, root *location, fresh func() any) (variants []any) {
	for way := []bool{}; ; {
		filled, g := fresh(), guesser{way: way, within: map[*shape]bool{}}
		g.fill(with, s, reflect.ValueOf(filled).Elem(), root)
		variants = append(variants, filled)
		// The next way is the same up to the last yes, which becomes a no. What follows depends on that, and is chosen anew.
		last := lo.LastIndexOf(g.way, true)
		if last < 0 {
			return variants
		}
		way = append(g.way[:last], false)
	}
}

// A guesser fills a step's struct from a value of package partial.
type guesser struct {
	// way says how to take each choice, and gains a yes for each further one. choices counts those that have been made.
	way     []bool
	choices int
	// within are the shapes being filled with unknowns, since a type may contain itself.
	within map[*shape]bool
}

func (g *guesser) choose() bool {
	if g.choices++; g.choices > maxChoices {
		return true
	}
	if g.choices > len(g.way) {
		g.way = append(g.way, true)
	}
	return g.way[g.choices-1]
}

func (g *guesser) fill(v any, s *shape, into reflect.Value, at *location) {
	maybe, mayBeAbsent := v.(partial.Maybe)
	_, isResolved := v.(resolved)
	named, isConnected := v.(connected)
	_, isText := v.(string)
	switch {
	case value.IsNil(v):
	case isConnected:
		g.connect(named, into)
	case isText && s.shorthand() != nil:
		into.FieldByIndex(s.shorthand().index).SetString(partial.Text(v))
	case s.kind == anything:
		into.Set(reflect.ValueOf(v))
	case isResolved || partial.Known(v) && s.kind != record:
		// Mistakes are ignored: a run that has one fails before it makes any call.
		(&decoder{env: &expression.Env{}}).decode(v, s, into, at)
	case mayBeAbsent:
		if g.choose() {
			g.fill(maybe.Value, s, into, at)
		}
	case !partial.IsUnknown(v):
		g.fillParts(v, s, into, at)
	case !g.within[s] && (s.kind != pointer || g.choose()):
		g.within[s] = true
		g.fillParts(v, s, into, at)
		delete(g.within, s)
	}
}

func (g *guesser) fillParts(v any, s *shape, into reflect.Value, at *location) {
	switch s.kind {
	case text:
		into.SetString(partial.Text(v))
	case files:
		into.Set(reflect.ValueOf(step.Files{Name: partial.Text(v)}))
	case boolean:
		into.SetBool(g.choose())
	case pointer:
		into.Set(reflect.New(s.element.typ))
		g.fill(v, s.element, into.Elem(), at)
	case record:
		for _, f := range s.fields {
			if !f.written || at.entry(f.Name).isWritten() {
				g.fill(partial.Field(v, f.Name), f.shape, into.FieldByIndex(f.index), at.entry(f.Name))
			}
		}
	case list:
		items, isList := v.([]any)
		if !isList {
			items = []any{partial.Unknown}
		}
		into.Set(reflect.MakeSlice(s.typ, len(items), len(items)))
		for i, item := range items {
			if s.element.kind != anything {
				item = partial.Present(item)
			}
			g.fill(item, s.element, into.Index(i), at.item(i, len(items)))
		}
	case dictionary:
		entries, isMap := v.(map[string]any)
		if !isMap {
			entries = partial.Open(map[string]any{})
		}
		into.Set(reflect.MakeMap(s.typ))
		for key, entry := range entries {
			element := reflect.New(s.element.typ).Elem()
			g.fill(entry, s.element, element, at.entry(key))
			into.SetMapIndex(reflect.ValueOf(key).Convert(s.typ.Key()), element)
		}
	default:
	}
}
