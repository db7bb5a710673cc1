package input

import (
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// A Connection is an entry of spec.connections, compiled for the struct that a step wants it in.
type Connection struct {
	name     string
	shape    *shape
	template *template.Template
	root     *location
}

// A Settings is the type of a step.Connection's settings.
type Settings struct{ shape *shape }

// SettingsOf lists each type that the steps take a connection in, once.
func SettingsOf(definitions []step.Definition) (all []Settings) {
	for _, definition := range definitions {
		if Check(definition) != nil {
			continue
		}
		root, _ := describe(definition)
		for _, f := range root.fields {
			if f.shape.kind == connection {
				all = append(all, Settings{f.shape.element})
			}
		}
	}
	return lo.UniqBy(all, func(s Settings) reflect.Type { return s.shape.typ })
}

// Fields describes the settings, for a reference.
func (s Settings) Fields() []Field { return fieldsOf(s.shape, reflect.Value{}, nil) }

func isConnection(t reflect.Type) bool {
	return t.PkgPath() == reflect.TypeFor[step.File]().PkgPath() && strings.HasPrefix(t.Name(), "Connection[")
}

// Compile checks an entry. The context is the workflow's own, whichever step names the connection.
func (s Settings) Compile(c template.Context, entry schema.Entry) *Connection {
	name := entry.Key.Written()
	path := template.Child("connections", name)
	compiled := &Connection{
		name: name, shape: s.shape, template: c.Input(entry.Value, path, guide{shape: s.shape}),
		root: &location{node: entry.Value, place: template.Place{Span: entry.Key.Span(), Path: path}},
	}
	d, settings := &decoder{}, reflect.New(s.shape.typ).Elem()
	known := d.decode(compiled.template.Sketch(), s.shape, settings, compiled.root)
	if d.report(c.Problems); len(d.mistakes) == 0 && known && !d.incomplete {
		template.Report(c.Problems, compiled.validate(settings))
	}
	if c.Checker != nil {
		c.Checker.Offer(c.TypeOf(entry.Value), s.shape.typeOf("a connection's ", typesBegun{}))
	}
	return compiled
}

func (c *Connection) validate(settings reflect.Value) error {
	return validate(settings.Addr().Interface(), c.root.place)
}

// outermost leaves out the variables of the steps around a use, which may hide self, params or workflow.
func outermost(scope *expression.Scope) *expression.Scope { return scope.UpTo("self") }

// fill computes the settings for a run. The error is Terminal.
func (c *Connection) fill(scope *expression.Scope, settings reflect.Value) error {
	written, err := c.template.Eval(outermost(scope))
	if err != nil {
		return err
	}
	d := &decoder{env: scope.Env()}
	if d.decode(written, c.shape, settings, c.root); d.err() != nil {
		return d.err()
	}
	return c.validate(settings)
}

// TraceOrigins gives their syntax to the connection's texts, and returns where they may come from.
func (c *Connection) TraceOrigins(scope *expression.Scope, seams *template.Seams) *influence.Value {
	origin := c.template.Origin(outermost(scope), seams)
	giveSyntaxes(c.shape, origin, seams, nil)
	return origin
}

// Needs returns the calls that the settings declare, in a scope whose values are those of package partial.
func (c *Connection) Needs(scope *expression.Scope) []plugin.Need {
	var declared plugin.Declared
	for _, settings := range guess(c.template.Estimate(scope), c.shape, c.root, func() any { return reflect.New(c.shape.typ).Interface() }) {
		if needer, says := settings.(step.Needer); says {
			needer.Needs((*step.Needs)(plugin.NewNeeds(&declared)))
		}
	}
	return declared.Needs
}

// Span is the place of the connection's name.
func (c *Connection) Span() schema.Span { return c.root.place.Span }

// Connections are those of a workflow, each in every type that it fits.
type Connections []*Connection

// Fill computes a connection into the struct that a pointer points to. It reports false if there is none of that name
// and type.
func (all Connections) Fill(name string, scope *expression.Scope, into any) (found bool, err error) {
	settings := reflect.ValueOf(into).Elem()
	at := slices.IndexFunc(all, func(c *Connection) bool { return c.name == name && c.shape.typ == settings.Type() })
	if at < 0 {
		return false, nil
	}
	return true, all[at].fill(scope, settings)
}

// Connections returns the names of those that the input has.
func (in *Input) Connections() []string {
	return lo.Map(in.connections, func(c *Connection, _ int) string { return c.name })
}

// A connected stands for a step.Connection in a template's result, until the decoder or the guesser computes it.
type connected struct {
	connection *Connection
	scope      *expression.Scope
}

// settingsIn names a step.Connection, and returns its Settings.
func (c connected) settingsIn(into reflect.Value) reflect.Value {
	into.FieldByName("Name").SetString(c.connection.name)
	return into.FieldByName("Settings")
}

func (d *decoder) connect(c connected, into reflect.Value) bool {
	settings := c.settingsIn(into)
	if d.env != nil {
		d.failure = c.connection.fill(c.scope, settings)
		return d.failure == nil
	}
	// Its mistakes were reported when it was compiled.
	quiet := &decoder{}
	known := quiet.decode(c.connection.template.Sketch(), c.connection.shape, settings, c.connection.root)
	d.incomplete = d.incomplete || !known || quiet.incomplete || len(quiet.mistakes) > 0 || c.connection.validate(settings) != nil
	return true
}

func (g *guesser) connect(c connected, into reflect.Value) {
	written := c.connection.template.Outline()
	if _, estimating := c.scope.Lookup("self"); estimating {
		written = c.connection.template.Estimate(outermost(c.scope))
	}
	g.fill(written, c.connection.shape, c.settingsIn(into), c.connection.root)
}

// connection compiles the input that names one.
func (g guide) connection(c template.Context, n *schema.Node, path string) func(*expression.Scope) any {
	result := named(c, n, path, func(name string) (any, error) { return g.use.Connect(name, Settings{g.shape.element}) })
	done, _ := result.(resolved)
	compiled, found := done.value.(*Connection)
	if !found {
		return func(*expression.Scope) any { return result }
	}
	*g.connections = append(*g.connections, compiled)
	return func(scope *expression.Scope) any { return connected{compiled, scope} }
}
