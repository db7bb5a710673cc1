// Package ownership makes every read and write of a workflow's runs, and keeps the promises about them: no needless
// write, nothing taken from others, deletes only on proof, and no leaks. It knows no step, and does not decide when a
// run happens.
//
// A Workflow lasts as long as the workflow runs. It holds the inventory, which learns what each subject owns from the
// marks on watched objects. For each run it begins a Session, which only puts together parts that have one job each:
//
//   - A cluster has the run's view of one cluster's objects, and sends reads and writes there.
//   - Steps get a stepCluster. It passes their calls to the cluster, the applier, the editor and the events.
//   - Status holds, stores and writes the changes to the subject's status.
//   - Finalizers, Probe, Kept, Stamps and Elsewhere write what must be in place before the subject is deleted or
//     backed up, and the Restorer takes over what a backup brings.
//   - shares lists the objects of others that the subject has set fields of, and gives those fields up.
//   - Things lists what the subject owns outside the cluster, for package outside.
//   - The Pruner deletes what a run no longer applies, and the Cleaner what a subject leaves behind.
//   - The inputTracker notes what runs read. From that, Causes says why an object is to go, and Brake asks if it may.
package ownership

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/outside"
	"flowd.dev/flowd/engine/internal/runtime/ownership/loopguard"
	"flowd.dev/flowd/engine/internal/runtime/warning"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/schema"
)

// Config describes a workflow and its surroundings.
type Config struct {
	ID mark.Workflow
	// Resource is the UID of the Workflow resource, if the workflow comes from one.
	Resource string
	// Cache reads and writes as the workflow's identity. Own does so as flowd, and nothing from it reaches a step.
	Cache, Own *cache.Cache
	State      *statesecret.State
	Keeper     *hold.Keeper
	Office     *outside.Office
	Warnings   *warning.Ledger
	Log        *slog.Logger
	Now        func() time.Time
	// Shards is how many shards share the state Secret.
	Shards int
	// Preview means that writes are only simulated, so deletes never finish and nothing needs protecting.
	Preview bool
	// Feedback means that runs choose their objects by what earlier runs wrote to the subject.
	Feedback bool
	// Misreads, if set, reports whether runs choose their objects by a field that a CRD has lost since the start.
	Misreads func() bool
	// API is the CRD of the workflow's api, if it has one.
	API map[string]any
	// HasTeardown means that every subject needs a finalizer.
	HasTeardown bool
	// Home are the namespaces that the triggers are confined to. Objects there are watched there alone,
	// so that a workflow which stays in its namespace needs no rights outside it.
	Home []string
	// OwnedChanged is a cache callback. It gets the subject of an owned object that changed, and whether that is new.
	OwnedChanged func(subject mark.Subject, arrived bool)
	// HealthChanged is a cache callback for when a watch of owned objects starts or stops working.
	HealthChanged func()
	// Dial connects to other clusters, and WrapRemote, if set, may change their configuration first.
	Dial       dialer.Dialer
	WrapRemote func(*rest.Config)
	// Blocking is called before requests to another cluster, which may hang. Its result is called after them.
	Blocking func() (done func())
}

// A Workflow is what all the runs of one workflow share. It is safe for concurrent use.
type Workflow struct {
	identity
	inventory
	config Config
	rights rights
	api    ownAPI
	// missingFields is that of flowd's own cluster, kept from run to run.
	missingFields sync.Map
	echoes        loopguard.Echoes
}

// Open starts no watch: Loaded and the first apply of each kind do.
func Open(config Config) *Workflow {
	w := &Workflow{config: config, rights: rights{own: config.Own}}
	id := config.ID
	self := mark.Subject{APIVersion: schema.APIVersion, Kind: "Workflow", Namespace: id.Namespace, Name: id.Name}
	self.UID = config.Resource
	w.identity = identity{id, id.Manager(), id.Finalizer(), self, config.State}
	w.open(&w.config)
	w.api.open(config.API)
	return w
}

// Desk has the answers to a subject's creates outside the cluster.
func (w *Workflow) Desk(subject kube.Key) outside.Desk { return w.config.Office.Desk(subject) }

// An identity is the names that a workflow leaves on objects. The state lists the finalizers that its steps add.
type identity struct {
	mark.Workflow
	manager, finalizer string
	// self is the workflow as events name it.
	self  mark.Subject
	state *statesecret.State
}

// OwnsFinalizer reports whether a finalizer is the workflow's to remove.
func (id *identity) OwnsFinalizer(name string) bool {
	return name == id.finalizer || slices.Contains(id.state.Record().Finalizers, name)
}

// isUnrecorded reports whether the engine's finalizer is among these, and not in the state.
func (id *identity) isUnrecorded(finalizers []string) bool {
	return slices.Contains(finalizers, id.finalizer) && !slices.Contains(id.state.Record().Finalizers, id.finalizer)
}

// Finalizes reports whether an object, which may be nil, has a finalizer of the workflow's.
func (id *identity) Finalizes(o *kube.Object) bool {
	return o != nil && slices.ContainsFunc(o.Finalizers(), id.OwnsFinalizer)
}

// rights remembers what the server has said that flowd itself may do.
type rights struct {
	own     *cache.Cache
	answers sync.Map
}

type right struct {
	verb      string
	resource  kube.Resource
	namespace string
}

// may asks the server once for each right. first is true for the caller whose answer was remembered.
func (r *rights) may(ctx context.Context, want right) (allowed, first bool, err error) {
	if answer, known := r.answers.Load(want); known {
		return answer == true, false, nil
	}
	if allowed, err = r.own.Client().May(ctx, want.verb, want.resource, want.namespace); err != nil {
		return false, false, fmt.Errorf("ask for the right to %s %ss: %w", want.verb, want.resource.Kind, err)
	}
	_, known := r.answers.LoadOrStore(want, allowed)
	return allowed, !known, nil
}

// granted reports whether may has already found the right to be there.
func (r *rights) granted(want right) bool {
	answer, _ := r.answers.Load(want)
	return answer == true
}
