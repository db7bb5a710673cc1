package compile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// checkObjects holds a step's input against the schemas of its objects. It returns the type of the step's output,
// and those of the variables that the step supplies.
func (c *compiler) checkObjects(context template.Context, definition step.Definition, with *schema.Node) (output *typecheck.Type, supplied map[string]*typecheck.Type) {
	if c.checker == nil {
		return nil, nil
	}
	shaped, isShaped := definition.New().(step.Shaped)
	if !isShaped {
		return nil, nil
	}
	shape := shaped.Shape()
	c.noteNames(shape, with)
	object, sort := c.addressed(with)
	if len(shape.Applies) > 0 {
		object, sort = c.applied(context, with, shape.Applies)
	}
	if patch := with.Get(shape.Patch); patch != nil {
		c.checker.Fit(mapOnly(context.TypeOf(patch)), object, patch.Span())
	}
	if status, possible := object.Field("status"); possible && with.Get(shape.Status) != nil {
		c.checker.Fit(mapOnly(context.TypeOf(with.Get(shape.Status))), status, with.Get(shape.Status).Span())
	}

	list := typecheck.ListOf(object)
	switch named := shape.Output == step.OutputAsNamed; {
	case shape.Output == step.OutputObject, named && sort == typecheck.Map:
		output = object
	case shape.Output == step.OutputList, named && sort == typecheck.List:
		output = list
	case named:
		output = typecheck.Union(object, list)
	case len(shape.Keys) > 0:
		output = &typecheck.Type{Sort: typecheck.Map, Name: "the output of " + definition.Name, Fields: map[string]*typecheck.Type{}}
		for _, key := range shape.Keys {
			output.Fields[key] = nil
		}
	}
	return output, map[string]*typecheck.Type{"object": object, "objects": list}
}

// mapOnly leaves an input of another type to the check of inputs.
func mapOnly(t *typecheck.Type) *typecheck.Type {
	if t.Never(typecheck.Map) {
		return nil
	}
	return t
}

// addressed returns the type of the objects at a step's address, and whether that means one, a list or either.
func (c *compiler) addressed(with *schema.Node) (*typecheck.Type, typecheck.Sort) {
	computesKeys := func(entry schema.Entry) bool { return strings.Contains(entry.Key.Written(), "$") }
	switch {
	case with != nil && (with.Kind != schema.Map || slices.ContainsFunc(with.Entries, computesKeys)):
		return typecheck.AnyObject(), typecheck.Map | typecheck.List
	case with.Get("kind") == nil && with.Get("apiVersion") == nil:
		return c.selfType(), typecheck.Map
	}
	object := c.objectType(c.literal(with.Get("apiVersion")), c.literal(with.Get("kind")))
	if with.Get("name") == nil {
		return object, typecheck.List
	}
	return object, typecheck.Map | typecheck.List
}

// applied checks the objects in a step's inputs, and returns what addressed does.
func (c *compiler) applied(context template.Context, with *schema.Node, inputs []string) (*typecheck.Type, typecheck.Sort) {
	var objects []*typecheck.Type
	var sort typecheck.Sort
	for _, name := range inputs {
		n := with.Get(name)
		if n == nil {
			continue
		}
		given := context.TypeOf(n).Written()
		switch {
		case given == nil || given.Literal == nil:
			objects, sort = append(objects, typecheck.AnyObject()), typecheck.Map|typecheck.List
		case given.Sort == typecheck.List:
			for _, item := range given.Literal.Items {
				objects = append(objects, c.manifest(item.Written(), n.Span()))
			}
			sort |= typecheck.List
		default:
			objects, sort = append(objects, c.manifest(given, n.Span())), sort|typecheck.Map
		}
	}
	if object := typecheck.Union(objects...); object != nil && len(objects) > 0 && with.Get("$merge") == nil {
		return object, sort
	}
	return typecheck.AnyObject(), typecheck.Map | typecheck.List
}

// manifest checks an object to apply, and returns the type of its kind.
func (c *compiler) manifest(given *typecheck.Type, at schema.Span) *typecheck.Type {
	if given == nil || given.Literal == nil || given.Sort != typecheck.Map {
		return typecheck.AnyObject()
	}
	at = cmp.Or(given.Literal.At, at)
	object := c.objectType(given.Fields["apiVersion"], given.Fields["kind"])
	c.checker.Fit(given, object, at)
	c.needKeys(given, object, at, "an object to apply", "apiVersion", "kind", "metadata")
	if metadata := given.Fields["metadata"].Written(); metadata != nil && metadata.Literal != nil && metadata.Sort == typecheck.Map {
		wanted, _ := object.Field("metadata")
		c.needKeys(metadata, wanted, cmp.Or(given.Literal.Keys["metadata"], at), "metadata", "name")
		c.checkMetadata(metadata)
		c.checkName(given, metadata.Fields["name"])
	}
	return object
}

