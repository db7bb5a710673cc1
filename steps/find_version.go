package steps

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/step"
)

var findVersionStep = step.Definition{
	Name: "find-version",
	Doc: "Asks the server, on each run, in which of some versions it serves a kind, and waits if in none. " +
		"An object stays the same object when it is applied in another version. It takes no rights.",
	Output: "The apiVersion with the first of the versions that is served, or nil if it is optional and none is.",
	New:    func() step.Step { return &findVersion{} },
}

type findVersion struct {
	Group    string   `json:"group" doc:"The kind's API group. Kubernetes' core kinds have none."`
	Kind     string   `json:"kind" required:"true" nonempty:"true" doc:"The kind."`
	Versions []string `json:"versions" required:"true" doc:"The versions that the workflow can work with, the best first."`
	Optional bool     `json:"optional" doc:"Give nil instead of waiting."`
}

func (s findVersion) Validate() error {
	if s.Group != "" && len(validation.IsDNS1123Subdomain(s.Group)) > 0 {
		return fmt.Errorf("group must be a group alone, such as apps, not %q", s.Group)
	}
	if len(s.Versions) == 0 {
		return errors.New("versions must list at least one")
	}
	for i, version := range s.Versions {
		if len(validation.IsDNS1035Label(version)) > 0 {
			return fmt.Errorf("versions[%d] must be a version alone, such as v1beta2, not %q", i, version)
		}
	}
	return nil
}

func (s findVersion) apiVersion(version string) string {
	return strings.TrimPrefix(s.Group+"/"+version, "/")
}

func (s findVersion) Needs(n *step.Needs) { n.Output(s.Group + "/" + step.Unknown) }

func (s findVersion) Run(ctx context.Context, call *step.Call) (any, error) {
	apiVersions := make([]string, len(s.Versions))
	for i, version := range s.Versions {
		apiVersions[i] = s.apiVersion(version)
	}
	switch served, err := call.FirstServed(ctx, s.Kind, apiVersions); {
	case err != nil:
		return nil, err
	case served != "":
		return served, nil
	case s.Optional:
		return nil, nil
	}
	return nil, step.Wait("NotServed", fmt.Sprintf("the server has no kind %s in %s", s.Kind, strings.Join(apiVersions, " or ")))
}
