package kinds

import (
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/value"
)

// ListKeys says whether the items of a list are merged one by one, and by which of their fields. With none they are
// merged by value. The path has only the keys of maps, and leads through any lists on the way.
func (s Schema) ListKeys(path []string) (keys []string, byItem bool) {
	switch {
	case len(path) > 1 && path[0] == "metadata":
		return goListKeys(reflect.TypeFor[metav1.ObjectMeta](), path[1:])
	case s.Go != nil:
		return goListKeys(s.Go, path)
	}
	list := s.OpenAPI
	for _, key := range path {
		for list["items"] != nil {
			list = value.Map(list, "items")
		}
		if named := value.Map(list, "properties", key); named != nil {
			list = named
		} else {
			list = value.Map(list, "additionalProperties")
		}
	}
	for _, key := range value.List(list, "x-kubernetes-list-map-keys") {
		keys = append(keys, value.String(key))
	}
	return keys, len(keys) > 0 || list["x-kubernetes-list-type"] == "set"
}

func goListKeys(t reflect.Type, path []string) (keys []string, byItem bool) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || len(path) == 0 {
		return nil, false
	}
	for _, field := range reflect.VisibleFields(t) {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name != path[0]:
		case len(path) > 1:
			return goListKeys(field.Type, path[1:])
		default:
			return strings.Fields(field.Tag.Get("patchMergeKey")), strings.Contains(field.Tag.Get("patchStrategy"), "merge")
		}
	}
	return nil, false
}
