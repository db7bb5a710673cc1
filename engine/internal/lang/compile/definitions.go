package compile

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/step"
)

// CheckSteps refuses definitions that are malformed or share a name. The error has a line for each.
func CheckSteps(definitions []step.Definition) error {
	var errs []error
	seen := map[string]bool{}
	for _, definition := range definitions {
		err := input.Check(definition)
		switch {
		case len(validation.IsQualifiedName(definition.Name)) > 0:
			err = errors.New("a name is like apply-object or example.com/require-key")
		case seen[definition.Name]:
			err = errors.New("two definitions have this name")
		}
		seen[definition.Name] = true
		if err != nil {
			errs = append(errs, fmt.Errorf("step %q: %w", definition.Name, err))
		}
	}
	return errors.Join(errs...)
}
