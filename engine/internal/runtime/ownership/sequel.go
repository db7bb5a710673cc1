package ownership

import (
	"log/slog"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
)

// A sequel is what the steps of one run leave for later: how it is to end, and for the next run which notes are
// written and which outputs applied.
type sequel struct {
	earlier, current map[sequelKey]bool
	awaited          []awaitedApply
	postponed        []error
}

// A sequelKey has one of its fields set.
type sequelKey struct{ note, token string }

// An awaitedApply has its objects by key without the namespace, which a step may leave out.
type awaitedApply struct {
	token   string
	in      *cluster
	objects map[kube.Key]bool
}

func withoutNamespace(key kube.Key) kube.Key {
	key.Namespace = ""
	return key
}

func (c *stepCluster) Note(message string) {
	key := sequelKey{note: stableHash(message)}
	if !c.sequel.earlier[key] && !c.sequel.current[key] {
		c.in.log(slog.LevelInfo, "note", "step", c.inputs.reading.Label, "message", message)
	}
	put(&c.sequel.current, key, true)
}

func (c *stepCluster) AppliedEarlier(token string, objects []plugin.Object) bool {
	if key := (sequelKey{token: token}); c.sequel.earlier[key] {
		put(&c.sequel.current, key, true)
		return true
	}
	awaited := awaitedApply{token, c.in, map[kube.Key]bool{}}
	for _, o := range objects {
		awaited.objects[withoutNamespace(kube.KeyOf(o))] = true
	}
	c.sequel.awaited = append(c.sequel.awaited, awaited)
	return false
}

func (c *stepCluster) Postpone(err error) error {
	if home := c.clusters.home; err == nil || outcome.IsPending(err) || home.firing != nil || home.subject.leaving {
		return err
	}
	c.sequel.postponed = append(c.sequel.postponed, err)
	return nil
}

// Postponed is what a reconcile must end with, though its steps went on.
func (s *Session) Postponed() error { return outcome.Combine(s.sequel.postponed) }

// happened takes some of the objects for all once the steps have got to their end, since those may leave some out.
func (a awaitedApply) happened(whole bool) bool {
	applied := map[kube.Key]bool{}
	for key := range a.in.applied.named {
		if a.objects[withoutNamespace(key)] && a.in.seen[key] != nil {
			applied[withoutNamespace(key)] = true
		}
	}
	return len(applied) == len(a.objects) || whole && len(applied) > 0
}

// end returns what the next run is to know, and whether that must follow at once. A whole run has named every object.
func (s *sequel) end(ending outcome.Kind, whole bool) (known map[sequelKey]bool, again bool) {
	if whole = whole || ending == outcome.Finished; ending == outcome.Pending || !whole && ending != outcome.Waiting {
		return overlay(s.earlier, s.current), false
	}
	for _, awaited := range s.awaited {
		if awaited.happened(whole) {
			put(&s.current, sequelKey{token: awaited.token}, true)
			again = true
		}
	}
	return s.current, again
}
