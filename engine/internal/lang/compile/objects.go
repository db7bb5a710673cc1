package compile

import (
	"cmp"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// An objectChecker checks the objects that steps name or write against the schemas of their kinds.
type objectChecker struct {
	// checker is nil if types are not checked.
	checker *typecheck.Checker
	// forCluster is true if the schemas are those of the cluster that the workflow is about to run on.
	// They say nothing of a remote step, which may act on another.
	forCluster, remote bool
	// thorough means that steps are asked to look into their files, which may take long.
	thorough bool
	// self is the type of any of the watched kinds.
	self *typecheck.Type
}

func newObjectChecker(checker *typecheck.Checker, forCluster bool, triggers []schema.Trigger) objectChecker {
	c := objectChecker{checker: checker, forCluster: forCluster}
	if checker == nil {
		return c
	}
	var watched []*typecheck.Type
	for _, trigger := range triggers {
		if trigger.Watch != nil {
			watched = append(watched, c.objectType(c.literal(trigger.Watch.APIVersion), c.literal(trigger.Watch.Kind)))
		}
	}
	c.self = cmp.Or(typecheck.Union(watched...), c.checker.AnyObject())
	return c
}

// check checks a step's input against the schemas of its objects. It returns the type of the step's output, and those
// of the variables that the step supplies.
func (c objectChecker) check(
	context template.Context, definition step.Definition, with *schema.Node,
) (output *typecheck.Type, supplied map[string]*typecheck.Type) {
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
	c.fitMap(context, with.Get(shape.Patch), object)
	c.fitMap(context, with.Get(shape.Fields), object)
	c.checker.CheckMergePatch(context.TypeOf(with.Get(shape.Patch)), object)
	c.checker.CheckPaths(context.TypeOf(with.Get(shape.Paths)), object)
	if status, possible := object.Field("status"); possible {
		c.fitMap(context, with.Get(shape.Status), status)
	}

	list := typecheck.ListOf(object)
	switch named := shape.Output == step.OutputAsNamed; {
	case shape.Output == step.OutputObject, named && sort == typecheck.Map:
		output = object
	case shape.Output == step.OutputList, named && sort == typecheck.List:
		output = list
	case shape.Output == step.OutputManifests:
		output = typecheck.ListOf(c.checker.AnyObject())
	case named:
		output = typecheck.Union(object, list)
	case len(shape.Keys) > 0:
		output = withKeys("the output of "+definition.Name, shape.Keys)
	case len(shape.ItemKeys) > 0:
		output = typecheck.ListOf(withKeys("an item of the output of "+definition.Name, shape.ItemKeys))
	case shape.ItemKind.Kind != "" && (!c.forCluster || !c.remote):
		output = typecheck.ListOf(c.checker.Object(kinds.ID{APIVersion: shape.ItemKind.APIVersion, Kind: shape.ItemKind.Kind}))
	}
	return output, map[string]*typecheck.Type{"object": object, "objects": list, shape.OutputVariable: output}
}

// withKeys is the type of a map that has just these keys.
func withKeys(name string, keys []string) *typecheck.Type {
	t := &typecheck.Type{Sort: typecheck.Map, Name: name, Fields: map[string]*typecheck.Type{}}
	for _, key := range keys {
		t.Fields[key] = nil
	}
	return t
}

// checkReady checks that each kind of subject has room for the readyCondition.
func (c objectChecker) checkReady(spec schema.Spec, p *program.Program) {
	for _, watch := range p.Watches {
		if c.checker != nil && spec.ReadyCondition != nil && p.Ready != nil && !watch.Coalesce && watch.APIVersion != "" && watch.Kind != "" {
			id := kinds.ID{APIVersion: watch.APIVersion, Kind: watch.Kind}
			c.checker.CheckConditions(id, "readyCondition", keySpan(spec.Origin, "readyCondition"))
		}
	}
}

// fitMap checks an input that may be absent. It skips one that is no map, since package input reports that.
func (c objectChecker) fitMap(context template.Context, n *schema.Node, wanted *typecheck.Type) {
	if given := context.TypeOf(n); given != nil && !given.Never(typecheck.Map) {
		c.checker.Fit(given, wanted, n.Span())
	}
}

// addressed returns the type of the objects at a step's address, and whether that means one, a list or either.
func (c objectChecker) addressed(with *schema.Node) (*typecheck.Type, typecheck.Sort) {
	computesKeys := func(entry schema.Entry) bool { return strings.Contains(entry.Key.Written(), "$") }
	switch {
	case with != nil && (with.Kind != schema.Map || slices.ContainsFunc(with.Entries, computesKeys)):
		return c.checker.AnyObject(), typecheck.Map | typecheck.List
	case with.Get("kind") == nil && with.Get("owned") != nil:
		return c.checker.AnyObject(), typecheck.List
	case with.Get("kind") == nil && with.Get("apiVersion") == nil:
		return c.self, typecheck.Map
	}
	object := c.objectType(c.literal(with.Get("apiVersion")), c.literal(with.Get("kind")))
	if with.Get("name") == nil {
		return object, typecheck.List
	}
	return object, typecheck.Map | typecheck.List
}

// applied checks the objects in a step's inputs. It returns their type, and whether there is one, a list or either.
func (c objectChecker) applied(
	context template.Context, with *schema.Node, inputs []string,
) (*typecheck.Type, typecheck.Sort) {
	var objects []*typecheck.Type
	var sort typecheck.Sort
	for _, name := range inputs {
		n := with.Get(name)
		if n == nil {
			continue
		}
		given := context.TypeOf(n).Written()
		c.checker.OfferObjects(given, !c.forCluster || !c.remote)
		switch {
		case given == nil || given.Literal == nil:
			objects, sort = append(objects, c.checker.AnyObject()), typecheck.Map|typecheck.List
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
	return c.checker.AnyObject(), typecheck.Map | typecheck.List
}

// manifest checks an object to apply, and returns the type of its kind.
func (c objectChecker) manifest(given *typecheck.Type, at schema.Span) *typecheck.Type {
	if !given.IsWrittenMap() {
		return c.checker.AnyObject()
	}
	object := c.objectType(given.Fields["apiVersion"], given.Fields["kind"])
	c.checker.CheckManifest(given, object, cmp.Or(given.Literal.At, at))
	return object
}

// literal is the type of a node that holds no expression, and else nil.
func (c objectChecker) literal(n *schema.Node) *typecheck.Type {
	if text, isText := n.Text(); !isText || strings.Contains(text, "${{") {
		return nil
	}
	return template.Context{Checker: c.checker}.TypeOf(n)
}

// objectType checks the name of a kind, and returns the type of its objects. A kind that comes from a variable is
// unknown, since such steps are meant for several.
func (c objectChecker) objectType(apiVersion, kind *typecheck.Type) *typecheck.Type {
	version, versionAt, versionKnown := apiVersion.PlainText()
	name, nameAt, nameKnown := kind.PlainText()
	if !versionKnown || !nameKnown || c.forCluster && c.remote {
		return c.checker.AnyObject()
	}
	id := kinds.ID{APIVersion: version, Kind: name}
	// Only the cluster can say whether it has a kind.
	if !c.forCluster {
		c.checker.CheckKind(id, versionAt, nameAt)
	}
	return c.checker.Object(id)
}

// noteNames notes the inputs that say which objects a step makes, finds or deletes.
func (c objectChecker) noteNames(shape step.Shape, with *schema.Node) {
	for _, input := range shape.Applies {
		c.checker.Decides(with, input, "metadata", "name")
		c.checker.Decides(with, input, "metadata", "namespace")
	}
	if shape.Output == step.OutputObject || shape.Output == step.OutputList {
		for _, input := range []string{"name", "namespace", "selector"} {
			c.checker.Decides(with, input)
		}
	}
}
