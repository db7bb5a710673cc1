// Package template compiles a workflow's values, conditions and loops: YAML with ${{ }} and directives.
// It knows no step, and no variable by name.
//
// Compiling reports problems and goes on. What it returns after one must not be run.
package template

import (
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/syntax"
	"flowd.dev/flowd/schema"
)

// A Template is a compiled value. It is safe for concurrent use.
type Template struct {
	root    part
	binding bool
	node    *schema.Node
	path    string
	// weight is what each evaluation is charged for the parts that are written out.
	weight int
	// values is how many keys, items and values are written in it.
	values int
	// fallback, unless it is nil, stands in for a result that is nil or omit.
	fallback any
}

// OrElse returns a binding that gives a fixed value where this one gives nil or omit.
func (t *Template) OrElse(fallback any) *Template {
	defaulted := *t
	defaulted.fallback = fallback
	return &defaulted
}

// A part of a template gives a value, or value.Omit to have its key or item left out.
type part interface {
	eval(*expression.Scope) (any, error)
}

// A Guide follows the compiler down a plugin's input, and takes over the parts that are not ordinary values.
type Guide interface {
	// Key and Item return the guide for a part of this value, or nil.
	Key(name string) Guide
	Item() Guide
	// KeepsNull reports whether the maps under a key keep a written null as value.Null, apart from a nil.
	KeepsNull(name string) bool
	// Syntax returns that of this value's text, or nil.
	Syntax() syntax.Syntax
	// Capture compiles this value itself, or returns nil. The function's result stands in the value's place.
	Capture(c Context, n *schema.Node, path string) func(*expression.Scope) any
}

// Input compiles a plugin's input, or the like. An expression that gives nil is an error there, and the result is
// plain JSON values. The guide may be nil.
func (c Context) Input(n *schema.Node, path string, guide Guide) *Template {
	return compiler{Context: c, guide: guide}.template(n, path)
}

// Binding compiles the value of a variable. Unlike an input, it may hold nil and times, and may be omit or null.
func (c Context) Binding(n *schema.Node, path string) *Template {
	return compiler{Context: c, binding: true}.template(n, path)
}

// Fixed is a binding that always gives one value, which was computed from a node.
func Fixed(v any, n *schema.Node) *Template {
	return &Template{root: constant{value: v}, binding: true, node: n}
}

// Expression is Binding for a string that is one expression, with or without ${{ }}, or text that begins with one.
func (c Context) Expression(n *schema.Node) *Template {
	text, _ := n.Text()
	source, isWhole := piece{text: text, isExpression: true}, true
	if strings.HasPrefix(strings.TrimSpace(text), opening) {
		pieces, _ := split(text)
		source, isWhole = only(pieces)
	}
	if !isWhole {
		return c.Binding(n, "")
	}
	return &Template{root: whole{embedded: c.embed(n, source, ""), allowNil: true, alias: true}, binding: true, node: n}
}

// Span is where the value was written.
func (t *Template) Span() schema.Span { return t.node.Span() }

// Constant computes a field that may use only Fixed variables. The result is value.Omit if the field is to be left out.
// If it is not ok, the node is nil or the cause has been reported.
func (c Context) Constant(n *schema.Node, path string) (result any, ok bool) {
	if n == nil {
		return nil, false
	}
	before := c.Problems.Len()
	c.Guarded, c.onlyFixed, c.outer = false, path, len(c.variables)
	root := compiler{Context: c}.weighing().value(n, path)
	if c.Problems.Len() > before {
		return nil, false
	}
	result, err := root.eval(c.Fixed)
	Report(c.Problems, err)
	return nullAsNil(result), err == nil
}

// Eval computes the value, which shares data with the template and the scope. Its error is Terminal.
// An input that is left out as a whole is nil.
func (t *Template) Eval(scope *expression.Scope) (any, error) {
	result, err := t.eval(scope)
	switch {
	case err != nil && !t.binding:
		return nil, t.withOtherNils(err, scope)
	case err != nil || !t.binding && value.IsNil(result):
		return nil, err
	case t.fallback != nil && (result == nil || result == value.Omit):
		return t.fallback, nil
	}
	return result, nil
}

