package expression

import (
	"fmt"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
)

// unlistedFields finds what a value has beyond a list of what is allowed, so that a workflow can refuse a field that is
// newer than itself.
func unlistedFields(e *evaluation, args []any) (any, error) {
	search := unlistedSearch{evaluation: e}
	if err := search.walk(args[0], args[1]); err != nil {
		return nil, err
	}
	slices.Sort(search.found)
	found, _ := value.Normalize(append([]string{}, search.found...))
	// Looking for secrets costs more than the search, and most values have nothing to report.
	if len(search.found) == 0 {
		return found, nil
	}
	if fromSecret, err := e.holdsSecret(args[0]); err != nil || !fromSecret {
		return found, err
	}
	return found, e.rememberSecret(found)
}

type unlistedSearch struct {
	*evaluation
	// path holds the keys and positions on the way to the present value.
	path  []any
	found []string
}

func (s *unlistedSearch) walk(given, allowed any) error {
	if len(s.path) > value.MaxDepth {
		return value.ErrTooDeep
	}
	if err := s.spend(callSteps); err != nil || value.IsNil(given) || allowed == true {
		return err
	}
	if list, isList := given.([]any); isList && allowed != nil {
		for i, item := range list {
			if err := s.enter(i, item, allowed); err != nil {
				return err
			}
		}
		return nil
	}
	switch allowed := allowed.(type) {
	case nil:
		return s.report("")
	case []any:
		return s.checkChoice(given, allowed)
	case map[string]any:
		return s.checkFields(given, allowed)
	}
	return mistake("what is allowed must be true, a list of values or a map of fields")
}

func (s *unlistedSearch) enter(step, given, allowed any) error {
	s.path = append(s.path, step)
	err := s.walk(given, allowed)
	s.path = s.path[:len(s.path)-1]
	return err
}

func (s *unlistedSearch) checkChoice(given any, choices []any) error {
	for _, choice := range choices {
		if same, err := s.equal(given, choice, 0); err != nil || same {
			return err
		}
	}
	if text, err := value.Text(given); err == nil {
		return s.report("=" + text)
	}
	return s.report("")
}

func (s *unlistedSearch) checkFields(given any, allowed map[string]any) error {
	fields, isMap := given.(map[string]any)
	if !isMap {
		return s.report("")
	}
	for key, field := range fields {
		if err := s.enter(key, field, sentinelAsNil(allowed[key])); err != nil {
			return err
		}
	}
	return nil
}

func (s *unlistedSearch) report(suffix string) error {
	var place strings.Builder
	for _, step := range s.path {
		if key, isKey := step.(string); isKey {
			place.WriteString("." + key)
		} else {
			fmt.Fprintf(&place, "[%d]", step)
		}
	}
	s.found = append(s.found, strings.TrimPrefix(place.String(), ".")+suffix)
	return s.allocate(entryBytes + place.Len() + len(suffix))
}
