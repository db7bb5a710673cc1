// Package warning keeps the warnings that API servers have given one workflow, for as long as they seem to be true.
//
// A warning about a kind in flowd's own cluster comes from a watch, which workflows share and which hears it again each
// time that it opens. So the ledger notes only which kinds the workflow uses, and asks the cache. Any other warning is
// heard once, by the run that made the request, and is kept for that run's subject.
package warning

import (
	"log/slog"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// These bound a ledger's memory.
const mostUses, mostEntries, mostLogged = 1000, 256, 256

// A Request is what a warning was the answer to. The answer to the next one like it replaces the warning.
type Request struct {
	// Cluster is empty for flowd's own. Object has no name if the request was for a whole kind.
	Cluster string
	Object  kube.Key
	// Verb tells apart the requests for one object that get different warnings.
	Verb string
}

// A Task is a subject's reconcile, or the ticks of one of its timers.
type Task struct {
	Subject kube.Key
	Timer   string
}

type entry struct {
	workflowstatus.Warning
	request Request
	task    Task
	// fresh means that the task has not finished a run since it heard this.
	fresh bool
}

// A use is a step's use of a kind. It is in one version at a time, which may change.
type use struct {
	step int
	kind schema.GroupKind
}

// A Ledger is safe for concurrent use.
type Ledger struct {
	cache   *cache.Cache
	log     *slog.Logger
	watched []schema.GroupVersionKind

	mu      sync.Mutex
	uses    map[use]string
	entries []entry
	logged  map[string]bool
	// current is out of date if stale is set, or the cache has counted more changes.
	current      []workflowstatus.Warning
	stale        bool
	cacheChanges int64
}

// NewLedger is given the cache of the workflow's identity, and the kinds of its triggers.
func NewLedger(objects *cache.Cache, log *slog.Logger, watched []schema.GroupVersionKind) *Ledger {
	return &Ledger{cache: objects, log: log, watched: watched, uses: map[use]string{}, logged: map[string]bool{}}
}

// Use notes that a step has read or applied a kind in flowd's own cluster.
func (l *Ledger) Use(step int, kind schema.GroupVersionKind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := use{step, kind.GroupKind()}
	if version, known := l.uses[u]; version != kind.Version && (known || len(l.uses) < mostUses) {
		l.uses[u], l.stale = kind.Version, true
	}
}

// Hear takes all the warnings of one reply, which may be none. They must have secrets masked.
func (l *Ledger) Hear(task Task, request Request, warnings []workflowstatus.Warning) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Many subjects may read one kind, and each must stop before its warning goes.
	l.drop(func(e entry) bool { return e.request == request && (request.Object.Name != "" || e.task == task) })
	for _, w := range warnings {
		w = w.Clipped()
		l.logOnce(w)
		if len(l.entries) < mostEntries || l.makeRoomFor(w.Message) {
			l.entries, l.stale = append(l.entries, entry{w, request, task, true}), true
		}
	}
}

// makeRoomFor keeps one warning about many objects from crowding out a different one.
func (l *Ledger) makeRoomFor(message string) bool {
	seen, repeat := map[string]bool{}, -1
	for i, e := range l.entries {
		if seen[e.Message] {
			repeat = i
		}
		seen[e.Message] = true
	}
	if seen[message] || repeat < 0 {
		return false
	}
	l.entries = slices.Delete(l.entries, repeat, repeat+1)
	return true
}

// Deleted drops the warnings about an object.
func (l *Ledger) Deleted(cluster string, object kube.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(func(e entry) bool { return e.request.Cluster == cluster && e.request.Object == object })
}

// Finished follows a run that reached its end. It drops the task's earlier warnings, but for those that still concern it.
func (l *Ledger) Finished(task Task, concerns func(Request) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(func(e entry) bool { return e.task == task && !e.fresh && !concerns(e.request) })
	for i, e := range l.entries {
		l.entries[i].fresh = e.fresh && e.task != task
	}
}

// Forget drops the warnings of a subject that has left.
func (l *Ledger) Forget(subject kube.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(func(e entry) bool { return e.task.Subject == subject })
}

func (l *Ledger) drop(pick func(entry) bool) {
	before := len(l.entries)
	l.entries = slices.DeleteFunc(l.entries, pick)
	l.stale = l.stale || len(l.entries) != before
}

// Refresh brings Current up to date, and reports whether that has changed it. It must not be called from a cache's callback.
func (l *Ledger) Refresh() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	changes := l.cache.WarningChanges()
	if !l.stale && changes == l.cacheChanges {
		return false
	}
	l.stale, l.cacheChanges = false, changes
	kinds := slices.Clone(l.watched)
	for u, version := range l.uses {
		kinds = append(kinds, u.kind.WithVersion(version))
	}
	var all []workflowstatus.Warning
	for _, kind := range kinds {
		for _, text := range l.cache.Warnings(kind) {
			all = append(all, workflowstatus.Warning{Message: text}.Clipped())
			l.logOnce(all[len(all)-1])
		}
	}
	for _, e := range l.entries {
		all = append(all, e.Warning)
	}
	before := l.current
	l.current = workflowstatus.Distinct(all)
	return !slices.Equal(before, l.current)
}

// Current returns a list that must not be changed.
func (l *Ledger) Current() []workflowstatus.Warning {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current
}

func (l *Ledger) logOnce(w workflowstatus.Warning) {
	if l.logged[w.Message] {
		return
	}
	if len(l.logged) == mostLogged {
		clear(l.logged)
	}
	l.logged[w.Message] = true
	details := []any{"warning", w.Message}
	if w.About != "" {
		details = append(details, "about", w.About)
	}
	l.log.Warn("the API server warns", details...)
}
