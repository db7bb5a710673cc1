package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A route verifies the deliveries to one workflow, for as long as that has the same inbox and identity.
type route struct {
	receiver *Receiver
	id       mark.Workflow
	// inbox is a UID. resource and account are those of its address.
	inbox, resource, account string
	log                      *slog.Logger
	share                    capacity.Share
	tenant                   *tenant
	rate                     *rate.Limiter
	// refusals spaces out the log's lines about them, which anyone can cause.
	refusals rate.Sometimes
	recent   recentDeliveries
	line     line
	keys     atomic.Pointer[keyring]

	// The receiver's lock guards these.
	webhooks                     []statesecret.Webhook
	cache                        *cache.Cache
	due, syncing, loaded, closed bool

	reading sync.Mutex
	reader  *cache.Reader
}

// A keyring holds the secrets of a workflow's webhooks as they were last read.
type keyring struct {
	webhooks []statesecret.Webhook
	secrets  map[statesecret.Webhook][][]byte
}

// newRoute is called with the lock held.
func (r *Receiver) newRoute(inbox foundInbox) *route {
	address, id := inbox.address, inbox.address.Workflow
	// Each file is a tenant by itself, as it is for memory.
	name := id.Namespace
	if address.Resource == "" {
		name = id.String()
	}
	if r.tenants[name] == nil {
		r.tenants[name] = newTenant(name)
	}
	r.tenants[name].routes++
	added := &route{
		receiver: r, id: id, inbox: inbox.uid, resource: address.Resource, account: address.Account,
		log: r.options.LogFor(id), share: r.options.Pool.Share(name, id.Name),
		tenant: r.tenants[name], rate: rate.NewLimiter(workflowRate, workflowBurst), refusals: rate.Sometimes{First: 10, Interval: refusalSpacing},
	}
	added.keys.Store(&keyring{})
	r.options.Metrics.ExpectDeliveries(id.String(), tooFast.outcome, unavailable.outcome)
	return added
}

func (t *route) canBecome(inbox foundInbox) bool {
	return t.inbox == inbox.uid && t.resource == inbox.address.Resource && t.account == inbox.address.Account
}

// ask has the secrets read again. It may be called from a cache's callback.
func (t *route) ask() {
	t.receiver.mu.Lock()
	defer t.receiver.mu.Unlock()
	if !t.closed {
		t.askLocked()
	}
}

func (t *route) askLocked() {
	if t.due = true; t.syncing {
		return
	}
	t.syncing = true
	t.receiver.busy++
	t.receiver.working.Go(func() {
		for t.takeDue() {
			_, _ = t.read() // Whoever runs the workflow reports a Secret that cannot be read.
		}
	})
}

func (t *route) takeDue() (due bool) {
	t.receiver.mu.Lock()
	defer t.receiver.mu.Unlock()
	if due, t.due, t.syncing = t.due, false, t.due; due {
		t.receiver.syncs++
	} else {
		t.receiver.busy--
	}
	return due
}

var errClosed = errors.New("its webhooks are changing")

// read brings the keyring up to date from the cache, which confirms the account's right if that is due. With an error,
// the secrets that could not be read are kept, so that their senders are asked to retry and are not refused.
func (t *route) read() (*keyring, error) {
	t.reading.Lock()
	defer t.reading.Unlock()
	t.receiver.mu.Lock()
	webhooks, closed := t.webhooks, t.closed
	t.receiver.mu.Unlock()
	if closed {
		if t.reader != nil {
			t.reader.Close()
		}
		return nil, errClosed
	}
	if err := t.connect(); err != nil {
		return nil, err
	}
	before, next := t.keys.Load(), &keyring{webhooks: webhooks, secrets: map[statesecret.Webhook][][]byte{}}
	exists, failure := t.accountExists()
	if failure != nil {
		maps.Copy(next.secrets, before.secrets)
	}
	for _, hook := range webhooks {
		if !exists {
			break
		}
		secret, err := t.reader.Get(kube.Secrets, kube.Secrets.Key(t.id.Namespace, hook.Secret))
		if err == nil {
			next.secrets[hook], _ = SecretsIn(secret, hook.Key)
		} else if !apierrors.IsForbidden(err) {
			next.secrets[hook], failure = before.secrets[hook], cmp.Or(failure, err)
		}
	}
	t.reader.Commit()
	t.keys.Store(next)
	t.receiver.mu.Lock()
	defer t.receiver.mu.Unlock()
	t.loaded = t.loaded || !outcome.IsPending(failure)
	return next, failure
}

// connect gives the route a cache that acts as the workflow does.
func (t *route) connect() (err error) {
	if t.reader != nil {
		return nil
	}
	options := t.receiver.options
	client, tenancy := options.Own.Client(), cache.Tenancy{}
	if t.account != "" {
		if client, err = client.As(kube.AccountUser(t.id.Namespace, t.account)); err != nil {
			return fmt.Errorf("act as %s: %w", t.account, err)
		}
		tenancy.Now = options.Now
	}
	if t.resource != "" {
		tenancy.Share = t.share
	}
	secrets := options.Own.For(client, tenancy)
	t.reader = secrets.NewReader(t.ask)
	t.receiver.mu.Lock()
	defer t.receiver.mu.Unlock()
	t.cache = secrets
	return nil
}

// accountExists is needed because the server grants an account's rights to its name, even after it has been deleted.
func (t *route) accountExists() (bool, error) {
	if t.account == "" {
		return true, nil
	}
	account, err := t.reader.In(t.receiver.options.Own).Get(kube.ServiceAccounts, kube.ServiceAccounts.Key(t.id.Namespace, t.account))
	return account != nil, err
}

// A proof says how a request was verified.
type proof struct {
	way string
	// webhooks are all whose secret it has, and secrets what those are.
	webhooks []statesecret.Webhook
	secrets  [][]byte
}

var errNoSecret = errors.New("the webhook has no secret that flowd can read")

func (k *keyring) verify(sent request) (found proof, err error) {
	type result struct {
		way string
		err error
	}
	// Webhooks often share a secret, and the time should not show how many there are.
	tried := map[string]result{}
	for _, hook := range k.webhooks {
		for _, secret := range k.secrets[hook] {
			r, known := tried[string(secret)]
			if !known {
				r.way, r.err = sent.verify(secret)
				tried[string(secret)] = r
			}
			if r.err == nil {
				found.way, found.webhooks, found.secrets = cmp.Or(found.way, r.way), append(found.webhooks, hook), append(found.secrets, k.secrets[hook]...)
				break
			}
			if err == nil || errors.Is(r.err, errTimestamp) {
				err = r.err
			}
		}
	}
	if len(found.webhooks) > 0 {
		return found, nil
	}
	if len(tried) == 0 {
		// This takes as long as if there were a secret.
		_, _ = sent.verify([]byte("AAAA"))
	}
	return found, cmp.Or(err, errNoSecret)
}
