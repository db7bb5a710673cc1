// Package webhook takes deliveries over HTTP, verifies them, and stores them in their workflow's inbox. It runs no
// step and needs no Lease. All that it knows of a workflow is the address on the inbox, which whoever runs the workflow
// has written.
//
// The Receiver follows the inboxes, and has a route for each. A route follows the Secrets that verify its deliveries,
// so that a request which fails costs no request to the API server.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/metrics"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// Options are required unless they say otherwise.
type Options struct {
	// Own is the cache of flowd's own identity.
	Own            *cache.Cache
	StateNamespace string
	Now            func() time.Time
	LogFor         func(mark.Workflow) *slog.Logger
	// KnowsWorkflows reports whether Serve has been told of all that there are.
	KnowsWorkflows func() bool
	// Expected are the files that have webhooks. At a first start their inboxes have yet to be made.
	Expected []mark.Workflow
	// Pool and Metrics may be nil.
	Pool    *capacity.Pool
	Metrics *metrics.Metrics
}

// A Receiver is the http.Handler of --webhook-listen. It is safe for concurrent use.
type Receiver struct {
	options Options
	began   time.Time
	inboxes *cache.Cache
	feed    *cache.Feed
	// arriving are the connections whose request has not been read, and largeBodies those of them that are past smallBody.
	arriving, largeBodies *lobby

	// mu is taken after a cache's lock.
	mu sync.Mutex
	// served holds the UID of each workflow's resource, which is empty for a file.
	served map[mark.Workflow]string
	found  map[mark.Workflow]foundInbox
	routes map[mark.Workflow]*route
	// tenants are by name.
	tenants map[string]*tenant
	// health is the feed's. started means that all routes have been loaded once.
	health  error
	started bool
	stopped bool
	// syncs counts the syncs that routes have begun, and busy the routes that are in one.
	syncs, busy int
	working     sync.WaitGroup
}

type foundInbox struct {
	uid     string
	address statesecret.Address
}

// Start makes a receiver that serves no workflow yet.
func Start(options Options) *Receiver {
	r := &Receiver{
		options: options, began: time.Now(), inboxes: options.Own.For(options.Own.Client(), cache.Tenancy{}),
		arriving: &lobby{places: mostArriving}, largeBodies: &lobby{places: mostLargeBodies},
		served: map[mark.Workflow]string{}, found: map[mark.Workflow]foundInbox{}, routes: map[mark.Workflow]*route{},
		tenants: map[string]*tenant{}, health: outcome.ErrSyncing,
	}
	r.inboxes.Abridge(kube.Secrets.GroupVersionKind, withoutDeliveries)
	r.feed = r.inboxes.Follow(kube.Secrets.GroupVersionKind, options.StateNamespace, lo.Must(labels.Parse(statesecret.InboxLabel)), cache.Handler{
		Changed: r.inboxChanged,
		Health: func(err error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.health = err
		},
	})
	return r
}

func withoutDeliveries(inbox *kube.Object) *kube.Object {
	if inbox.IsAbridged() {
		return inbox
	}
	return inbox.Abridged(map[string]any{"labels": inbox.Field("metadata.labels"), "annotations": inbox.Field("metadata.annotations")}, nil)
}

func (r *Receiver) inboxChanged(before, after *kube.Object) {
	inbox := cmp.Or(after, before)
	address, err := statesecret.AddressOn(inbox)
	// Whoever runs the workflow reports an inbox that is damaged.
	if err != nil || inbox.Key != statesecret.InboxKey(r.options.StateNamespace, address.Workflow) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.found[address.Workflow] = (foundInbox{inbox.UID, address}); after == nil {
		delete(r.found, address.Workflow)
	}
	r.reroute(address.Workflow)
}

// Serve has the receiver take a workflow's deliveries, once that has an inbox. resource is the UID of the Workflow, and
// empty for a file. It may be called from a cache's callback, and so may Refuse.
func (r *Receiver) Serve(id mark.Workflow, resource string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.served[id] = resource
	r.reroute(id)
}

// Refuse undoes Serve.
func (r *Receiver) Refuse(id mark.Workflow) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.served, id)
	r.reroute(id)
}

// reroute brings a workflow's route up to date. The caller holds the lock.
func (r *Receiver) reroute(id mark.Workflow) {
	resource, served := r.served[id]
	inbox, found := r.found[id]
	wanted := served && found && inbox.address.Resource == resource && !r.stopped
	if old := r.routes[id]; old != nil && (!wanted || !old.canBecome(inbox)) {
		delete(r.routes, id)
		if old.tenant.routes--; old.tenant.routes == 0 {
			delete(r.tenants, old.tenant.name)
		}
		r.options.Metrics.ForgetDeliveries(id.String())
		old.closed = true
		old.askLocked()
	}
	if !wanted {
		return
	}
	if r.routes[id] == nil {
		r.routes[id] = r.newRoute(inbox)
	}
	if route := r.routes[id]; !slices.Equal(route.webhooks, inbox.address.Webhooks) {
		route.webhooks = inbox.address.Webhooks
		route.askLocked()
	}
}

// firstStartPatience keeps a workflow that cannot start from holding up the others' deliveries for long.
const firstStartPatience = 5 * time.Second

var errStarting = errors.New("the webhooks are still being loaded")

// Ready returns an error until a sender can no longer be refused only because flowd has just started.
func (r *Receiver) Ready() error {
	knowsWorkflows := r.options.KnowsWorkflows()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.started {
		return nil
	}
	if r.health != nil && !outcome.IsPending(r.health) {
		return fmt.Errorf("cannot watch the webhooks' inboxes: %w", r.health)
	}
	loading := slices.ContainsFunc(slices.Collect(maps.Values(r.routes)), func(route *route) bool { return !route.loaded })
	if time.Since(r.began) < firstStartPatience {
		loading = loading || slices.ContainsFunc(r.options.Expected, func(id mark.Workflow) bool { return r.routes[id] == nil })
	}
	if r.started = knowsWorkflows && r.health == nil && !loading; !r.started {
		return errStarting
	}
	return nil
}

// Stop closes the watches. The server must have been shut down.
func (r *Receiver) Stop() {
	r.feed.Close()
	r.mu.Lock()
	r.stopped = true
	for id := range r.routes {
		r.reroute(id)
	}
	r.mu.Unlock()
	r.working.Wait()
}

// Settled reports whether the receiver has seen all that the server holds. It is for tests.
func (r *Receiver) Settled(ctx context.Context) bool {
	progress := func() (caches []*cache.Cache, syncs int, idle bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, route := range r.routes {
			caches = append(caches, route.cache)
		}
		return append(lo.Compact(caches), r.inboxes), r.syncs, r.busy == 0
	}
	caches, before, idle := progress()
	if !idle || slices.ContainsFunc(caches, func(c *cache.Cache) bool { return !c.CaughtUp(ctx) }) {
		return false
	}
	_, after, idle := progress()
	return idle && before == after
}

// LogDropped reports deliveries that were accepted, and will now never run.
func LogDropped(log *slog.Logger, count int) {
	if count > 0 {
		log.Warn("dropped deliveries, as their webhook is gone", "deliveries", count)
	}
}