func (t *Template) eval(scope *expression.Scope) (any, error) {
	if err := scope.Env().Budget.Keep(t.weight); err != nil {
		return nil, Place{t.Span(), t.path}.wrap(err)
	}
	return t.root.eval(scope)
}

func nullAsNil(v any) any {
	if v == value.Null {
		return nil
	}
	return v
}

// A constant is built once and shared by every run.
type constant struct {
	value any
	// node is set for a scalar that is written out.
	node *schema.Node
}

func (c constant) eval(*expression.Scope) (any, error) { return c.value, nil }

// broken is a part whose problem has been reported. It behaves as an expression that did not compile.
var broken part = whole{embedded: &embedded{}}

// captured is a part that a Guide took over.
type captured struct {
	get   func(*expression.Scope) any
	fixed *expression.Scope
	// expressions are all that are in it.
	expressions []*embedded
}

func (c captured) eval(scope *expression.Scope) (any, error) { return c.get(scope), nil }

// A compiler is a Context and the rules for the value at hand.
type compiler struct {
	Context
	binding bool
	// merging is set for the operand of $merge, where nil is empty.
	merging bool
	// keepsNull is as in Guide.
	keepsNull bool
	guide     Guide
	weight    *int
}

func (c compiler) value(n *schema.Node, path string) part {
	if c.Problems.Len() > MaxProblems {
		return broken
	}
	*c.weight += valueBytes + len(n.Written())
	if c.guide != nil && n.Kind != schema.Invalid {
		inner := c.Context
		inner.gathered = new([]*embedded)
		if get := c.guide.Capture(inner, n, path); get != nil {
			return captured{get, c.Fixed, *inner.gathered}
		}
	}
	switch n.Kind {
	case schema.Scalar:
		if text, ok := n.Text(); ok {
			return c.text(n, text, path)
		}
		return constant{n.Value, n}
	case schema.List:
		return c.list(n, path)
	case schema.Map:
		if loop := keyOf(n, forDirective); loop != nil && !c.asWritten {
			c.Problems.Add(loop.Span(), "$for repeats a list item, and this map is not one").Hint =
				`begin the item with "- $for:"; to build a map, put such a list under $merge`
			return broken
		}
		return c.directed(n, path)
	case schema.Null, schema.Invalid:
	}
	return broken
}

// foldIf computes a part at load, if it is fixed. If that fails in a Guarded place, the part is kept and fails in the
// run that reaches it.
func (c compiler) foldIf(fixed bool, p part) part {
	if !fixed || c.asWritten {
		return p
	}
	result, err := p.eval(c.Fixed)
	switch {
	case err == nil:
		switch p.(type) {
		case whole, joined:
			weight, _ := c.Fixed.Env().Budget.Weigh(result) // Evaluating it has shown that it fits.
			*c.weight += weight
		}
		return constant{value: result}
	case c.Guarded:
		return p
	}
	Report(c.Problems, err)
	return broken
}

func isConstant(p part) bool {
	_, ok := p.(constant)
	return ok
}

const (
	// maxItems is the most items that one loop may have.
	maxItems = 100_000
	// MaxProblems is the number at which compiling stops, since finding the hint for each problem is slow.
	MaxProblems = 500
	// valueBytes is about what one key, item or value takes, apart from its text.
	valueBytes = 100
)

// weighing gives a compiler that counts, from zero, the memory of the parts that it compiles. Each evaluation charges a
// run's budget for that, and for the results of the expressions.
func (c compiler) weighing() compiler {
	c.weight = new(int)
	return c
}

func valuesIn(n *schema.Node) int {
	values := 1
	for _, item := range n.Items {
		values += valuesIn(item)
	}
	for _, entry := range n.Entries {
		values += 1 + valuesIn(entry.Value)
	}
	return values
}

func (c compiler) template(n *schema.Node, path string) *Template {
	c = c.weighing()
	t := &Template{root: c.value(n, path), binding: c.binding, node: n, path: path, values: valuesIn(n)}
	if alias, isWhole := t.root.(whole); isWhole && t.binding {
		// Another name for a value costs nothing.
		alias.alias = true
		t.root = alias
	} else if !t.binding || !isConstant(t.root) {
		t.weight = *c.weight
	}
	return t
}
