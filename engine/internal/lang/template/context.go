package template

import (
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

// A Context is what compiling needs to know about a place in a workflow. Methods return changed copies.
type Context struct {
	Problems *schema.Problems
	// Fixed holds the values of the Fixed variables.
	Fixed     *expression.Scope
	Functions Functions
	// Absent gives the message for a variable or function that is unknown here for a reason.
	Absent map[string]string
	// Refused gives the message for a function that may not be called here.
	Refused map[string]string
	// UnknownHint is the hint for an unknown variable that is near no other.
	UnknownHint string
	// Guarded is true if a run may never reach the place, or may go on after it fails. Nothing is then computed from
	// params at load, since a failure there need not be a mistake.
	Guarded bool
	// Lenient is true if a mistake hid the names of some variables, so that an unknown variable is not reported too.
	Lenient bool
	// Checker is nil unless types are checked too.
	Checker *typecheck.Checker
	// Shared means that the place is in a file of steps, which other workflows may use too.
	Shared bool
	// Supplied holds the types of the variables that the step at hand supplies to its input.
	Supplied map[string]*typecheck.Type

	variables []Variable
	// onlyFixed names the field at hand if it must be computed at load. outer is the number of variables declared
	// outside it, of which it may use only the Fixed ones.
	onlyFixed string
	outer     int
	// asWritten is true if nothing is to be computed at load, and no part dropped for a mistake. Types need that.
	asWritten bool
	// callers are the functions whose bodies lead here, and repeats how many times the parser has repeated their calls.
	callers, repeats int
	// inInput is true while an expression is compiled that is a whole value of a step's input.
	inInput bool
	// onlooker is the workflow's Checker where types are not followed. It is still told of names, and keeps results.
	onlooker *typecheck.Checker
	// gathered, if set, gains each expression that is compiled.
	gathered *[]*embedded
}

// A Variable is a name that is in scope.
type Variable struct {
	Name string
	// BuiltIn means that the engine supplies it, and not the author.
	BuiltIn bool
	// Fixed means that the value is known at load.
	Fixed bool
	// Subject means that the value comes from the cluster, so it does not depend on params and is never omit or null.
	Subject bool
	// Check, if set, sees each use. It returns false if the use has no meaning, which has been reported.
	Check func(Use) bool
	// Unset, if set, says whether a use of a Fixed variable reads a value that has not been given yet.
	Unset func(Use) bool
	// Type, if set, gives what is known of the value.
	Type func() *typecheck.Type
	// At is where the author named the variable, and In the node that names it and its siblings. That may be nil.
	At schema.Span
	In *schema.Node
	// Values are the values, as written, that the variable may be bound to.
	Values []*schema.Node
	// Current, if set, gives the Values of a variable that changes from step to step.
	Current func() []*schema.Node
}

// A Use is one mention of a variable.
type Use struct {
	// Path is the fields that are read from it, as far as they are constant.
	Path []string
	// Text is the expression from the variable's name on.
	Text string

	node   *schema.Node
	offset int
}

// Declare adds variables, which hide any others of their names.
func (c Context) Declare(variables ...Variable) Context {
	c.variables = slices.Concat(c.variables, variables)
	return c
}

// With declares variables about which nothing is known.
func (c Context) With(names ...string) Context {
	return c.Declare(lo.Map(names, func(name string, _ int) Variable { return Variable{Name: name} })...)
}

// Declared counts the variables, hidden ones too.
func (c Context) Declared() int { return len(c.variables) }

// Lookup returns the variable that a name means here.
func (c Context) Lookup(name string) (Variable, bool) {
	if i := c.index(name); i >= 0 {
		return c.variables[i], true
	}
	return Variable{}, false
}

// Under gives the context of what happens only if a condition holds.
func (c Context) Under(condition *Condition) Context {
	c.Guarded = c.Guarded || !condition.truth && !condition.expression.subjectOnly
	return c
}

// Within gives the context of a loop's body.
func (c Context) Within(loop *Loop) Context {
	for head := range loop.heads {
		c.Guarded = c.Guarded || !head.over.subjectOnly
		c.Lenient = c.Lenient || len(head.names) == 0
		c = c.withItem(head, head.over.result)
	}
	return c
}

// withItem declares a loop's variables, for a list or map of a type.
func (c Context) withItem(loop *Loop, over *typecheck.Type) Context {
	c = c.With(loop.names...)
	c.Checker.ListKeys(over)
	if len(loop.names) > 0 && !over.Never(typecheck.List|typecheck.Map) {
		c.variables[len(c.variables)-1].Type = over.Element
	}
	return c
}

func (c Context) index(name string) int {
	_, index, _ := lo.FindLastIndexOf(c.variables, func(v Variable) bool { return v.Name == name })
	return index
}

func (c Context) names() []string {
	return lo.Map(c.variables, func(v Variable, _ int) string { return v.Name })
}

// Observed gives a context in which see is told of each use of a variable that is in scope now.
func (c Context) Observed(see func(Variable, Use)) Context {
	c.variables = slices.Clone(c.variables)
	for i, variable := range c.variables {
		c.variables[i].Check = func(use Use) bool {
			see(variable, use)
			return variable.Check == nil || variable.Check(use)
		}
	}
	return c
}

// Typed makes a variable whose type is settled, though it may be unknown.
func Typed(name string, t *typecheck.Type, values ...*schema.Node) Variable {
	return Variable{Name: name, Type: func() *typecheck.Type { return t }, Values: values}
}

// NamedIn returns the variable with the place of its name, which is a key of a map.
func (v Variable) NamedIn(n *schema.Node) Variable {
	v.At, v.In = keyOf(n, v.Name).Span(), n
	return v
}

// TypeOfVariable returns what is known of the variable that a name means here. One that is not in scope is nil.
func (c Context) TypeOfVariable(name string) *typecheck.Type {
	switch variable, declared := c.Lookup(name); {
	case !declared && !c.Lenient:
		return typecheck.Nil
	case variable.Type == nil || c.Checker == nil:
		return nil
	default:
		return variable.Type()
	}
}

// ValuesOf returns the Values of the variable that a name means here.
func (c Context) ValuesOf(name string) []*schema.Node {
	variable, _ := c.Lookup(name)
	if variable.Current != nil && c.Checker != nil {
		return variable.Current()
	}
	return variable.Values
}
