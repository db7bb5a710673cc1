package step

import (
	"errors"

	"flowd.dev/flowd/engine/internal/data/kinds/readiness"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/internal/bounded"
)

// Field returns the value at a path of map keys, and whether there is one.
func Field(v any, path ...string) (any, bool) { return value.Field(v, path...) }

// Copy returns a deep copy of a value, which the caller may change.
func Copy(v any) any { return value.Copy(v) }

// Describe names an object for a message, as in "ConfigMap shop/settings".
func Describe(o Object) string {
	name := value.String(o, "metadata", "name")
	if namespace := value.String(o, "metadata", "namespace"); namespace != "" {
		name = namespace + "/" + name
	}
	return value.String(o, "kind") + " " + name
}

// Ready is the language's ready(object). If the object is not ready, why says what is missing.
func Ready(o Object) (ok bool, why string) { return readiness.Of(o) }

// ConditionTrue reports whether a condition is True for the object's present generation.
func ConditionTrue(o Object, conditionType string) (ok bool, why string) {
	return readiness.ConditionTrue(o, conditionType)
}

// DNSName is the language's dnsName: a valid name of at most 63 characters, hashed when cut.
func DNSName(parts ...string) string { return value.DNSName(parts...) }

// FromJSON is the language's fromJSON, which keeps whole numbers exact.
func FromJSON(text string) (any, error) { return value.FromJSON(text) }

// ToJSON is the language's toJSON: compact, with sorted keys. It refuses bytes that are no UTF-8.
func ToJSON(v any) (string, error) { return value.ToExactJSON(v) }

// ToYAML is the language's toYAML.
func ToYAML(v any) (string, error) { return value.ToYAML(v) }

// FromYAML is the language's fromYAML. It reads JSON too, and keeps whole numbers exact.
func FromYAML(text string) (any, error) { return value.FromYAML(text) }

// Documents reads the Kubernetes objects in a text of YAML or JSON documents, as kubectl does. It passes over empty
// documents, and gives the items of a List. An error begins with the name and a line.
func Documents(name, text string) ([]Object, error) { return objectfile.Objects(name, text) }

// CheckYAML refuses a text that [FromYAML] would find too large, for a step that has another library read it.
func CheckYAML(text string) error {
	if err := bounded.CheckLength(text); err != nil {
		return err
	}
	if err := bounded.CheckAliases(text); errors.Is(err, bounded.ErrAliases) {
		return err
	}
	return nil
}

// CheckText refuses a plain value that holds a string which is no UTF-8, and so would not survive being written as JSON.
// The engine does this for all that a step writes to an object.
func CheckText(v any) error { return value.CheckText(v) }
