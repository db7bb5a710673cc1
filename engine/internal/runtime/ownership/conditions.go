package ownership

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
)

// messageLimit keeps a message within what conditions and events accept.
const messageLimit = 1024

// A statusMerger works out the status that a change leads to. It masks secrets and fills in conditions.
type statusMerger struct {
	now     func() time.Time
	secrets *secret.Set
}

// merge also returns the change with its messages masked, which is the form in which it may be stored.
func (m statusMerger) merge(
	status map[string]any, change plugin.StatusChange, live *kube.Object, resource kube.Resource,
) (map[string]any, plugin.StatusChange) {
	change.Fields, change.Conditions = m.maskMessages(change.Fields).(map[string]any), slices.Clone(change.Conditions)
	status = compare.Patched(status, change.Fields)
	for i, given := range change.Conditions {
		change.Conditions[i] = m.maskMessages(given).(map[string]any)
		status["conditions"] = withCondition(status, m.complete(change.Conditions[i], live, resource))
	}
	return status, change
}

// complete fills in a condition's other fields. It returns the stored condition if that says the same.
func (m statusMerger) complete(given map[string]any, live *kube.Object, resource kube.Resource) map[string]any {
	conditionType, now := value.String(given, "type"), m.now().UTC().Format(time.RFC3339)
	defaults := map[string]any{"reason": conditionType, "message": "", "lastTransitionTime": now}
	// Without a status subresource this very write would make a new generation.
	if generation, ok := value.Field(live.Content(), "metadata", "generation"); ok && resource.HasStatus {
		defaults["observedGeneration"] = generation
	}
	// The stored condition counts, not one set earlier in this run, or a run that flips it and back would write.
	stored := object.Condition(live.Content(), conditionType)
	if since, ok := stored["lastTransitionTime"]; ok && stored["status"] == given["status"] {
		defaults["lastTransitionTime"] = since
	}
	condition := compare.Patched(defaults, given)
	condition["message"] = clip(value.String(condition, "message"))
	if stored != nil && saysTheSame(stored, condition) {
		return stored
	}
	return condition
}

// withCondition returns the conditions of a status, with this one in place of any of its type.
func withCondition(status, condition map[string]any) []any {
	conditions := slices.Clone(value.List(status, "conditions"))
	sameType := func(other any) bool { return value.String(other, "type") == value.String(condition, "type") }
	if at := slices.IndexFunc(conditions, sameType); at >= 0 {
		conditions[at] = condition
		return conditions
	}
	return append(conditions, condition)
}

// saysTheSame reports whether a stored condition needs no write. It may lack fields that its kind does not store.
func saysTheSame(stored, wanted map[string]any) bool {
	for name, want := range wanted {
		have, ok := stored[name]
		optional := want == "" || name == "observedGeneration" || name == "lastTransitionTime"
		if ok && !value.Equal(have, want) || !ok && !optional {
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

// maskMessages masks each field called message, at any depth. A secret in another field has failed its step.
func (m statusMerger) maskMessages(v any) any {
	if m.secrets.Empty() {
		return v
	}
	switch v := v.(type) {
	case map[string]any:
		masked := make(map[string]any, len(v))
		for key, item := range v {
			if text, ok := item.(string); ok && key == "message" {
				masked[key] = m.secrets.Mask(text)
			} else {
				masked[key] = m.maskMessages(item)
			}
		}
		return masked
	case []any:
		return lo.Map(v, func(item any, _ int) any { return m.maskMessages(item) })
	}
	return v
}
