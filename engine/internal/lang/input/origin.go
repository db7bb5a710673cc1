package input

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/partial"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/syntax"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/step"
)

var (
	fromSecret = influence.Of(influence.Having(influence.Secret))
	noOrigin   *influence.Value
	// SecretObject is the origin of a Secret: its values are secret, and its keys, name and labels are not.
	SecretObject = noOrigin.
			Set("data", noOrigin.SetComputed(nil, fromSecret)).
			Set("stringData", noOrigin.SetComputed(nil, fromSecret)).
			Set("metadata", noOrigin.Set("annotations", noOrigin.Set(secret.LastApplied, fromSecret)))
)

// A Workflow is what all the steps of one workflow share while their origins are traced.
type Workflow struct {
	Seams *template.Seams
	// WritesSecrets means that an outside service's reply may become a Secret's value.
	WritesSecrets bool
}

// TraceOrigins notes where each part of the input may come from, gives its syntax to the text that reaches it, and
// returns the origin of the step's output. It is the last part of compiling.
func (in *Input) TraceOrigins(scope *expression.Scope, workflow Workflow) *influence.Value {
	in.with = in.template.Origin(scope, workflow.Seams)
	giveSyntaxes(in.shape, in.with, workflow.Seams, nil)
	in.with = in.withConnections(in.with, func(c *Connection) *influence.Value { return c.TraceOrigins(scope, workflow.Seams) })
	shape := in.Shape()
	var object *influence.Value
	in.readsSecrets = in.mayNeedSecret(func(a plugin.Action) bool { return a == plugin.Read })
	if in.writes = in.written(); in.mayNeedSecret(func(plugin.Action) bool { return true }) {
		object = SecretObject
	}
	workflow.Seams.Draws.Hide(in.secretValues())
	self, _ := scope.Lookup("self")
	subject, _ := self.(*influence.Value)
	switch {
	case shape.Output == step.OutputManifests:
		// What the step reads by itself goes into the Secrets among them.
		return influence.Either(influence.Remade(in.with), influence.ListOf(SecretObject, nil))
	case shape.Output != step.OutputOther:
		if kind := partial.Field(in.Outline(), "kind"); kind == nil && len(shape.Applies) == 0 {
			object = influence.Either(object, subject)
		}
		object = influence.Either(object, in.writes)
		return influence.Either(object, influence.ListOf(object, nil))
	case len(shape.Keys) > 0 && workflow.WritesSecrets:
		return fromSecret
	case len(shape.Keys) > 0:
		// A server may repeat what it was sent.
		return influence.Of(influence.Having(influence.Computed(in.with, object).All().Traits() & influence.Secret))
	}
	if name := in.PassedOn(); name != "" {
		return in.with.Field(name)
	}
	// The step may compute anything from its input and from self, and so may have escaped it.
	seam := workflow.Seams.Add(func(s syntax.Syntax) { in.outputSyntax = s })
	return influence.Remade(in.with, object, subject).With(influence.Join(influence.Having(influence.Escaped), seam))
}

// Joiner returns what puts text together for the input that the step's output may reach, or nil if that has no syntax.
func (in *Input) Joiner(env *expression.Env) plugin.Joiner {
	if in.outputSyntax == nil {
		return nil
	}
	return func(given []plugin.Piece) (string, error) {
		pieces := make(expression.Pieces, len(given))
		for i, p := range given {
			pieces[i] = syntax.Piece{Text: p.Text, Source: p.Source, Own: p.Own, Traits: influence.Escaped}
		}
		return pieces.Join(in.outputSyntax, env)
	}
}

