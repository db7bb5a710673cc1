package readiness

import (
	"cmp"
	"strconv"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
)

// ConditionTrue reports whether a condition is True for the object's present generation, going by
// its own observedGeneration, else the status's, if either is there. If not, why is a short phrase.
func ConditionTrue(obj map[string]any, conditionType string) (ok bool, why string) {
	condition := object.Condition(obj, conditionType)
	if condition == nil {
		return false, "it has no " + conditionType + " condition yet"
	}
	if isStale(obj, condition, value.Map(obj, "status")) {
		return false, whyStale
	}
	if status(condition) != "True" {
		return false, describe(condition)
	}
	return true, ""
}

// isStale goes by the first of an object's parts that has an observedGeneration.
func isStale(obj map[string]any, parts ...map[string]any) bool {
	for _, part := range parts {
		if observed, found := integer(part, "observedGeneration"); found {
			return observed < count(obj, "metadata", "generation")
		}
	}
	return false
}

func status(condition map[string]any) string {
	return value.String(condition, "status")
}

// describe words a condition without its message, which may change often and so cause many status writes.
func describe(condition map[string]any) string {
	phrase := value.String(condition, "type") + " is " + cmp.Or(status(condition), "Unknown")
	if reason := value.String(condition, "reason"); reason != "" {
		phrase += " (" + reason + ")"
	}
	return phrase
}

// integer also reads digits in a string, which is how some controllers write observedGeneration.
func integer(obj map[string]any, path ...string) (int64, bool) {
	field := value.At(obj, path...)
	if field == nil {
		return 0, false
	}
	text, _ := value.Text(field) // What has no text is no number either.
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

// count reads a number that the API leaves out when it is zero.
func count(obj map[string]any, path ...string) int64 {
	n, _ := integer(obj, path...)
	return n
}
