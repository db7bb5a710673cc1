package compile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// params works out the values of a workflow's params, and checks the expressions that use them.
type params struct {
	problems *schema.Problems
	workflow string
	spec     schema.Spec
	flags    []Param
	// mayBeUnset is true in a check, whose result must hold for any value of a required param.
	mayBeUnset bool

	values map[string]any
	// valueless holds those that have no value: the unset ones, and those whose problem has been reported.
	valueless map[string]bool
	unset     []string
}

// allKnown reports whether every param has a value, so that what is computed from them can be trusted.
func (p *params) allKnown() bool { return len(p.valueless) == 0 }

func (p *params) compile(base template.Context) {
	declared, ok := given(p.spec.Origin, "params")
	if !ok {
		return
	}
	defaults := base.Declare(template.Variable{Name: "params", Fixed: true, Check: func(use template.Use) bool {
		p.problems.Add(use.Span(0), "a param's default cannot use params").Hint = "work the value out in a let step"
		return false
	}})
	for _, entry := range declared.Entries {
		name := entry.Key.Written()
		if entry.Key.Kind == schema.Invalid {
			continue
		}
		if name == "" || strings.ContainsAny(name, "/= ") {
			p.problems.Add(entry.Key.Span(), `a param's name cannot be empty or hold "/", "=" or a space`)
		}
		if p.values[name], ok = p.value(defaults, entry.Key, p.spec.Params[name]); !ok {
			p.valueless[name] = true
		}
	}
}

func (p *params) value(defaults template.Context, key *schema.Node, declared schema.Param) (result any, ok bool) {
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
			problem := p.problems.Add(declared.Default.Span(), "the default of %s must be %s",
				name, paramTypes[wanted].name)
			if wanted == "string" && declared.Default.Kind == schema.Scalar {
				problem.Hint = fmt.Sprintf("write %q", declared.Default.Written())
			}
			return nil, false
		}
	}
	flag, isSet := p.flagFor(name)
	switch {
	case !isSet && declared.Default == nil && p.mayBeUnset:
		p.unset = append(p.unset, name)
		return nil, false
	case !isSet && declared.Default == nil:
		p.problems.Add(key.Span(), "param %q is required", name).Hint = p.requiredHint(name)
		return nil, false
	case !isSet:
		return result, true
	case wanted == "" || wanted == "string":
		return flag.Value, true
	}
	result, err := value.FromYAML(flag.Value)
	if err != nil {
		p.problems.Add(key.Span(), "--param %s must be %s in YAML or JSON: %v", flag.target(), paramTypes[wanted].name, err)
		return nil, false
	}
	if !fits(result, wanted) {
		p.problems.Add(key.Span(), "--param %s must be %s, not %q",
			flag.target(), paramTypes[wanted].name, flag.Value).Hint = paramTypes[wanted].flagHint
		return nil, false
	}
	return result, true
}

func (p *params) flagFor(name string) (Param, bool) {
	for _, workflow := range []string{p.workflow, ""} {
		for _, flag := range slices.Backward(p.flags) {
			if flag.Name == name && flag.Workflow == workflow {
				return flag, true
			}
		}
	}
	return Param{}, false
}

func (p *params) requiredHint(name string) string {
	hint := fmt.Sprintf("pass --param %s=VALUE, or give it a default", name)
	for _, flag := range p.flags {
		_, isOther := p.spec.Params[flag.Name]
		nearName := flag.Name == name || !isOther && spelling.Nearest(flag.Name, []string{name}) != ""
		if nearName && (flag.Workflow == "" || spelling.Nearest(flag.Workflow, []string{p.workflow}) != "") {
			return fmt.Sprintf("is --param %s a misspelling? %s", flag.target(), hint)
		}
	}
	return hint
}

// A paramType is one of the types that a param may be declared with.
type paramType struct {
	sort typecheck.Sort
	// name is for messages, and flagHint shows how to write such a value on the command line.
	name, flagHint string
}

var (
	listParam  = paramType{typecheck.List, "a list", "write it as in '[a, b]'"}
	mapParam   = paramType{typecheck.Map, "a map", "write it as in '{a: b}'"}
	paramTypes = map[string]paramType{
		"string":  {sort: typecheck.String, name: "a string"},
		"integer": {sort: typecheck.Whole, name: "a whole number"},
		"number":  {sort: typecheck.Number, name: "a number"},
		"boolean": {sort: typecheck.Boolean, name: "true or false"},
		"list":    listParam, "array": listParam, "map": mapParam, "object": mapParam,
	}
)