// needKeys reports the first key that a map lacks, unless its misspelling has been reported.
func (c *compiler) needKeys(given, wanted *typecheck.Type, at schema.Span, what string, names ...string) {
	for _, name := range names {
		if _, written := given.Fields[name]; written || given.Open {
			continue
		}
		near := spelling.Nearest(name, given.FieldNames())
		if _, possible := wanted.Field(near); near != "" && !possible {
			continue
		}
		problem := c.checker.Refuse(cmp.Or(given.Literal.Keys[near], at), "%s needs %s", what, name)
		if _, generated := given.Fields["generateName"]; generated {
			problem.Hint = "an apply cannot use generateName; in a tick, put tick.id in the name"
		}
		return
	}
}

func (c *compiler) checkName(object, given *typecheck.Type) {
	apiVersion, _, _ := plainText(object.Fields["apiVersion"])
	kind, _, hasKind := plainText(object.Fields["kind"])
	if name, at, ok := plainText(given); ok && hasKind && c.checker.Kinds.NamedLikeHosts(kinds.ID{APIVersion: apiVersion, Kind: kind}) && len(validation.IsDNS1123Subdomain(name)) > 0 {
		c.checker.Refuse(at, "%q is not a valid %s name", name, kind).Hint = textHint(name, `use lowercase letters, digits, "-" and "."`)
	}
}

// textHint gives the rule that a text breaks, unless the text looks like another tool's expression.
func textHint(text, rule string) string {
	if strings.Contains(text, "{") {
		return "an expression is written ${{ … }}"
	}
	return rule
}

// checkMetadata refuses the namespaces and labels that the server takes for no kind.
func (c *compiler) checkMetadata(metadata *typecheck.Type) {
	if namespace, at, ok := plainText(metadata.Fields["namespace"]); ok && namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		c.checker.Refuse(at, "%q is not a valid namespace", namespace).Hint = textHint(namespace, `use lowercase letters, digits and "-"`)
	}
	labels := metadata.Fields["labels"].Written()
	if labels == nil || labels.Literal == nil {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(labels.Fields)) {
		if len(validation.IsQualifiedName(key)) > 0 {
			c.checker.Refuse(labels.Literal.Keys[key], "%q is not a valid key for a label", key).Hint = "write it like team or example.com/team"
		}
		if text, at, ok := plainText(labels.Fields[key]); ok && len(validation.IsValidLabelValue(text)) > 0 {
			c.checker.Refuse(at, "%q is not a valid value for a label", text).Hint = textHint(text, `use at most 63 letters, digits, "-", "_" and "."`)
		}
	}
}

// plainText returns a string that stands in its place with no expression.
func plainText(t *typecheck.Type) (text string, at schema.Span, ok bool) {
	if text, ok = t.Text(); !ok || t.Literal.Computed != nil {
		return "", schema.Span{}, false
	}
	return text, t.Literal.At, true
}

// literal is the type of a node that holds no expression, and else nil.
func (c *compiler) literal(n *schema.Node) *typecheck.Type {
	if text, isText := n.Text(); !isText || strings.Contains(text, "${{") {
		return nil
	}
	return template.Context{Checker: c.checker}.TypeOf(n)
}

// objectType returns that of a kind, having checked its name. Steps whose kind comes from a variable are meant for several.
func (c *compiler) objectType(apiVersion, kind *typecheck.Type) *typecheck.Type {
	version, versionAt, versionKnown := plainText(apiVersion)
	name, nameAt, nameKnown := plainText(kind)
	if !versionKnown || !nameKnown || c.forCluster && c.remote {
		return typecheck.AnyObject()
	}
	if c.forCluster {
		// Whether it has the kind is for the cluster to say.
		return c.checker.Object(kinds.ID{APIVersion: version, Kind: name})
	}
	if wrong := c.checker.Kinds.Misnamed(kinds.ID{APIVersion: version, Kind: name}); wrong != nil {
		at := map[string]schema.Span{"apiVersion": versionAt, "kind": nameAt}[wrong.Field]
		c.checker.Refuse(at, "%s", wrong.Message).Hint = wrong.Hint
	}
	return c.checker.Object(kinds.ID{APIVersion: version, Kind: name})
}
