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
	// shorten is nil unless the kind is abridged.
	shorten func(*kube.Object) *kube.Object
	// awaited is the object that is being fetched. It is cleared when the watch may have reported that as gone.
	awaited kube.Key

	objects map[string]map[string]*kube.Object // by namespace and name
	// reached is the version up to which the watch has reported everything.
	reached    string
	tombstones map[kube.Key]tombstone
}

// A tombstone hides an object that flowd's own write took out of the store, until the watch reports that too.
type tombstone struct {
	version string
	// deletedUID is set after a delete, because the server does not say which version the delete had.
	deletedUID string
}

func (g tombstone) hides(o *kube.Object) bool {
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
	if o = s.kept(o); o == nil {
		return
	}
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

// offer stores a version from the watch or from a write, unless a later one is known.
func (s *store) offer(o *kube.Object) {
	if g, ok := s.tombstones[o.Key]; ok && g.hides(o) {
		return
	}
	if held := s.get(o.Key); held == nil || kube.Newer(o.Version, held.Version) {
		delete(s.tombstones, o.Key)
		s.set(o)
	}
}

// removed handles the watch's report that an object is deleted or no longer matches.
func (s *store) removed(o *kube.Object) {
	if o.Key == s.awaited {
		s.awaited = kube.Key{}
	}
	if g, ok := s.tombstones[o.Key]; ok && !kube.Newer(g.version, o.Version) {
		delete(s.tombstones, o.Key)
	}
	if held := s.get(o.Key); held != nil && (held.Version == o.Version || kube.Newer(o.Version, held.Version)) {
		s.unset(o.Key)
	}
}

// written handles the reply to one of flowd's own writes.
func (s *store) written(o *kube.Object) {
	if held := s.get(o.Key); held != nil && held.Version == o.Version && isFinalized(held, o) {
		s.deleted(held)
		return
	}
	if !kube.Newer(o.Version, s.reached) {
		return
	}
	if s.selector.Matches(o.Labels()) {
		s.offer(o)
		return
	}
	if held := s.get(o.Key); held == nil || kube.Newer(o.Version, held.Version) {
		s.hide(o.Key, tombstone{version: o.Version})
	}
}

// isFinalized reports whether a write has removed an object's last finalizer. If that has deleted the object, the reply
// has the version from before.
func isFinalized(before, after *kube.Object) bool {
	return after.Terminating() && len(after.Finalizers()) == 0 && len(before.Finalizers()) > 0
}

// deleted handles one of flowd's own deletes, after which the object is gone.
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
		s.hide(o.Key, tombstone{version: o.Version, deletedUID: o.UID})
	}
}

// hide keeps the later of two tombstones, as replies to writes may arrive in any order.
func (s *store) hide(key kube.Key, g tombstone) {
	if known, ok := s.tombstones[key]; ok && !kube.Newer(g.version, known.version) {
		return
	}
	if s.tombstones == nil {
		s.tombstones = map[kube.Key]tombstone{}
	}
	s.tombstones[key] = g
	s.unset(key)
}

// replace handles a whole list that the server gave at a version.
func (s *store) replace(list []*kube.Object, version string) {
	// After etcd is restored from a backup, versions start lower, and nothing known before is ahead of the list.
	rewound := s.reached != "" && kube.Newer(s.reached, version)
	if rewound {
		s.tombstones = nil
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
	for key, g := range s.tombstones {
		if !listed[key] && !kube.Newer(g.version, version) {
			delete(s.tombstones, key)
		}
	}
	s.reached, s.awaited = version, kube.Key{}
}

// passed handles a bookmark. It drops the tombstones of objects that the watch will never mention, because they never
// matched its selector.
func (s *store) passed(version string) {
	s.reached = version
	for key, g := range s.tombstones {
		if g.deletedUID == "" && !kube.Newer(g.version, version) {
			delete(s.tombstones, key)
		}
	}
}
