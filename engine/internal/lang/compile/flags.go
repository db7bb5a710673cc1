package compile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/internal/spelling"
)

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
