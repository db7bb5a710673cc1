package template

import (
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// maxCallers bounds the nesting of calls.
const maxCallers = 50

// A Function is one that the workflow defines.
type Function struct {
	Name       string
	Parameters []string
	// Places are those of the parameters.
	Places []schema.Span
	// Signature is the key that it is written under.
	Signature, Body *schema.Node
	// Sees are the functions that its body may call.
	Sees Functions
}

// Functions are those of the workflow that may be called at some place.
type Functions struct {
	ByName map[string]*Function
	// Incomplete is true if a mistake hid some, so that an unknown one is not reported too.
	Incomplete bool
	// Admit is told of each call, and how many copies of the body it counts for. If it refuses one, the cause has been
	// reported. If it is nil, no body is compiled, and an expression with a call must not be evaluated.
	Admit func(f *Function, copies int, at schema.Span) bool
}

func (fs Functions) parameters(name string) ([]string, bool) {
	if f := fs.ByName[name]; f != nil {
		return f.Parameters, true
	}
	return nil, false
}

func (fs Functions) advise(unknown string) string {
	all := slices.Concat(slices.Sorted(maps.Keys(fs.ByName)), expression.Functions())
	if len(fs.ByName) > 0 && spelling.Nearest(unknown, all) == "" {
		return `define it under "functions", or list its file under "imports" here`
	}
	return spelling.Suggest(unknown, all)
}

// Inside gives the context of a function's body, with a variable for each parameter. It has no Checker.
func (c Context) Inside(f *Function) Context {
	const impure = "a function is pure, and cannot use %s(); call that outside, and pass the result"
	inner := Context{
		Problems: c.Problems, Fixed: c.Fixed, Functions: f.Sees, Shared: true, callers: c.callers + 1, repeats: c.repeats,
		onlooker:    c.anyChecker(),
		UnknownHint: "a function sees only its parameters; add one, and pass the value",
	}
	inner.Functions.Admit = c.Functions.Admit
	inner = inner.WithoutClock(impure).With(f.Parameters...)
	for i, at := range f.Places {
		inner.variables[i].At, inner.variables[i].In = at, f.Signature
	}
	return inner
}

// expandCalls compiles a function's body anew for each call, as a file of steps is for each use. What is learnt of
// where its text goes, and of which of it is secret, then holds for that call alone.
func (c Context) expandCalls(e *embedded, compiled *expression.Expression) (sound bool) {
	if c.Functions.Admit == nil {
		e.fixed = false
		return true
	}
	before, sound, results := c.Problems.Len(), true, compiled.Results()
	for _, call := range compiled.Calls() {
		f, start := c.Functions.ByName[call.Name], e.source.offset+call.Offset
		inner, at := c.Inside(f), e.node.Within(start, start+len(call.Name))
		inner.Guarded, inner.repeats = true, max(1, c.repeats)*call.Repeats
		switch {
		case inner.callers > maxCallers:
			c.Problems.Add(at, "functions call one another more than %d levels deep", maxCallers)
		case c.Functions.Admit(f, inner.repeats, at):
			call.Callee = inner.callee(f, c.inInput && results[call])
		default:
			sound = false
		}
	}
	return sound && c.Problems.Len() == before
}

// A callee is the body of a function, compiled for one call.
type callee struct {
	parameters []string
	body       *Template
}

// callee compiles a body. If its result goes straight into a step's input, it takes no more nils than that does.
func (c Context) callee(f *Function, inInput bool) *callee {
	if !inInput {
		return &callee{f.Parameters, c.Binding(f.Body, f.Name)}
	}
	body := compiler{Context: c}.template(f.Body, f.Name)
	if w, isWhole := body.root.(whole); isWhole {
		// Whether the result as a whole may be nil is for the caller to say.
		w.allowNil = true
		body.root = w
	}
	return &callee{f.Parameters, body}
}

func withArguments[V any](c *callee, env *expression.Env, arguments []V) *expression.Scope {
	scope := expression.NewScope(env)
	for i, name := range c.parameters {
		scope = scope.With(name, arguments[i])
	}
	return scope
}

// Eval looks for the body's other nils only when its caller is doing so. If each failure began a search, the work would
// double with each level of calls.
func (c *callee) Eval(env *expression.Env, arguments []any) (any, error) {
	if env.NilSearch == nil {
		return c.body.eval(withArguments(c, env, arguments))
	}
	plain := *env
	plain.NilSearch = nil
	result, err := c.body.eval(withArguments(c, &plain, arguments))
	if err != nil && !c.body.binding && goesOn(env, c.body.values) {
		err = c.body.withOtherNils(err, withArguments(c, env, arguments))
	}
	return result, err
}

func (c *callee) Trace(arguments []*influence.Value) *influence.Value {
	return c.body.Trace(withArguments(c, nil, arguments))
}

func (c *callee) Origin(arguments []*influence.Value) *influence.Value {
	return c.origin(arguments, nil)
}

func (c *callee) origin(arguments []*influence.Value, seams *Seams) *influence.Value {
	return c.body.Origin(withArguments(c, nil, arguments), seams)
}

func (c *callee) estimate(env *expression.Env, arguments []any) any {
	return c.body.Estimate(withArguments(c, env, arguments))
}
