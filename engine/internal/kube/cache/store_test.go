package cache

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/kube"
)

var (
	wanted = labels.SelectorFromSet(labels.Set{"wanted": "true"})
	keys   = []kube.Key{{Kind: "Thing", Namespace: "shop", Name: "a"}, {Kind: "Thing", Namespace: "shop", Name: "b"}}
)

// A simulation is a server, a store, and all that is still on its way from one to the other.
type simulation struct {
	random *rand.Rand
	store  store
	// history holds the server's objects as of each version.
	history []map[kube.Key]*kube.Object
	// watched is the version that the watch has got to, and listed that of a list under way, or 0.
	watched, listed int
	// replies to own writes arrive in any order.
	replies []func()
	// floor is the version of the last own write to each key that has been answered.
	floor map[kube.Key]int
	// told is what the store's users have heard.
	told  map[kube.Key]*kube.Object
	story []string
}

func (s *simulation) say(format string, args ...any) {
	s.story = append(s.story, fmt.Sprintf(format, args...))
}

func (s *simulation) now() int { return len(s.history) - 1 }

func thing(key kube.Key, uid string, version int, matches bool) *kube.Object {
	metadata := map[string]any{"labels": map[string]any{"wanted": strconv.FormatBool(matches)}}
	o := kube.NewObject(map[string]any{"metadata": metadata})
	o.Key, o.UID, o.Version = key, uid, strconv.Itoa(version)
	return o
}

// visible is what a perfect store would hold as of a version.
func (s *simulation) visible(key kube.Key, version int) *kube.Object {
	if o := s.history[version][key]; o != nil && wanted.Matches(o.Labels()) {
		return o
	}
	return nil
}

func (s *simulation) commit(key kube.Key, o *kube.Object) {
	next := maps.Clone(s.history[s.now()])
	next[key] = o
	s.history = append(s.history, next)
}

func (s *simulation) expectReply(key kube.Key, version int, take func()) {
	s.replies = append(s.replies, func() {
		s.say("reply for %s at %d", key.Name, version)
		take()
		s.floor[key] = max(s.floor[key], version)
	})
}

func (s *simulation) write(key kube.Key, own bool) {
	uid, matches := fmt.Sprint("uid-", s.now()+1), s.random.IntN(3) > 0
	if live := s.history[s.now()][key]; live != nil {
		uid = live.UID
	}
	o := thing(key, uid, s.now()+1, matches)
	s.commit(key, o)
	s.say("%d: write %s, %s, matches=%t, own=%t", s.now(), key.Name, uid, matches, own)
	if own {
		s.expectReply(key, s.now(), func() { s.store.written(o) })
	}
}

func (s *simulation) delete(key kube.Key, own bool) {
	live := s.history[s.now()][key]
	if live != nil {
		s.commit(key, nil)
		s.say("%d: delete %s, own=%t", s.now(), key.Name, own)
		if own {
			s.expectReply(key, s.now(), func() { s.store.deleted(live) })
		}
	} else if stale := s.store.get(key); stale != nil && own {
		s.say("delete %s at %s, which is already gone", key.Name, stale.Version)
		version, _ := strconv.Atoi(stale.Version)
		s.expectReply(key, version, func() { s.store.deleted(stale) })
	}
}

func (s *simulation) reply() {
	if len(s.replies) > 0 {
		at := s.random.IntN(len(s.replies))
		s.replies[at]()
		s.replies = slices.Delete(s.replies, at, at+1)
	}
}

// watch delivers the list that is under way, or else the next version's event.
func (s *simulation) watch() {
	if s.listed > 0 {
		var list []*kube.Object
		for _, key := range keys {
			if o := s.visible(key, s.listed); o != nil {
				list = append(list, o)
			}
		}
		s.say("list as of %d", s.listed)
		s.store.replace(list, strconv.Itoa(s.listed))
		s.watched, s.listed = s.listed, 0
		return
	}
	if s.watched == s.now() {
		return
	}
	s.watched++
	for _, key := range keys {
		switch before, after := s.visible(key, s.watched-1), s.visible(key, s.watched); {
		case before == after:
			continue
		case after != nil:
			s.store.offer(after)
		default:
			// The server sends the old content under the new version.
			s.store.removed(thing(key, before.UID, s.watched, true))
		}
		s.say("event %d", s.watched)
		s.store.reached = strconv.Itoa(s.watched)
	}
}

func (s *simulation) bookmark() {
	if s.listed == 0 {
		s.say("bookmark %d", s.watched)
		s.store.passed(strconv.Itoa(s.watched))
	}
}

func (s *simulation) step() {
	key, own := keys[s.random.IntN(len(keys))], s.random.IntN(3) > 0
	switch roll := s.random.IntN(20); {
	case roll < 5:
		s.write(key, own)
	case roll < 8:
		s.delete(key, own)
	case roll < 13:
		s.reply()
	case roll < 18:
		s.watch()
	case roll < 19:
		s.bookmark()
	default:
		s.listed = s.now()
	}
}