// typeOf returns the param type of a value, or "" for nil.
func typeOf(v any) string {
	names := []string{"string", "integer", "number", "boolean", "list", "map"}
	return lo.FindOrElse(names, "", func(name string) bool { return fits(v, name) })
}

func fits(v any, wanted string) bool { return typecheck.SortOf(v)&paramTypes[wanted].sort != 0 }

// readsUnset reports whether a use reads a required param that has no value. That happens only in a check.
func (p *params) readsUnset(use template.Use) bool {
	return slices.ContainsFunc(p.unset, func(name string) bool { return len(use.Path) == 0 || use.Path[0] == name })
}

func (p *params) checkUse(use template.Use) bool {
	open := unsure(p.spec.Origin, "params")
	if len(use.Path) == 0 {
		return len(p.valueless) == len(p.unset) && !open
	}
	name := use.Path[0]
	if _, declared := p.values[name]; declared {
		return !p.valueless[name] || p.readsUnset(use)
	}
	if names := slices.Collect(maps.Keys(p.values)); !open {
		p.problems.Add(use.Span(1), "unknown param %q", name).Hint =
			cmp.Or(spelling.Suggest(name, names), "declare it under spec.params")
	}
	return false
}

// typeOfAll is the type of the variable params. It holds for any values that they may be given.
func (p *params) typeOfAll() *typecheck.Type {
	params := typecheck.WrittenMap(schema.Span{})
	all, _ := given(p.spec.Origin, "params")
	params.Open, params.Declared = unsure(p.spec.Origin, "params"), true
	for _, entry := range lo.FromPtr(all).Entries {
		name := entry.Key.Written()
		declared := p.spec.Params[name]
		written := cmp.Or(declared.Type, typeOf(p.values[name]))
		if declared.Default == nil {
			written = cmp.Or(written, "string")
		}
		params.Put(name, entry.Key.Span(), nil)
		if t, known := paramTypes[written]; known && (declared.Default == nil || !p.valueless[name]) {
			params.Fields[name] = typecheck.Of(t.sort)
		}
		params.Open = params.Open || entry.Key.Kind == schema.Invalid
	}
	return params
}

// A Param is one --param. One that names its workflow outranks one that does not, and a later one an earlier one.
type Param struct {
	// Workflow is a workflow's name, or empty for every workflow that has the param.
	Workflow    string
	Name, Value string
}

// ParseParam reads name=value or workflow/name=value.
func ParseParam(text string) (Param, error) {
	target, written, hasValue := strings.Cut(text, "=")
	param := Param{Name: target, Value: written}
	workflow, name, scoped := strings.Cut(target, "/")
	if scoped {
		param.Workflow, param.Name = workflow, name
	}
	if !hasValue || param.Name == "" || strings.Contains(param.Name, "/") || scoped && workflow == "" {
		return Param{}, fmt.Errorf("--param %s: write name=value or workflow/name=value", target)
	}
	return param, nil
}

func (p Param) target() string { return strings.TrimPrefix(p.Workflow+"/"+p.Name, "/") }

// CheckParams refuses a param that none of the programs has. The error has a line for each.
func CheckParams(programs []*program.Program, params []Param) error {
	var errs []error
	for _, param := range params {
		var workflows, names []string
		for _, p := range programs {
			workflows = append(workflows, p.Name)
			if param.Workflow == "" || param.Workflow == p.Name {
				names = slices.AppendSeq(names, maps.Keys(p.Params))
			}
		}
		message, hint := "no workflow has this param", spelling.Suggest(param.Name, names)
		switch {
		case slices.Contains(names, param.Name):
			continue
		case slices.Contains(workflows, param.Workflow):
			message = fmt.Sprintf("workflow %s has no param %q", param.Workflow, param.Name)
		case param.Workflow != "":
			message, hint = fmt.Sprintf("no workflow is named %q", param.Workflow), spelling.Suggest(param.Workflow, workflows)
		}
		errs = append(errs, errors.New(strings.TrimSuffix(fmt.Sprintf("--param %s: %s; %s", param.target(), message, hint), "; ")))
	}
	return errors.Join(errs...)
}
