package expression

import (
	"time"

	"flowd.dev/flowd/engine/internal/data/secret"
)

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
}

// Scope is an immutable set of variables. Their values must be normal: see value.Normalize.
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
