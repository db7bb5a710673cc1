package compile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

func (c *compiler) params() {
	c.program.Params = map[string]any{}
	declared, ok := given(c.workflow.Spec.Origin, "params")
	if !ok {
		return
	}
	defaults := c.baseContext().Declare(template.Variable{Name: "params", Fixed: true, Check: func(use template.Use) bool {
		c.problems.Add(use.Span(0), "a param's default cannot use params").Hint = "work the value out in a let step"
		return false
	}})
	for _, entry := range declared.Entries {
		name := entry.Key.Written()
		if entry.Key.Kind == schema.Invalid {
			continue
		}
		if name == "" || strings.ContainsAny(name, "/= ") {
			c.problems.Add(entry.Key.Span(), `a param's name cannot be empty or hold "/", "=" or a space`)
		}
		if c.program.Params[name], ok = c.param(defaults, entry.Key, c.workflow.Spec.Params[name]); !ok {
			c.badParams[name] = true
		}
	}
}

func (c *compiler) param(defaults template.Context, key *schema.Node, declared schema.Param) (result any, ok bool) {
	if declared.Node == nil || unsure(declared.Origin, "type", "default") {
		return nil, false
	}
	name, wanted := key.Written(), declared.Type
	if declared.Default != nil {
		if result, ok = defaults.Constant(declared.Default, "default"); !ok {
			return nil, false
		}
		if result = value.Plain(result); wanted == "" {
			wanted = typeOf(result)
		} else if result != nil && !fits(result, wanted) {
			problem := c.problems.Add(declared.Default.Span(), "the default of %s must be %s", name, typeNames[wanted])
			if wanted == "string" && declared.Default.Kind == schema.Scalar {
				problem.Hint = fmt.Sprintf("write %q", declared.Default.Written())
			}
			return nil, false
		}
	}
	flag, isSet := c.flagFor(name)
	switch {
	case !isSet && declared.Default == nil && c.checker != nil:
		c.unsetParams = append(c.unsetParams, name)
		return nil, false
	case !isSet && declared.Default == nil:
		c.problems.Add(key.Span(), "param %q is required", name).Hint = c.requiredHint(name)
		return nil, false
	case !isSet:
		return result, true
	case wanted == "" || wanted == "string":
		return flag.Value, true
	}
	result, err := value.FromYAML(flag.Value)
	if err != nil {
		c.problems.Add(key.Span(), "--param %s must be %s in YAML or JSON: %v", flag.target(), typeNames[wanted], err)
		return nil, false
	}
	if !fits(result, wanted) {
		c.problems.Add(key.Span(), "--param %s must be %s, not %q", flag.target(), typeNames[wanted], flag.Value).Hint = flagHints[typeNames[wanted]]
		return nil, false
	}
	return result, true
}

func (c *compiler) flagFor(name string) (Param, bool) {
	for _, workflow := range []string{c.program.Name, ""} {
		for _, flag := range slices.Backward(c.options.Params) {
			if flag.Name == name && flag.Workflow == workflow {
				return flag, true
			}
		}
	}
	return Param{}, false
}

func (c *compiler) requiredHint(name string) string {
	hint := fmt.Sprintf("pass --param %s=VALUE, or give it a default", name)
	for _, flag := range c.options.Params {
		_, isOther := c.workflow.Spec.Params[flag.Name]
		nearName := flag.Name == name || !isOther && spelling.Nearest(flag.Name, []string{name}) != ""
		if nearName && (flag.Workflow == "" || spelling.Nearest(flag.Workflow, []string{c.program.Name}) != "") {
			return fmt.Sprintf("is --param %s a misspelling? %s", flag.target(), hint)
		}
	}
	return hint
}

var (
	typeNames = map[string]string{
		"string": "a string", "integer": "a whole number", "number": "a number", "boolean": "true or false",
		"list": "a list", "array": "a list", "map": "a map", "object": "a map",
	}
	flagHints = map[string]string{"a list": "write it as in '[a, b]'", "a map": "write it as in '{a: b}'"}
)

// typeOf returns the param type of a value, or "" for nil.
func typeOf(v any) string {
	switch v.(type) {
	case string:
		return "string"
	case int64:
		return "integer"
	case float64:
		return "number"
	case bool:
		return "boolean"
	case []any:
		return "list"
	case map[string]any:
		return "map"
	}
	return ""
}

func fits(v any, wanted string) bool {
	return typeNames[typeOf(v)] == typeNames[wanted] || wanted == "number" && typeOf(v) == "integer"
}

// readsUnsetParam is true only in a check, which must hold for whatever value the param will be given.
func (c *compiler) readsUnsetParam(use template.Use) bool {
	return slices.ContainsFunc(c.unsetParams, func(name string) bool { return len(use.Path) == 0 || use.Path[0] == name })
}

func (c *compiler) checkParam(use template.Use) bool {
	open := unsure(c.workflow.Spec.Origin, "params")
	if len(use.Path) == 0 {
		return len(c.badParams) == len(c.unsetParams) && !open
	}
	name := use.Path[0]
	if _, declared := c.program.Params[name]; declared {
		return !c.badParams[name] || c.readsUnsetParam(use)
	}
	if names := slices.Collect(maps.Keys(c.program.Params)); !open {
		c.problems.Add(use.Span(1), "unknown param %q", name).Hint = cmp.Or(spelling.Suggest(name, names), "declare it under spec.params")
	}
	return false
}
