package webhook

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// These hold for each replica. docs/limits.md states them.
const (
	// MostBodyBytes leaves a tick room to store the delivery with its progress.
	MostBodyBytes   = 256 << 10
	mostHeaderBytes = 16 << 10
	// A body has to be read before it can be verified. These bound the memory that strangers can take so.
	mostConnections = 1024
	mostArriving    = 512
	smallBody       = 32 << 10
	mostLargeBodies = 128

	// Deliveries in a second, and at once.
	workflowRate, workflowBurst = 10, 100
	tenantRate, tenantBurst     = 20, 200
	// mostQueued keeps a tenant whose inboxes are slow from holding all the connections.
	mostQueued = 100

	headerTimeout, readTimeout = 5 * time.Second, 10 * time.Second
	// storeTimeout gets an answer to GitHub, which waits for 10 seconds.
	storeTimeout = 8 * time.Second
	// AnswerTimeout is the longest that a request takes.
	AnswerTimeout = readTimeout + storeTimeout + 2*time.Second

	refusalSpacing = 10 * time.Second
	mostRecent     = 256
)

// A tenant is what the workflows of one namespace share.
type tenant struct {
	name string
	// routes counts them, under the receiver's lock.
	routes int
	rate   *rate.Limiter
	// queued has an entry for each verified delivery that has not been answered, and storing for the write in progress.
	queued, storing chan struct{}
}

func newTenant(name string) *tenant {
	return &tenant{name: name, rate: rate.NewLimiter(tenantRate, tenantBurst), queued: make(chan struct{}, mostQueued), storing: make(chan struct{}, 1)}
}

// enter takes a place if one is free.
func enter(places chan struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	default:
		return false
	}
}

// withinRate counts a delivery, unless either limit refuses it.
func (t *route) withinRate(now time.Time) bool {
	return t.rate.TokensAt(now) >= 1 && t.tenant.rate.AllowN(now, 1) && t.rate.AllowN(now, 1)
}

// recentDeliveries are digests that the inbox is known to hold. Their repeats need no request, and so someone who
// replays a signed delivery does not use up its sender's rate.
type recentDeliveries struct {
	mu    sync.Mutex
	until map[string]time.Time
}

func (r *recentDeliveries) has(digest string, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return now.Before(r.until[digest])
}

func (r *recentDeliveries) add(digest string, until time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.until == nil || len(r.until) == mostRecent {
		r.until = map[string]time.Time{}
	}
	r.until[digest] = until
}
