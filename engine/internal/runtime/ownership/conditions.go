package ownership

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
)

// messageLimit keeps a message within what conditions and events accept.
const messageLimit = 1024

// withCondition returns status's conditions with this one in place of any of its type.
func (s *Session) withCondition(status, given map[string]any, live *kube.Object, resource kube.Resource) []any {
	conditionType := value.String(given, "type")
	defaults := map[string]any{"reason": conditionType, "message": "", "lastTransitionTime": s.config.Now().UTC().Format(time.RFC3339)}
	// Without a status subresource this very write would make a new generation.
	if generation, ok := value.Field(live.Content(), "metadata", "generation"); ok && resource.HasStatus {
		defaults["observedGeneration"] = generation
	}
	// The stored condition counts, not one set earlier in this run, or a run that goes there and back would write.
	stored := object.Condition(live.Content(), conditionType)
	if since, ok := stored["lastTransitionTime"]; ok && stored["status"] == given["status"] {
		defaults["lastTransitionTime"] = since
	}
	condition := compare.Patched(defaults, given)
	condition["message"] = clip(value.String(condition, "message"))
	if reason := value.String(condition, "reason"); s.run.Secrets.In(reason) {
		condition["reason"] = conditionType
	}
	if stored != nil && says(stored, condition) {
		condition = stored
	}
	conditions, _ := status["conditions"].([]any)
	conditions = slices.Clone(conditions)
	if at := slices.IndexFunc(conditions, func(c any) bool { return value.String(c, "type") == conditionType }); at >= 0 {
		conditions[at] = condition
		return conditions
	}
	return append(conditions, condition)
}

// says reports whether a stored condition needs no write. It may lack fields that its kind does not store.
func says(stored, wanted map[string]any) bool {
	for name, want := range wanted {
		have, ok := stored[name]
		if ok && !value.Equal(have, want) || !ok && want != "" && name != "observedGeneration" && name != "lastTransitionTime" {
			return false
		}
	}
	return true
}

// clip keeps both ends of a long message, since the cause tends to come last.
func clip(message string) string {
	if len(message) <= messageLimit {
		return message
	}
	const gap = " … "
	half := (messageLimit - len(gap)) / 2
	return strings.ToValidUTF8(message[:half]+gap+message[len(message)-half:], "")
}

// A conditionField is one of those that the engine fills in, in one kind.
type conditionField struct {
	kind schema.GroupVersionKind
	name string
}

var (
	filledIn         = []string{"observedGeneration", "lastTransitionTime", "reason", "message"}
	unknownCondition = regexp.MustCompile(`unknown field \\?"status\.conditions\[\d+\]\.(\w+)`)
)

// learnUnstored reports whether a refusal names a field that the engine filled in and can do without.
func (s *Session) learnUnstored(resource kube.Resource, sent map[string]any, refusal error) bool {
	for _, match := range unknownCondition.FindAllStringSubmatch(refusal.Error(), -1) {
		if slices.Contains(filledIn, match[1]) {
			s.unstored.Store(conditionField{resource.GroupVersionKind, match[1]}, true)
		}
	}
	return len(compare.Difference(sent, s.storable(sent, resource))) > 0
}

// storable leaves out the fields of conditions that the kind is known to lack.
func (s *Session) storable(status map[string]any, resource kube.Resource) map[string]any {
	conditions, _ := status["conditions"].([]any)
	if len(conditions) == 0 {
		return status
	}
	lacking := map[string]any{}
	for _, name := range filledIn {
		if _, ok := s.unstored.Load(conditionField{resource.GroupVersionKind, name}); ok {
			lacking[name] = nil
		}
	}
	if len(lacking) == 0 {
		return status
	}
	trimmed := make([]any, len(conditions))
	for i, condition := range conditions {
		fields, _ := condition.(map[string]any)
		trimmed[i] = compare.Patched(fields, lacking)
	}
	return compare.Patched(status, map[string]any{"conditions": trimmed})
}
