// Package object states facts that hold for every Kubernetes object, whatever its kind: its key, its conditions and
// which selectors match it. Objects are held as map[string]any. It knows no cluster.
package object

import "flowd.dev/flowd/engine/internal/data/value"

// KeepAnnotation, set to "true" by anyone, forbids flowd to delete the object.
const KeepAnnotation = "flowd.dev/keep"

// Condition returns the entry of status.conditions that has this type, or nil.
func Condition(obj map[string]any, conditionType string) map[string]any {
	for _, item := range value.List(obj, "status", "conditions") {
		if condition, _ := item.(map[string]any); condition["type"] == conditionType {
			return condition
		}
	}
	return nil
}
