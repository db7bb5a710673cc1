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
)

// abandonAfter leaves the workflow a minute to give up a teardown by itself.
const abandonAfter = namespacePatience + time.Minute

func deletedAt(o *kube.Object) time.Time {
	since, _ := time.Parse(time.RFC3339, value.String(o.Content(), "metadata", "deletionTimestamp")) // The server wrote it.
	return since
}

// freeNamespaces lets a namespace finish being deleted where the workflow's account is gone, or has lost its rights
// there, as it does when its RoleBinding goes with the rest. It returns when to look again.
// Each shard frees its own subjects, since another may not know that the finalizer is in use.
func (p pass) freeNamespaces(session *ownership.Session) (wakeAt time.Time, err error) {
	if userOf(p.program) == "" || !slices.Contains(p.state.Record().Finalizers, p.id.Finalizer()) {
		return wakeAt, nil
	}
	// Without the right to watch them, a teardown is never given up.
	namespaces, _ := p.ownReader().Read(cache.Query{Resource: kube.Namespaces, Selector: labels.Everything()})
	freed := map[string]bool{}
	defer func() { p.upkeep.freed = freed }()
	for _, namespace := range namespaces {
		if !namespace.Terminating() {
			continue
		}
		if deadline := deletedAt(namespace).Add(abandonAfter); p.clock.Now().Before(deadline) {
			wakeAt = earliest(wakeAt, deadline)
			continue
		}
		if !p.upkeep.freed[namespace.UID] {
			if err := p.abandon(session, namespace.Key.Name); err != nil {
				return wakeAt, fmt.Errorf("free the subjects in %s, which is being deleted: %w", namespace.Key, err)
			}
		}
		freed[namespace.UID] = true
	}
	return wakeAt, nil
}

func (p pass) abandon(session *ownership.Session, namespace string) error {
	return ownership.Retirement{
		ID: p.id, Client: p.own.Client(), State: p.state, Skipped: func(error) {},
		Mine: func(subject kube.Key) bool {
			return p.shard.Has(p.id, subject) && (subject.Namespace == namespace || subject == kube.Namespaces.Key("", namespace))
		},
		Done: func(subject kube.Key, _ string) {
			message := fmt.Sprintf("gave up the teardown of %s, which the workflow could not finish as ServiceAccount %s, so that the namespace can be deleted",
				subject, p.program.ServiceAccount)
			session.Log(slog.LevelError, "teardown given up", "error", message)
			session.Warn(p.ctx, "TeardownAbandoned", message, false)
		},
	}.Abandon(p.ctx, namespace)
}