// PassedOn names the input that the step declares to be its output, if there is one.
func (in *Input) PassedOn() string {
	if !slices.ContainsFunc(in.shape.fields, func(f *field) bool { return f.shape.kind == anything }) {
		return ""
	}
	defer func() { _ = recover() }() // A step that panics has declared nothing.
	with := maps.Clone(value.Map(in.Outline()))
	for _, f := range in.shape.fields {
		if f.shape.kind == anything && with[f.Name] != nil {
			// Each such input becomes an unknown that tells which it is.
			with[f.Name] = partial.Unknown + f.Name
		}
	}
	_, output, _ := in.needs(with)
	if name, passes := strings.CutPrefix(value.String(output), partial.Unknown); passes && with[name] != nil {
		return name
	}
	return ""
}

// written is the origin of the objects that the step applies, or of the patch that it sends.
func (in *Input) written() (objects *influence.Value) {
	shape := in.Shape()
	for _, name := range shape.Applies {
		objects = influence.Either(objects, influence.Either(in.with.Field(name), in.with.Field(name).Item()))
	}
	switch {
	case len(in.Manifests()) > 0:
		return objects
	case shape.Patch != "" || shape.Fields != "":
		patch := influence.Either(in.with.Field(shape.Patch), in.with.Field(shape.Fields))
		return patch.With(in.besides(shape.Patch, shape.Fields).All())
	case shape.Output == step.OutputManifests:
		return influence.Of(in.with.All())
	case shape.Output != step.OutputOther && len(shape.Applies) == 0:
		return nil // It only reads or deletes.
	}
	return influence.Of(in.anything())
}

var addressInputs = []string{"apiVersion", "kind", "namespace", "name", "selector"}

// besides unites the inputs other than some, and than the address.
func (in *Input) besides(names ...string) (others *influence.Value) {
	for _, other := range in.Names() {
		if !slices.Contains(names, other) && !slices.Contains(addressInputs, other) {
			others = influence.Either(others, in.with.Field(other))
		}
	}
	return others
}

// anything is the origin of what a step has made in a way that its Shape does not tell.
func (in *Input) anything() *influence.Cause {
	if in.readsSecrets {
		return fromSecret.All()
	}
	return in.with.All()
}

// secretValues is the origin of what the step is known to put into Secrets.
func (in *Input) secretValues() *influence.Cause {
	defer func() { _ = recover() }() // A step that panics has declared nothing.
	calls, _ := in.calls()
	switch secrets := lo.CountBy(calls, func(call sortOfCall) bool { return call.kind == "Secret" }); secrets {
	case 0:
		return nil
	case len(calls):
		return influence.Join(in.writes.Field("stringData").All(), in.writes.Field("data").All())
	}
	return in.writes.Field("stringData").All() // The data may be a ConfigMap's.
}

// MayWriteSecret reports whether the step may apply, create or patch a Secret.
func (in *Input) MayWriteSecret() bool {
	return in.mayNeedSecret(func(a plugin.Action) bool {
		return a == plugin.Apply || a == plugin.Create || a == plugin.Patch || a == plugin.SetFields
	})
}

// mayNeedSecret is true for a step that does not say what it needs, or panics.
func (in *Input) mayNeedSecret(counts func(plugin.Action) bool) (may bool) {
	defer func() { may = may || recover() != nil }()
	calls, says := in.calls()
	return !says || slices.ContainsFunc(calls, func(call sortOfCall) bool {
		return counts(call.action) && (call.kind == "Secret" || partial.IsUnknown(call.kind))
	})
}

// giveSyntaxes does not look into a type again that is within itself.
func giveSyntaxes(s *shape, origin *influence.Value, seams *template.Seams, syntaxes syntaxes, within ...*shape) {
	if s = s.pointee(); origin == nil || slices.Contains(within, s) {
		return
	}
	switch s.kind {
	case record:
		for _, f := range s.fields {
			giveSyntaxes(f.shape, origin.Field(f.Name), seams, f.syntaxes, append(within, s)...)
		}
	case list:
		giveSyntaxes(s.element, origin.Item(), seams, syntaxes, append(within, s)...)
	default:
		for key, in := range syntaxes {
			if key == "" {
				seams.Give(origin.Whole(), in)
			} else {
				seams.Give(origin.Field(key).Whole(), in)
			}
		}
	}
}
