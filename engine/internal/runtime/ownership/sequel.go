package ownership

import (
	"log/slog"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
)

// A sequel is what the steps of one run want to know in the next: which notes are written, and which outputs applied.
type sequel struct {
	earlier, current map[sequelKey]bool
	awaited          []awaitedApply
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

func (a awaitedApply) happened() bool {
	for key := range a.in.applied.named {
		if a.objects[withoutNamespace(key)] && a.in.seen[key] != nil {
			return true
		}
	}
	return false
}

// end returns what the next run is to know, and whether that must follow at once.
func (s *sequel) end(ending outcome.Kind) (known map[sequelKey]bool, again bool) {
	if ending != outcome.Finished && ending != outcome.Waiting {
		return overlay(s.earlier, s.current), false
	}
	for _, awaited := range s.awaited {
		if awaited.happened() {
			put(&s.current, sequelKey{token: awaited.token}, true)
			again = true
		}
	}
	return s.current, again
}
