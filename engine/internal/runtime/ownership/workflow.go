// Package ownership is the one door through which a workflow reads and changes a cluster. It keeps the promises
// about ownership: no needless write, nothing taken, deletes only on proof, and no leaks. It knows no step,
// and does not decide when a run happens.
package ownership

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// Config describes a workflow to the door.
type Config struct {
	ID mark.Workflow
	// Resource is the UID of the Workflow, if it is one.
	Resource string
	// Cache is that of the workflow's identity. Own is flowd's, and nothing from it reaches a step.
	Cache, Own *cache.Cache
	State      *statesecret.State
	Keeper     *hold.Keeper
	Log        *slog.Logger
	Now        func() time.Time
	// Shards is how many share the state.
	Shards int
	// Preview means that nothing is really written, so that nothing goes and nothing needs guarding.
	Preview bool
	// Feedback means that runs choose their objects by what earlier ones wrote to the subject.
	Feedback bool
	// Misreads, if set, reports whether they choose by a field that the cluster's schemas have lost since the start.
	Misreads func() bool
	// HasTeardown means that every subject needs a finalizer.
	HasTeardown bool
	// Home are the namespaces that the triggers are confined to. Objects there are watched there alone,
	// so that a workflow which stays in its namespace needs no rights outside it.
	Home []string
	// OwnedChanged is told the subject of each owned object that changes, and whether that is new to the cache.
	// It is called as a cache callback.
	OwnedChanged func(subject mark.Subject, arrived bool)
	// HealthChanged is told when a watch of owned objects starts or stops working. It is called as a cache callback.
	HealthChanged func()
	// Dial is how other clusters are reached.
	Dial dialer.Dialer
	// WrapRemote, if set, may change their configuration.
	WrapRemote func(*rest.Config)
	// Blocking, if set, is called before requests to another cluster, which may hang. Its result is called after them.
	Blocking func() (done func())
}

// A Workflow is what all the runs of one workflow share. It is safe for concurrent use.
type Workflow struct {
	config    Config
	manager   string
	finalizer string
	inventory inventory
	// watchesVolumes is nil until flowd has asked whether it may.
	watchesVolumes atomic.Pointer[bool]
	// unstored holds, as a conditionField, each one that a kind's schema turned out to lack.
	unstored sync.Map
	// probing holds, by namespace, whether flowd may place orphan probes there.
	probing sync.Map

	recovering sync.Mutex
	recovered  bool
}

// Open starts no watch: Loaded and the first apply of each kind do.
func Open(config Config) *Workflow {
	config.Own = cmp.Or(config.Own, config.Cache)
	w := &Workflow{config: config, manager: config.ID.Manager(), finalizer: config.ID.Finalizer()}
	w.inventory.open(&w.config)
	return w
}

// Close stops the watches of owned objects.
func (w *Workflow) Close() { w.inventory.close() }

// OwnsFinalizer reports whether a finalizer is the workflow's to release.
func (w *Workflow) OwnsFinalizer(name string) bool {
	return name == w.finalizer || slices.Contains(w.config.State.Record().Finalizers, name)
}

// Finalizes reports whether an object, which may be nil, holds a finalizer of the workflow's.
func (w *Workflow) Finalizes(o *kube.Object) bool {
	return o != nil && slices.ContainsFunc(o.Finalizers(), w.OwnsFinalizer)
}
