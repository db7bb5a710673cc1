package controller

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// userOf returns whom a workflow acts as. It is empty for flowd itself, and in a preview, which acts as its caller.
func userOf(p *program.Program) string {
	if p.ServiceAccount == "" || p.Preview != nil {
		return ""
	}
	return kube.AccountUser(p.Namespace, p.ServiceAccount)
}

// tokensOf returns nil for a workflow that acts as flowd itself.
func tokensOf(p *program.Program, client *kube.Client) plugin.TokenSource {
	if p.ServiceAccount == "" {
		return nil
	}
	return func(ctx context.Context, audience string) (string, time.Duration, error) {
		return client.Token(ctx, kube.ServiceAccounts.Key(p.Namespace, p.ServiceAccount), audience)
	}
}

// cacheOf returns the cache that a user's workflows share. Each user has its own, or one could read what another may.
// The caller holds the lock.
func (c *Controller) cacheOf(a Assignment) (*cache.Cache, error) {
	user := userOf(a.Program)
	if user == "" {
		return c.own, nil
	}
	for w := range c.workflows {
		if w.user == user {
			return w.wiring.cache, nil
		}
	}
	client, err := c.options.Client.As(user)
	if err != nil {
		return nil, err
	}
	tenancy := cache.Tenancy{Now: c.options.Clock.Now}
	if a.Resource != "" {
		// Whoever runs files knows what they watch, and gives flowd the memory for it.
		tenancy.Share = c.shareOf(a)
	}
	return c.own.For(client, tenancy), nil
}

const (
	accountMissingReason  = "ServiceAccountMissing"
	foreignProgressReason = "ForeignProgress"
)

// An accountCheck makes sure that a workflow may run as its ServiceAccount.
type accountCheck struct {
	program        *program.Program
	stateNamespace string
	// resource and changed are the Assignment's.
	resource string
	changed  func(urgent bool)
	// lost means that the account was deleted while the workflow was running.
	lost atomic.Bool
}

// exists is needed because the server grants a ServiceAccount's rights to its name, even after it has been deleted.
func (a *accountCheck) exists(reader *cache.Reader, running bool) error {
	if userOf(a.program) == "" {
		return nil
	}
	key := kube.ServiceAccounts.Key(a.program.Namespace, a.program.ServiceAccount)
	switch account, err := reader.Get(kube.ServiceAccounts, key); {
	case err != nil:
		return fmt.Errorf("look for %s: %w", key, err)
	case account != nil:
		return nil
	case running:
		a.lost.Store(true)
		a.changed(true)
	}
	err := fmt.Errorf("%s does not exist, so the workflow does not run", key)
	return &outcome.Error{Kind: outcome.Terminal, Reason: accountMissingReason, Err: err}
}

// mayInherit keeps a workflow from reading the progress that an earlier one of the same name stored under another
// identity, and from running the finally steps in it. An edit may change the account: a file's author is trusted,
// and the admission policy lets a resource's author do so only if they may impersonate both accounts.
func (a *accountCheck) mayInherit(record *statesecret.Record, progress *statesecret.ProgressStore) error {
	// Whoever writes Workflows in flowd's own namespace is as trusted as its files.
	trusted := a.program.Namespace == a.stateNamespace && (a.resource == "" || record.Resource == "")
	sameOwner := record.Resource == a.resource || record.Account == a.program.ServiceAccount
	if sameOwner || trusted || !record.Progress || progress.Empty() {
		return nil
	}
	earlier := "flowd itself; run its file once with this serviceAccountName"
	if record.Account != "" {
		earlier = "ServiceAccount " + record.Account + "; act as that"
	}
	err := fmt.Errorf("an earlier workflow of this name stored progress as %s, take another name, "+
		"or have whoever runs flowd do: kubectl delete secrets %s", earlier, progress.Selection())
	return &outcome.Error{Kind: outcome.Retry, Reason: foreignProgressReason, Err: err}
}

// abandonAfter leaves the workflow a minute in which to give up a teardown by itself.
const abandonAfter = namespacePatience + time.Minute

func deletedAt(o *kube.Object) time.Time {
	// The server wrote it, so it parses.
	since, _ := time.Parse(time.RFC3339, value.String(o.Content(), "metadata", "deletionTimestamp"))
	return since
}

// A namespaceFreer lets a namespace finish being deleted when the workflow's ServiceAccount can no longer remove the
// finalizers in it, as happens when its RoleBinding is deleted with the rest. flowd then removes its own as itself.
// This is for the subjects that overdueTeardowns cannot take over, since flowd has restarted and the workflow has not seen them.
// Each shard frees its own subjects, since another may not know that the finalizer is in use.
type namespaceFreer struct {
	// own is the cache of flowd's own identity.
	own   *cache.Cache
	state *statesecret.State
	shard shard.Shard
	// wake has each subject in a namespace visited, if the workflow may no longer watch it.
	wake func(namespace string, reader *cache.Reader)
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
		f.wake(namespace.Key.Name, r.task.reader)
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
