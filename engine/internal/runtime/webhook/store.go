package webhook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// An arrival is a verified delivery on its way into the inbox.
type arrival struct {
	sent     request
	delivery progress.Delivery
	digest   string
	// result gets one value.
	result chan stored
}

// stored is what became of an arrival.
type stored struct {
	seen     statesecret.Seen
	isRepeat bool
	err      error
}

// errNoLongerVerified wraps the cause for an arrival whose secret has gone while it waited.
var errNoLongerVerified = errors.New("it is no longer verified")

// A line holds a route's arrivals, oldest first.
type line struct {
	mu       sync.Mutex
	arrivals []*arrival
}

func (l *line) join(a *arrival) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrivals = append(l.arrivals, a)
}

func (l *line) leave(gone ...*arrival) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrivals = lo.Without(l.arrivals, gone...)
}

func (l *line) all() []*arrival {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.arrivals)
}

// store returns once the arrival is in the inbox, or is refused. Whoever gets the tenant's turn stores all that wait for
// its workflow, so that a burst takes a few writes and not one for each.
func (t *route) store(ctx context.Context, own *arrival) stored {
	own.result = make(chan stored, 1)
	t.line.join(own)
	defer t.line.leave(own)
	select {
	case result := <-own.result:
		return result
	case <-ctx.Done():
		return stored{err: fmt.Errorf("wait for the deliveries before it: %w", ctx.Err())}
	case t.tenant.storing <- struct{}{}:
		defer func() { <-t.tenant.storing }()
	}
	if batch := t.line.all(); slices.Contains(batch, own) {
		results, err := t.storeAll(ctx, batch)
		if err != nil {
			// The others have time of their own. If this write has landed, they find themselves as repeats.
			return stored{err: err}
		}
		t.line.leave(batch...)
		for i, a := range batch {
			a.result <- results[i]
		}
	}
	return <-own.result
}

func (t *route) storeAll(ctx context.Context, batch []*arrival) (results []stored, err error) {
	// The workflow may have lost its right to the Secret, which no watch reports.
	keys, err := t.read()
	if err != nil {
		return nil, err
	}
	proofs, refusals := make([]proof, len(batch)), make([]error, len(batch))
	for i, a := range batch {
		proofs[i], refusals[i] = keys.verify(a.sent)
	}
	addAll := func(inbox *statesecret.Inbox) error {
		results = lo.Map(batch, func(a *arrival, i int) stored {
			if refusals[i] != nil {
				return stored{err: fmt.Errorf("%w: %w", errNoLongerVerified, refusals[i])}
			}
			return t.add(inbox, a, proofs[i].webhooks)
		})
		return nil
	}
	ctx, forget := t.share.ForErrands(ctx)
	defer forget()
	options := t.receiver.options
	err = capacity.Borrow(ctx, statesecret.InboxWorkBytes, func() error {
		_, err := statesecret.UpdateInbox(ctx, options.Own.Client(), options.StateNamespace, t.id, addAll)
		return err
	})
	return results, err
}

func (t *route) add(inbox *statesecret.Inbox, a *arrival, verifying []statesecret.Webhook) (result stored) {
	// The watch of the inbox may be behind, so a webhook that has the same secret may have come or been renamed.
	triggers := lo.FilterMap(inbox.Address.Webhooks, func(hook statesecret.Webhook, _ int) (string, bool) {
		return hook.Trigger, slices.ContainsFunc(verifying, func(verified statesecret.Webhook) bool {
			return hook.Secret == verified.Secret && hook.Key == verified.Key
		})
	})
	if len(triggers) == 0 || inbox.Address.Resource != t.resource || inbox.Address.Account != t.account {
		return stored{err: errClosed}
	}
	result.seen, result.isRepeat, result.err = inbox.Add(a.delivery, triggers, a.digest)
	return result
}
