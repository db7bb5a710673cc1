package compile

import (
	"cmp"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/schema"
)

// selfType is that of any of the watched kinds.
func (c *compiler) selfType() *typecheck.Type {
	if c.self == nil {
		var watched []*typecheck.Type
		for _, trigger := range c.workflow.Spec.Triggers {
			if trigger.Watch != nil {
				watched = append(watched, c.objectType(c.literal(trigger.Watch.APIVersion), c.literal(trigger.Watch.Kind)))
			}
		}
		c.self = cmp.Or(typecheck.Union(watched...), typecheck.AnyObject())
	}
	return c.self
}

// checkSelf warns of a field of self where there is no subject. A file of steps may serve other workflows too.
func (c *compiler) checkSelf(use template.Use) bool {
	if c.checker != nil && !c.hasSubjects && len(use.Path) > 0 && c.frame != nil && len(c.frame.using) == 0 {
		c.checker.Warn(use.Span(0), "self is always nil here").Hint = "only a watch without coalesce has a subject"
	}
	return true
}

var paramSorts = map[string]typecheck.Sort{
	"string": typecheck.String, "integer": typecheck.Whole, "number": typecheck.Number, "boolean": typecheck.Boolean,
	"list": typecheck.List, "array": typecheck.List, "map": typecheck.Map, "object": typecheck.Map,
}

// paramsType holds for any values that the params may be given.
func (c *compiler) paramsType() *typecheck.Type {
	params := &typecheck.Type{Sort: typecheck.Map, Open: true, Fields: map[string]*typecheck.Type{}}
	for name, declared := range c.workflow.Spec.Params {
		written := cmp.Or(declared.Type, typeOf(c.program.Params[name]))
		if declared.Default == nil {
			written = cmp.Or(written, "string")
		}
		params.Fields[name] = nil
		if sort, known := paramSorts[written]; known && (declared.Default == nil || !c.badParams[name]) {
			params.Fields[name] = &typecheck.Type{Sort: sort, Open: true}
		}
	}
	return params
}

// stepsType holds the outputs that the step at hand can see.
func (c *compiler) stepsType() *typecheck.Type { return c.outputsOf(c.frame.visible()) }

// outputsOf is open, since checkSteps has the say on ids.
func (c *compiler) outputsOf(steps []*program.Step) *typecheck.Type {
	outputs := &typecheck.Type{Sort: typecheck.Map, Open: true, Fields: map[string]*typecheck.Type{}}
	for _, s := range steps {
		if _, taken := outputs.Fields[s.ID]; s.ID != "" && !taken {
			outputs.Fields[s.ID] = c.outputOf(s)
		}
	}
	return outputs
}

func (c *compiler) outputOf(s *program.Step) *typecheck.Type {
	output := c.outputs[s.Plugin]
	if inner, isGroup := inside(s); isGroup {
		output = c.outputsOf(inner)
	}
	if s.For != nil {
		return typecheck.ListOf(output)
	}
	return output
}

// bindingType is what is known of a variable's value. An empty string or false often stands for "none",
// which the steps test for before they use it, so it says nothing.
func bindingType(context template.Context, n *schema.Node) *typecheck.Type {
	if n.Kind == schema.Scalar && (n.Value == "" || n.Value == false) {
		return nil
	}
	return context.TypeOf(n)
}

// letTypes works out the types of a let's names, which may use one another.
type letTypes struct {
	outer   template.Context
	entries map[string]*schema.Node
	known   map[string]*typecheck.Type
}

func (l letTypes) of(name string) *typecheck.Type {
	if t, begun := l.known[name]; begun {
		return t
	}
	l.known[name] = nil
	var siblings []template.Variable
	for sibling := range l.entries {
		if sibling != name {
			siblings = append(siblings, template.Variable{Name: sibling, Type: func() *typecheck.Type { return l.of(sibling) }})
		}
	}
	l.known[name] = bindingType(l.outer.Declare(siblings...), l.entries[name])
	return l.known[name]
}
