package kube

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/object"
)

// Every request names a Resource and a Key. They are defined in the data layer, since code with no cluster needs them.
type (
	Key      = object.Key
	Resource = kinds.Resource
)

// KeyOf names the object with this content.
func KeyOf(content map[string]any) Key { return object.KeyOf(content) }

// KindOf reads apiVersion and kind.
func KindOf(content map[string]any) schema.GroupVersionKind { return object.KindOf(content) }
