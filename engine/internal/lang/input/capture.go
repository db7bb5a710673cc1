package input

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/syntax"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// A resolved is the finished value of a step.Lazy, File or Finalizer. It stands in the template's result until the
// decoder stores it.
type resolved struct {
	value any
	// failure is set instead if the input was wrong at load, in a step that may never run.
	failure *mistake
}

func (d *decoder) store(t resolved, into reflect.Value, s *shape) bool {
	switch {
	case t.failure != nil && d.env == nil:
		d.incomplete = true
		return false
	case t.failure != nil:
		d.mistakes = append(d.mistakes, *t.failure)
		return false
	}
	for ; s.kind == pointer; s, into = s.element, into.Elem() {
		into.Set(reflect.New(s.element.typ))
	}
	into.Set(reflect.ValueOf(t.value).Convert(s.typ))
	return true
}

// A guide leads the template compiler to the inputs that are not ordinary values.
type guide struct {
	shape    *shape
	vars     []string
	use      *Use
	syntaxes syntaxes
	// ignoreFile is that of the field.
	ignoreFile string
	// connections gathers those that the input names.
	connections *[]*Connection
}

// into is the guide for a part of the value.
func (g guide) into(part *shape, vars []string, in syntaxes) guide {
	g.shape, g.vars, g.syntaxes = part.pointee(), vars, in
	return g
}

func (g guide) Syntax() syntax.Syntax { return g.syntaxes[""] }

func (g guide) KeepsNull(name string) bool {
	f := g.shape.field(name)
	return f != nil && f.keepsNull
}

func (g guide) Key(name string) template.Guide {
	if f := g.shape.field(name); f != nil {
		g.ignoreFile = f.ignoreFile
		return g.into(f.shape, f.Vars, f.syntaxes)
	}
	if g.shape.kind == dictionary {
		return g.into(g.shape.element, g.vars, syntaxes{"": g.syntaxes[name]})
	}
	// A misspelt name of a Lazy is followed as if it were right, so that its variables are not reported as unknown too.
	if f := g.shape.field(spelling.Nearest(name, g.shape.names())); f != nil && f.shape.pointee().kind == lazy {
		return g.into(f.shape, f.Vars, nil)
	}
	return nil
}

func (g guide) Item() template.Guide {
	if g.shape.kind != list {
		return nil
	}
	return g.into(g.shape.element, g.vars, g.syntaxes)
}

func (g guide) Capture(c template.Context, n *schema.Node, path string) func(*expression.Scope) any {
	if g.use == nil {
		return nil // A connection holds only ordinary values.
	}
	var result any
	switch g.shape.kind {
	case connection:
		return g.connection(c, n, path)
	case lazy:
		return g.lazy(c, n, path)
	case file:
		result = named(c, n, path, func(name string) (any, error) {
			text, err := g.use.ReadFile(name)
			return step.File{Name: name, Text: text}, err
		})
	case files:
		if isURL(n.Written()) {
			return nil
		}
		result = named(c, n, path, func(name string) (any, error) {
			if isURL(name) {
				return step.Files{Name: name}, nil
			}
			content, err := g.use.ReadFiles(name, g.ignoreFile)
			return step.Files{Name: name, Content: content}, err
		})
	case finalizer:
		result = named(c, n, path, func(name string) (any, error) {
			err := checkFinalizer(name)
			if err == nil {
				g.use.OwnFinalizer(name, n.Span())
			}
			return step.Finalizer(name), err
		})
	default:
		return nil
	}
	return func(*expression.Scope) any { return result }
}

func (g guide) lazy(c template.Context, n *schema.Node, path string) func(*expression.Scope) any {
	root := &location{node: n, place: template.Place{Span: n.Span(), Path: path}}
	uses := map[string]bool{}
	for _, name := range g.vars {
		variable := template.Typed(name, c.Supplied[name])
		variable.Check = func(template.Use) bool {
			uses[name] = true
			return true
		}
		c = c.Declare(variable)
	}
	var eval func(*expression.Scope) (any, error)
	if g.shape.element.kind == boolean {
		condition := c.Condition(n, path)
		eval = func(scope *expression.Scope) (any, error) { return condition.Eval(scope) }
	} else {
		compiled := c.Input(n, path, nil)
		eval = compiled.Eval
		if sketch, d := compiled.Sketch(), new(decoder); sketch != nil {
			d.decode(sketch, g.shape.element, reflect.New(g.shape.element.typ).Elem(), root)
			d.report(c.Problems)
		}
	}
	return func(outer *expression.Scope) any {
		return resolved{value: plugin.NewLazy(uses, func(vars map[string]any, into any) error {
			scope := outer
			for _, name := range g.vars {
				normal, err := value.Normalize(vars[name])
				if err != nil {
					return root.place.Errorf("variable %s: %w", name, err)
				}
				scope = scope.With(name, normal)
			}
			result, err := eval(scope)
			if err != nil || result == nil {
				return err
			}
			d := decoder{env: scope.Env()}
			d.decode(result, g.shape.element, reflect.ValueOf(into).Elem(), root)
			return d.err()
		})}
	}
}

// isURL reports whether a text begins with a scheme, and not with an expression that may give one.
func isURL(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && scheme != "" && strings.Trim(strings.ToLower(scheme), "abcdefghijklmnopqrstuvwxyz") == ""
}

// named computes an input that is a name, and resolves it.
func named(c template.Context, n *schema.Node, path string, resolve func(name string) (any, error)) any {
	computed, ok := c.Constant(n, path)
	if !ok {
		return template.Unknown{}
	}
	if value.IsNil(computed) {
		return value.Omit
	}
	name, isText := computed.(string)
	err := fmt.Errorf("must be a string, not %s", TypeName(computed))
	if isText {
		computed, err = resolve(name)
	}
	switch {
	case err == nil:
		return resolved{value: computed}
	case errors.Is(err, ErrReported):
		return template.Unknown{}
	case c.Guarded && strings.Contains(n.Written(), "${{"):
		return resolved{failure: &mistake{place: template.Place{Span: n.Span(), Path: path}, message: err.Error()}}
	}
	c.Problems.Add(n.Span(), "%s: %v", path, err)
	return template.Unknown{}
}

func checkFinalizer(name string) error {
	switch {
	case name == "orphan" || name == "foregroundDeletion":
		return fmt.Errorf("the finalizer %q belongs to Kubernetes' garbage collector", name)
	case strings.HasPrefix(name, "flowd.dev/"):
		return fmt.Errorf("finalizers under flowd.dev/ are the engine's own, so %q needs another domain", name)
	case len(validation.IsQualifiedName(name)) > 0:
		return fmt.Errorf("%q is not a finalizer's name, which is like example.com/cleanup "+
			"with at most 63 characters after the slash", name)
	}
	return nil
}