// check demands that each key shows as the server had it at some time since the last own write.
func (s *simulation) check() error {
	for _, key := range keys {
		held, known := s.store.get(key), false
		for version := s.floor[key]; version <= s.now(); version++ {
			known = known || held == s.visible(key, version)
		}
		if !known {
			return fmt.Errorf("%s shows as %+v, from before the own write at %d", key.Name, held, s.floor[key])
		}
		if s.told[key] != held {
			return fmt.Errorf("%s changed, and nobody was told", key.Name)
		}
	}
	return nil
}

func (s *simulation) run(steps int) error {
	for step := 0; step < steps || s.listed > 0 || s.watched < s.now() || len(s.replies) > 0; step++ {
		switch {
		case step < steps:
			s.step()
		case s.random.IntN(2) == 0:
			s.reply()
		default:
			s.watch()
		}
		if err := s.check(); err != nil {
			return err
		}
	}
	for _, key := range keys {
		if held, live := s.store.get(key), s.visible(key, s.now()); held != live {
			return fmt.Errorf("%s ends as %+v, but the server has %+v", key.Name, held, live)
		}
	}
	if s.bookmark(); len(s.store.tombstones) > 0 {
		return fmt.Errorf("tombstones are left: %+v", s.store.tombstones)
	}
	return nil
}

func TestStoreNeverGoesBackAndConverges(t *testing.T) {
	const seeds = 20000
	for seed := range uint64(seeds) {
		s := &simulation{
			random: rand.New(rand.NewPCG(seed, 0)), history: []map[kube.Key]*kube.Object{{}, {}}, listed: 1,
			floor: map[kube.Key]int{}, told: map[kube.Key]*kube.Object{},
		}
		s.store = store{selector: wanted, changed: func(before, after *kube.Object) {
			if after != nil {
				s.told[after.Key] = after
			} else {
				delete(s.told, before.Key)
			}
		}}
		// Short stories come first, so that a fault is shown by one of them.
		if err := s.run(4 + int(60*seed/seeds)); err != nil {
			t.Fatalf("seed %d: %v, after:\n\t%s", seed, err, strings.Join(s.story, "\n\t"))
		}
	}
}

func TestStoreFollowsAServerRestoredFromBackup(t *testing.T) {
	s := store{selector: wanted, changed: func(_, _ *kube.Object) {}}
	a, b := thing(keys[0], "a", 90, true), thing(keys[1], "b", 91, true)
	s.replace([]*kube.Object{a, b}, "91")
	s.deleted(b)

	a, b = thing(keys[0], "a", 10, true), thing(keys[1], "b", 11, true)
	s.replace([]*kube.Object{a, b}, "11")
	if s.get(keys[0]) != a || s.get(keys[1]) != b {
		t.Errorf("the store holds %+v and %+v, not the restored objects", s.get(keys[0]), s.get(keys[1]))
	}
}

func TestARelistOfTheSameObjectsIsNoChange(t *testing.T) {
	changes := 0
	s := store{selector: wanted, changed: func(_, _ *kube.Object) { changes++ }}
	s.replace([]*kube.Object{thing(keys[0], "a", 90, true)}, "91")
	s.replace([]*kube.Object{thing(keys[0], "a", 90, true)}, "120")
	if changes != 1 {
		t.Errorf("got %d changes, want only the first listing", changes)
	}
}

func TestAWriteThatRemovesTheLastFinalizer(t *testing.T) {
	terminating := func(version string, finalizers ...any) *kube.Object {
		return kube.NewObject(map[string]any{"metadata": map[string]any{
			"name": "a", "uid": "1", "resourceVersion": version, "deletionTimestamp": "2030-01-01T00:00:00Z", "finalizers": finalizers,
		}})
	}
	for name, c := range map[string]struct {
		// reached is how far the watch has got.
		reached string
		reply   *kube.Object
		stays   bool
	}{
		"deletes the object, and the reply has the old version": {"5", terminating("5"), false},
		"also if the watch has yet to report that version":      {"4", terminating("5"), false},
		"leaves a Pod that has a grace period":                  {"5", terminating("6"), true},
	} {
		before := terminating("5", "example.com/hold")
		s := store{selector: labels.Everything(), changed: func(_, _ *kube.Object) {}, reached: c.reached}
		s.offer(before)
		s.written(c.reply)
		s.offer(before)
		if held := s.get(before.Key); (held != nil) != c.stays || held == before {
			t.Errorf("%s: the store holds %v", name, held)
		}
		if s.removed(terminating("7")); len(s.tombstones) > 0 {
			t.Errorf("%s: a tombstone outlasts the watch's report", name)
		}
	}
}
