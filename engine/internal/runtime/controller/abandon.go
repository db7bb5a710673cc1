package controller

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// abandonAfter leaves the workflow a minute in which to give up a teardown by itself.
const abandonAfter = namespacePatience + time.Minute

func deletedAt(o *kube.Object) time.Time {
	// The server wrote it, so it parses.
	since, _ := time.Parse(time.RFC3339, value.String(o.Content(), "metadata", "deletionTimestamp"))
	return since
}

// A namespaceFreer lets a namespace finish being deleted when the workflow's ServiceAccount can no longer remove the
// finalizers in it, as happens when its RoleBinding is deleted with the rest. flowd then removes its own as itself.
// Each shard frees its own subjects, since another may not know that the finalizer is in use.
type namespaceFreer struct {
	// own is the cache of flowd's own identity.
	own   *cache.Cache
	state *statesecret.State
	shard shard.Shard
	// freed holds the UIDs of the terminating namespaces that have been dealt with.
	freed map[string]bool
}

func (f *namespaceFreer) free(r *run) error {
	if userOf(r.program) == "" || !slices.Contains(f.state.Record().Finalizers, mark.WorkflowOf(r.program).Finalizer()) {
		return nil
	}
	// Without the right to watch namespaces, a teardown is never given up.
	namespaces, _ := r.task.reader.In(f.own).Read(cache.Query{Resource: kube.Namespaces, Selector: labels.Everything()})
	before := f.freed
	f.freed = map[string]bool{}
	for _, namespace := range namespaces {
		if !namespace.Terminating() {
			continue
		}
		if deadline := deletedAt(namespace).Add(abandonAfter); r.clock.Now().Before(deadline) {
			r.wakeAt(deadline)
			continue
		}
		if !before[namespace.UID] {
			if err := f.abandon(r, namespace.Key); err != nil {
				return fmt.Errorf("free the subjects in %s, which is being deleted: %w", namespace.Key, err)
			}
		}
		f.freed[namespace.UID] = true
	}
	return nil
}

func (f *namespaceFreer) abandon(r *run, namespace kube.Key) error {
	id := mark.WorkflowOf(r.program)
	return ownership.Retirement{
		ID: id, Client: f.own.Client(), State: f.state, Skipped: func(error) {},
		Mine: func(subject kube.Key) bool {
			return f.shard.Has(id, subject) && (subject.Namespace == namespace.Name || subject == namespace)
		},
		Done: func(subject kube.Key, _ string) {
			message := fmt.Sprintf("gave up the teardown of %s, which the workflow could not finish as ServiceAccount %s, "+
				"so that the namespace can be deleted", subject, r.program.ServiceAccount)
			r.session.Log(slog.LevelError, "teardown given up", "error", message)
			r.session.Warn(r.ctx, "TeardownAbandoned", message, false)
		},
	}.Abandon(r.ctx, namespace.Name)
}
