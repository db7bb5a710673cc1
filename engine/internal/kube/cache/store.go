package cache

import (
	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/kube"
)

// A store holds one watch's objects. It has two sources, the watch and the engine's own writes, which usually
// come first, and it never goes back to a version that one of those writes replaced.
type store struct {
	selector labels.Selector
	changed  func(before, after *kube.Object)

	objects map[string]map[string]*kube.Object // by namespace and name
	// reached is the version up to which the watch has reported everything.
	reached string
	ghosts  map[kube.Key]ghost
}

// A ghost hides an object that an own write took out of the store, until the watch reports that too.
type ghost struct {
	version string
	// deletedUID is set after a delete, whose own version the server does not tell.
	deletedUID string
}

func (g ghost) hides(o *kube.Object) bool {
	return o.UID == g.deletedUID || !kube.Newer(o.Version, g.version)
}

func (s *store) get(key kube.Key) *kube.Object { return s.objects[key.Namespace][key.Name] }

// each visits the objects of one namespace, or of all if it is empty.
func (s *store) each(namespace string, visit func(*kube.Object)) {
	if namespace != "" {
		for _, o := range s.objects[namespace] {
			visit(o)
		}
		return
	}
	for _, named := range s.objects {
		for _, o := range named {
			visit(o)
		}
	}
}

func (s *store) set(o *kube.Object) {
	before := s.get(o.Key)
	if s.objects == nil {
		s.objects = map[string]map[string]*kube.Object{}
	}
	if s.objects[o.Key.Namespace] == nil {
		s.objects[o.Key.Namespace] = map[string]*kube.Object{}
	}
	s.objects[o.Key.Namespace][o.Key.Name] = o
	s.changed(before, o)
}

func (s *store) unset(key kube.Key) {
	before := s.get(key)
	if before == nil {
		return
	}
	delete(s.objects[key.Namespace], key.Name)
	if len(s.objects[key.Namespace]) == 0 {
		delete(s.objects, key.Namespace)
	}
	s.changed(before, nil)
}

// offer takes a version from either source, unless a later one is known.
func (s *store) offer(o *kube.Object) {
	if g, ok := s.ghosts[o.Key]; ok && g.hides(o) {
		return
	}
	if held := s.get(o.Key); held == nil || kube.Newer(o.Version, held.Version) {
		delete(s.ghosts, o.Key)
		s.set(o)
	}
}

// removed takes the watch's word that an object is deleted or no longer matches.
func (s *store) removed(o *kube.Object) {
	if g, ok := s.ghosts[o.Key]; ok && !kube.Newer(g.version, o.Version) {
		delete(s.ghosts, o.Key)
	}
	if held := s.get(o.Key); held != nil && (held.Version == o.Version || kube.Newer(o.Version, held.Version)) {
		s.unset(o.Key)
	}
}

// written takes the reply to an own write.
func (s *store) written(o *kube.Object) {
	if !kube.Newer(o.Version, s.reached) {
		return
	}
	if s.selector.Matches(o.Labels()) {
		s.offer(o)
		return
	}
	if held := s.get(o.Key); held == nil || kube.Newer(o.Version, held.Version) {
		s.hide(o.Key, ghost{version: o.Version})
	}
}

// deleted takes an own delete that left nothing behind.
func (s *store) deleted(o *kube.Object) {
	held := s.get(o.Key)
	if held != nil && kube.Newer(held.Version, o.Version) {
		if held.UID != o.UID {
			return
		}
		o = held
	}
	switch {
	case !s.selector.Matches(o.Labels()):
		// The watch will not report this delete, only that the object stopped matching, if it ever did match.
		s.written(o)
	case held != nil || kube.Newer(o.Version, s.reached):
		s.hide(o.Key, ghost{version: o.Version, deletedUID: o.UID})
	}
}

// hide keeps the later of two ghosts, as replies to writes may arrive in any order.
func (s *store) hide(key kube.Key, g ghost) {
	if known, ok := s.ghosts[key]; ok && !kube.Newer(g.version, known.version) {
		return
	}
	if s.ghosts == nil {
		s.ghosts = map[kube.Key]ghost{}
	}
	s.ghosts[key] = g
	s.unset(key)
}

// replace takes a whole list, as of a version.
func (s *store) replace(list []*kube.Object, version string) {
	// After etcd is restored from a backup, versions start lower, and nothing known before is ahead of the list.
	rewound := s.reached != "" && kube.Newer(s.reached, version)
	if rewound {
		s.ghosts = nil
	}
	listed := make(map[kube.Key]bool, len(list))
	for _, o := range list {
		listed[o.Key] = true
		if held := s.get(o.Key); rewound && held != nil && held.Version != o.Version {
			s.set(o)
		} else {
			s.offer(o)
		}
	}
	s.each("", func(held *kube.Object) {
		if !listed[held.Key] && (rewound || !kube.Newer(held.Version, version)) {
			s.unset(held.Key)
		}
	})
	for key, g := range s.ghosts {
		if !listed[key] && !kube.Newer(g.version, version) {
			delete(s.ghosts, key)
		}
	}
	s.reached = version
}

// passed drops the ghosts of objects that the watch will never mention, because they never matched.
func (s *store) passed(version string) {
	s.reached = version
	for key, g := range s.ghosts {
		if g.deletedUID == "" && !kube.Newer(g.version, version) {
			delete(s.ghosts, key)
		}
	}
}
