package controller

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/webhook"
	"flowd.dev/flowd/engine/internal/runtime/workqueue"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// An inboxKeeper is housekeeping's part in webhooks. It makes the workflow's inbox, by which every replica learns of
// them, carries deliveries from there to the mailbox, and takes out those that have been dealt with.
type inboxKeeper struct {
	mailbox *mailbox
	start   *startup
	state   *statesecret.State
	shard   shard.Shard
	// own is the cache of flowd's own identity.
	own *cache.Cache
	log *slog.Logger
	// resource and previewed are the Assignment's, and deaf is that of the Options.
	resource  string
	previewed *progress.Delivery
	deaf      bool

	// version is that of the inbox in the mailbox, whose memory holding stands for.
	version string
	holding *capacity.Holding
	evicted atomic.Bool
}

func (k *inboxKeeper) keep(r *run) {
	p := r.program
	var err error
	switch leads := k.shard.Leads(mark.WorkflowOf(p)); {
	case p.Preview != nil:
		k.preview(p)
		k.mailbox.handOut(k.knowsAllSubjects(r))
		return
	case len(p.Webhooks) > 0:
		err = k.exchange(r, leads)
		if k.mailbox.handOut(k.knowsAllSubjects(r)); err == nil && len(k.mailbox.finished()) > 0 {
			// There may be no subject left to say so.
			k.mailbox.queue.Wake(workqueue.Housekeeping)
		}
	case leads:
		var dropped int
		dropped, err = k.state.DropInbox(r.ctx)
		webhook.LogDropped(k.log, dropped)
	}
	// No other problem may keep this from being tried again.
	r.result.Retry = r.result.Retry || err != nil && !outcome.IsPending(err)
	r.add(err, k.check(r))
}

// preview gives every webhook the one delivery, whatever the subjects have taken before.
func (k *inboxKeeper) preview(p *program.Program) {
	if k.previewed != nil && len(p.Webhooks) > 0 {
		triggers := lo.Map(p.Webhooks, func(hook *program.Webhook, _ int) string { return hook.Key })
		k.mailbox.fill([]interpreter.Letter{{Delivery: k.previewed, Number: math.MaxInt64, Triggers: triggers}})
	}
	k.previewed = nil
}

// check says why deliveries would not arrive.
func (k *inboxKeeper) check(r *run) error {
	problem := func(reason string, err error) error {
		return &outcome.Error{Kind: outcome.Terminal, Reason: reason, Err: err}
	}
	var problems []error
	for _, hook := range r.program.Webhooks {
		key := kube.Secrets.Key(r.program.Namespace, hook.Secret)
		secret, err := r.task.reader.Get(kube.Secrets, key)
		if err != nil {
			problems = append(problems, fmt.Errorf("read %s for a webhook: %w", key, err))
		} else if _, err := webhook.SecretsIn(secret, hook.SecretKey); err != nil {
			problems = append(problems, problem("WebhookSecretMissing", fmt.Errorf("%s %w, so its webhook refuses every delivery", key, err)))
		}
	}
	if k.deaf && len(r.program.Webhooks) > 0 {
		problems = append(problems, problem("NotListening", errors.New("flowd was started without --webhook-listen, so it takes no delivery")))
	}
	return outcome.Combine(problems)
}

func (k *inboxKeeper) exchange(r *run, leads bool) error {
	p, id, namespace := r.program, mark.WorkflowOf(r.program), k.state.Key().Namespace
	if err := k.state.Update(r.ctx, func(record *statesecret.Record) { record.Inbox = true }); err != nil {
		return err
	}
	if k.evicted.Swap(false) {
		k.close()
		k.mailbox.fill(nil)
	}
	watched, err := r.task.reader.In(k.own).Get(kube.Secrets, statesecret.InboxKey(namespace, id))
	if err != nil {
		return err
	}
	finished := k.mailbox.finished()
	if watched != nil && k.version != "" && !kube.Newer(watched.Version, k.version) && len(finished) == 0 {
		return nil
	}
	dropped := 0
	var inbox *statesecret.Inbox
	err = capacity.Borrow(r.ctx, statesecret.InboxWorkBytes, func() (err error) {
		inbox, err = statesecret.UpdateInbox(r.ctx, k.own.Client(), namespace, id, func(inbox *statesecret.Inbox) error {
			if leads {
				inbox.FollowRenames(p.Webhooks)
				dropped = inbox.Readdress(k.address(p))
			}
			inbox.Finish(k.shard, finished)
			return nil
		})
		return err
	})
	if err != nil {
		return err
	}
	webhook.LogDropped(k.log, dropped)
	return k.load(r, inbox)
}

// knowsAllSubjects reports whether the triggers' watches work. Until then a delivery may be meant for one that is not queued.
func (k *inboxKeeper) knowsAllSubjects(r *run) bool {
	for _, t := range k.start.triggers.All {
		if _, err := t.Feed.Resource(r.task.reader); err != nil && !t.Coalesce {
			return false
		}
	}
	return true
}

func (k *inboxKeeper) address(p *program.Program) statesecret.Address {
	return statesecret.Address{
		Workflow: mark.WorkflowOf(p), Digest: p.Digest, Resource: k.resource, Account: p.ServiceAccount,
		Webhooks: lo.Map(p.Webhooks, func(hook *program.Webhook, _ int) statesecret.Webhook {
			return statesecret.Webhook{Trigger: hook.Key, Secret: hook.Secret, Key: hook.SecretKey}
		}),
	}
}

// load fills the mailbox with what this shard has yet to deal with.
func (k *inboxKeeper) load(r *run, inbox *statesecret.Inbox) error {
	var letters []interpreter.Letter
	bytes := 0
	// While the shards run different versions, a delivery may be for a trigger that this one does not know.
	sameVersion := inbox.Address.Digest == r.program.Digest && inbox.Address.Resource == k.resource
	for _, w := range inbox.Waiting {
		if sameVersion && !slices.Contains(w.Done, k.shard) {
			letters = append(letters, interpreter.Letter{Delivery: &w.Delivery, Number: w.Number, Triggers: w.Triggers})
			bytes += w.Size()
		}
	}
	if k.holding == nil {
		k.holding = r.share.Hold(func(error) {
			k.evicted.Store(true)
			k.mailbox.queue.Wake(workqueue.Housekeeping)
		})
	}
	if err := k.holding.Resize(int64(bytes)); err != nil {
		k.version = ""
		k.mailbox.fill(nil)
		return cmp.Or(k.holding.Resize(0), fmt.Errorf("load the deliveries that wait: %w", err))
	}
	k.version = inbox.Version()
	k.mailbox.fill(letters)
	return nil
}

func (k *inboxKeeper) close() {
	k.holding.End()
	k.holding, k.version = nil, ""
}
