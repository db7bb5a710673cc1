// Package expression compiles and evaluates what is inside one ${{ }}. It does no I/O.
//
// expr parses the source and runs the program. In between, each operator and call is replaced by a
// function of this package, which gives it the language's rules for nil, numbers, limits and secrets.
package expression

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
)

// Expression is a compiled expression. It is safe for concurrent use.
type Expression struct {
	source     string
	program    *vm.Program
	references []Reference
	changing   map[string]int
	// calls are by their position in characters, which is how the parser counts.
	calls map[int]*Call
	// part is the node of the source that it stands for, unless that is the whole.
	part ast.Node
	// nodes is how many the compiled tree has.
	nodes int
	// hidesRandom means that what randomString gives is a secret.
	hidesRandom bool
}

// Reference is one use of a variable.
type Reference struct {
	Name string
	// Path is the fields read from it, up to the first that is not a constant string.
	Path []string
	// Offset is in bytes, in the source.
	Offset int
}

func (x *Expression) Source() string {
	if x.part != nil {
		return x.part.String()
	}
	return x.source
}

// Compiling takes about this much memory and work for each node.
const compileBytes, compileSteps = 400, 10_000

// Charge has a budget pay for the compiling. Its owner sees whether it has run out.
func (x *Expression) Charge(budget *Budget) {
	_, _ = budget.Spend(x.nodes*compileSteps), budget.Keep(x.nodes*compileBytes)
}

// References returns each use of a variable, in the order of the source. The caller must not change it.
func (x *Expression) References() []Reference { return x.references }

// ChangingFunctions may give another result for the same arguments.
var ChangingFunctions = []string{"now", "reached", "randomString", "withConditions"}

// Changing returns the byte offset of the first call of each of the ChangingFunctions that is called.
func (x *Expression) Changing() map[string]int { return x.changing }

// HidingRandom returns the same expression, but what its randomString gives is a secret from the start.
func (x *Expression) HidingRandom() *Expression {
	hiding := *x
	hiding.hidesRandom = true
	return &hiding
}

// Eval returns a normal value, which may be value.Omit or value.Null and may share data with scope.
// An error is one line that quotes no secret of the scope's Env.
func (x *Expression) Eval(scope *Scope) (any, error) {
	budget := scope.Env().Budget
	if err := budget.Spend(callSteps); err != nil {
		return nil, err
	}
	e := &evaluation{scope: scope, env: scope.Env(), maxSteps: budget.share(maxSteps), maxBytes: budget.share(maxBytes)}
	e.hidesRandom = x.hidesRandom
	result, err := x.run(e)
	if spent := budget.charge(e, result); err == nil && spent != nil {
		return nil, spent
	}
	return result, err
}

func (x *Expression) run(e *evaluation) (any, error) {
	machine := vm.VM{Stack: e.stack[:0], MemoryBudget: math.MaxInt} // The evaluation keeps the budget.
	result, err := machine.Run(x.program, e)
	if located, ok := errors.AsType[*file.Error](err); ok {
		// Its own text has a snippet of the source.
		err = cmp.Or(located.Prev, errors.New(e.env.Secrets.Mask(located.Message)))
	}
	if err != nil {
		return nil, err
	}
	if pieces, isText := result.(Pieces); isText {
		return pieces, nil
	}
	if e.mayRepeat {
		if _, err := e.weigh(result, 0); err != nil {
			return nil, err
		}
	}
	return normal(result)
}

// Truth reads a value as a condition. Nil is false, and nothing but a boolean is true.
func Truth(v any) (bool, error) {
	if truth, ok := v.(bool); ok || value.IsNil(v) {
		return truth, nil
	}
	comparison := "x != nil"
	switch v.(type) {
	case string:
		comparison = `x == "true"`
	case int, int64, float64:
		comparison = "x > 0"
	case []any, map[string]any:
		comparison = "len(x) > 0"
	}
	return false, fmt.Errorf("a condition must be true or false, not %s; compare it, as in %s", value.TypeName(v), comparison)
}

// Env is what the expressions of one run share.
type Env struct {
	// Now is the engine's clock. Without one, now() fails.
	Now func() time.Time
	// Reached answers reached(). If it is nil, the time is compared with Now.
	Reached func(time.Time) bool
	// Random gives the bytes of randomString(). Without it that fails.
	Random func(n int) []byte
	// Secrets gains whatever an expression makes from the text in it. It may be nil.
	// Expressions that share one must not be evaluated at the same time.
	Secrets *secret.Set
	// Budget is charged for each evaluation. It may be nil, and is no safer to share than Secrets.
	Budget *Budget
	// NilSearch is set while an input that has failed is searched for its other nils. It is how much more may be looked at.
	NilSearch *int
}

// A Gapped is the value of a variable that may lack some parts, which it is an error to read.
type Gapped interface {
	// Reach follows some of the fields that are read from the variable. It returns a normal value and the other fields.
	Reach(name string, path []string) (v any, rest []string, err error)
}

// Scope is an immutable set of variables. Their values must be Gapped or normal: see value.Normalize.
type Scope struct {
	env    *Env
	parent *Scope
	name   string
	value  any
	get    func() any
}

// NewScope returns a scope with no variables. A nil env has no clock and no secrets.
func NewScope(env *Env) *Scope {
	if env == nil {
		env = &Env{}
	}
	return &Scope{env: env}
}

// With returns a scope with one more variable, which hides any other of its name.
func (s *Scope) With(name string, v any) *Scope {
	return &Scope{env: s.env, parent: s, name: name, value: v}
}

// WithFunc is like With, but calls get each time the variable is read.
func (s *Scope) WithFunc(name string, get func() any) *Scope {
	return &Scope{env: s.env, parent: s, name: name, get: get}
}

// In returns a scope with the same variables and another Env.
func (s *Scope) In(env *Env) *Scope { return &Scope{env: env, parent: s} }

// UpTo returns the scope without the variables that came after the first of a name. With none of that name it keeps all.
func (s *Scope) UpTo(name string) *Scope {
	first := s
	for outer := s; outer.parent != nil; outer = outer.parent {
		if outer.name == name {
			first = outer
		}
	}
	return first.In(s.env)
}

func (s *Scope) Env() *Env { return s.env }

// Lookup returns a variable's value. An expression reads one that is not found as nil.
func (s *Scope) Lookup(name string) (any, bool) {
	for ; s.parent != nil; s = s.parent {
		if s.name != name {
			continue
		}
		if s.get != nil {
			return s.get(), true
		}
		return s.value, true
	}
	return nil, false
}
