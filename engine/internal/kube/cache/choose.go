package cache

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/kube"
)

// A narrow watch costs a stream, and a wide one costs the memory of unrelated objects. At these numbers of watches of
// one kind, a wider one is cheaper.
const (
	// widenToShared is for watches that share a namespace, a name or a selector.
	widenToShared = 32
	// widenToAll is for all watches of the kind.
	widenToAll = 256
)

// watches are those of one kind.
type watches struct {
	named, unnamed map[scope]*watch
	// refused are wide scopes that could not be watched, as where the identity may read only some names.
	refused map[scope]bool
}

func (k *watches) group(s scope) map[scope]*watch {
	if s.name != "" {
		return k.named
	}
	return k.unnamed
}

func (k *watches) all() []*watch {
	return slices.AppendSeq(slices.Collect(maps.Values(k.named)), maps.Values(k.unnamed))
}

func (k *watches) get(s scope) *watch { return k.group(s)[s] }
func (k *watches) count() int         { return len(k.named) + len(k.unnamed) }

// covering returns the watches that hold an object with this key if its labels match.
func (k *watches) covering(key kube.Key) []*watch {
	var found []*watch
	for s, w := range k.unnamed {
		if !s.kindOnly && (s.namespace == "" || s.namespace == key.Namespace || key.Namespace == "") {
			found = append(found, w)
		}
	}
	if w := k.named[scope{place: place{key.Namespace, key.Name}}]; w != nil {
		found = append(found, w)
	}
	if w := k.named[scope{place: place{name: key.Name}}]; w != nil && key.Namespace != "" {
		found = append(found, w)
	}
	return found
}

// wider lists the scopes that cover s, the widest first.
func (s scope) wider() []scope {
	everywhere := s
	everywhere.namespace = ""
	return []scope{{}, {place: place{namespace: s.namespace}}, everywhere}
}

// scopeOf returns the narrowest scope that answers a query. A query by name is narrow enough without its selector.
func scopeOf(q Query) scope {
	s := scope{place: place{q.Namespace, q.Name}}
	if q.Name == "" {
		s.selector = q.Selector.String()
	}
	return s
}

// ready returns a running watch that can answer the query now, or nil.
func (k *watches) ready(q Query) *watch {
	exact := scopeOf(q)
	for _, s := range append(exact.wider(), exact) {
		if w := k.get(s); w != nil && w.err == nil {
			return w
		}
	}
	if q.Name == "" || q.Namespace == "" && q.Resource.Namespaced {
		return nil
	}
	// A watch with a selector answers for an object that it holds, since it also reports the object leaving.
	key := q.Resource.Key(q.Namespace, q.Name)
	for _, w := range k.unnamed {
		if w.err == nil && w.store.get(key) != nil {
			return w
		}
	}
	return nil
}

// plan returns the scope to watch for a query that no running watch answers.
func (k *watches) plan(exact scope) scope {
	if k.get(exact) != nil {
		return exact
	}
	for _, s := range exact.wider() {
		switch w := k.get(s); {
		case w != nil && w.failed():
			k.refused[s] = true
		case w != nil, !k.refused[s] && k.crowded(s):
			return s
		}
	}
	return exact
}

func (k *watches) crowded(wide scope) bool {
	if wide == (scope{}) {
		return k.count() >= widenToAll
	}
	return len(k.within(wide)) >= widenToShared
}

// within returns the other watches whose readers one of this scope would serve.
func (k *watches) within(wide scope) []*watch {
	return slices.DeleteFunc(k.all(), func(w *watch) bool {
		return w.scope == wide || w.scope.kindOnly || !slices.Contains(w.scope.wider(), wide)
	})
}

// watchFor returns the watch that answers a query, now or once it has loaded.
func (c *Cache) watchFor(q Query) (*watch, error) {
	s := scopeOf(q)
	if kind := c.kinds[q.Resource.GroupVersionKind]; kind != nil {
		if w := kind.ready(q); w != nil {
			return w, nil
		}
		s = kind.plan(s)
	}
	selector := labels.Everything()
	if s.selector != "" {
		selector = q.Selector
	}
	return c.openIfRoom(q.Resource.GroupVersionKind, s, selector)
}
