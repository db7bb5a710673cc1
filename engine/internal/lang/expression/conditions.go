package expression

import (
	"slices"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
)

var (
	conditionStatuses = map[any]string{true: "True", false: "False", "True": "True", "False": "False", "Unknown": "Unknown"}

	errConditionType   = mistake("each item of argument 2 must be a map with a type")
	errConditionStatus = mistake("the status of a condition must be True, False, Unknown or a boolean")
)

// withConditions does for any list of conditions what the engine does for status.conditions.
func withConditions(e *evaluation, args []any) (any, error) {
	stored, changes := args[0].([]any), args[1].([]any)
	if e.env.Now == nil {
		return nil, errNoClock
	}
	if err := e.spend(4 * itemSteps * len(changes) * (len(stored) + len(changes))); err != nil {
		return nil, err
	}
	e.mayRepeat = true
	merged := slices.Clone(stored)
	for _, change := range changes {
		conditionType := value.String(change, "type")
		if conditionType == "" {
			return nil, errConditionType
		}
		given := change.(map[string]any)
		if _, scalar := isScalar(given["status"]); !scalar || conditionStatuses[given["status"]] == "" {
			return nil, errConditionStatus
		}
		status, ofType := conditionStatuses[given["status"]], func(c any) bool { return value.String(c, "type") == conditionType }
		condition := map[string]any{"reason": conditionType, "message": "", "lastTransitionTime": e.env.Now().UTC().Format(time.RFC3339)}
		if len(args) > 2 {
			condition["observedGeneration"] = args[2]
		}
		if at := slices.IndexFunc(stored, ofType); at >= 0 && value.String(stored[at], "status") == status {
			if since := value.String(stored[at], "lastTransitionTime"); since != "" {
				condition["lastTransitionTime"] = since
			}
		}
		for name, field := range given {
			if !value.IsNil(field) {
				condition[name] = field
			}
		}
		condition["status"] = status
		if err := e.allocate(size(condition)); err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(merged, ofType); at >= 0 {
			merged[at] = condition
		} else {
			merged = append(merged, condition)
		}
	}
	return merged, nil
}
