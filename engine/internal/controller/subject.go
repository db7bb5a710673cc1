package controller

import (
	"flowd.dev/flowd/engine/internal/cache"
	"flowd.dev/flowd/engine/internal/cluster"
	"flowd.dev/flowd/engine/internal/kube"
)

var (
	// coalescedKey is that of the run with no self.
	coalescedKey = kube.Key{}
	// upkeepKey is that of the workflow's own housekeeping. No object can have this name.
	upkeepKey = kube.Key{Name: "/"}
)

// A subject is what the controller holds for one key between runs. Only the run in progress touches it.
type subject struct {
	key    kube.Key
	reader *cache.Reader
	memory cluster.Memory
	// heard is all the news since the record was made.
	heard news
	// uid is that of the object which last matched, and is empty if none has since the workflow started.
	uid string
	// tornDown keeps a teardown from running again while the deletes after it are retried.
	tornDown bool

	// failures and conflicts count the runs in a row that ended so.
	failures, conflicts int
	// echo is the subject's version after a failed run's own writes, which must not cut its back-off short.
	echo string
	// reported is the last ending that was logged, and is nil before the first.
	reported *report
	timers   []func()
}

func (s *subject) stopTimers() {
	for _, cancel := range s.timers {
		cancel()
	}
	s.timers = nil
}

func (s *subject) close() {
	s.stopTimers()
	s.reader.Close()
}
