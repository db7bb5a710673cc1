package expression

import (
	"fmt"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"flowd.dev/flowd/engine/internal/data/value"
)

// typedKinds has only the groups that workloads are made of: client-go's whole scheme is slow to build and large.
var typedKinds = sync.OnceValue(func() *runtime.Scheme {
	scheme, groups := runtime.NewScheme(), runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme)
	_ = groups.AddToScheme(scheme) // These groups always register.
	return scheme
})

// knownFields passes an object through its kind's Go type, as a typed client would, but adds and respells nothing.
func knownFields(_ *evaluation, args []any) (any, error) {
	kind := schema.FromAPIVersionAndKind(value.String(args[0], "apiVersion"), value.String(args[0], "kind"))
	typed, err := typedKinds().New(kind)
	if err != nil {
		return args[0], nil // The kind is not among them.
	}
	text, err := value.ToJSON(args[0])
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(text), typed); err != nil {
		return nil, fmt.Errorf("not a valid %s: %w", kind.Kind, err)
	}
	known, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return within(args[0], known), err
}

// within gives the part of v that has a counterpart in known.
func within(v, known any) any {
	if fields, knownFields, ok := both[map[string]any](v, known); ok {
		kept := map[string]any{}
		for name, field := range fields {
			if counterpart := knownFields[name]; counterpart != nil && !value.IsNil(field) {
				kept[name] = within(field, counterpart)
			}
		}
		return kept
	}
	if items, knownItems, ok := both[[]any](v, known); ok && len(items) == len(knownItems) {
		kept := make([]any, len(items))
		for i, item := range items {
			kept[i] = within(item, knownItems[i])
		}
		return kept
	}
	return v
}
