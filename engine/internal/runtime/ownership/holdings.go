package ownership

import (
	"cmp"
	"slices"

	"flowd.dev/flowd/engine/internal/kube"
)

// holdings are one subject's objects, in the order of their keys. Most subjects have a few, for which a map is dear.
type holdings []*kube.Object

func (h holdings) find(key kube.Key) (at int, found bool) {
	return slices.BinarySearchFunc(h, key, func(o *kube.Object, key kube.Key) int {
		return cmp.Or(o.Key.Compare(key), cmp.Compare(o.Key.Kind, key.Kind), cmp.Compare(o.Key.Group, key.Group))
	})
}

func (h holdings) with(o *kube.Object) holdings {
	at, found := h.find(o.Key)
	if found {
		return slices.Replace(h, at, at+1, o)
	}
	return slices.Insert(h, at, o)
}

func (h holdings) without(key kube.Key) holdings {
	if at, found := h.find(key); found {
		return slices.Delete(h, at, at+1)
	}
	return h
}
