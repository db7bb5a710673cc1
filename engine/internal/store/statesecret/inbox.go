package statesecret

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/shard"
)

const (
	// InboxLabel holds the workflow on its inbox.
	InboxLabel        = "flowd.dev/inbox-of"
	addressAnnotation = "flowd.dev/webhooks"

	// The deliveries that may wait. A Secret holds 1 MiB.
	mostWaiting                        = 100
	mostInboxStored, mostInboxExpanded = 768 << 10, 4 << 20
	// InboxWorkBytes is the memory that UpdateInbox takes for a full one.
	InboxWorkBytes = 3 * mostInboxExpanded

	// rememberedFor is how long a repeat is known as one, if it is among the last mostRemembered deliveries.
	rememberedFor  = 7 * 24 * time.Hour
	mostRemembered = 2000
	// surelyRemembered covers all the time in which one signed timestamp is accepted.
	surelyRemembered = 10 * time.Minute
)

// The causes for which an inbox takes no further delivery for now.
var (
	ErrBacklog    = errors.New("too many deliveries are waiting")
	ErrMemoryFull = fmt.Errorf("there have been %d deliveries in %s", mostRemembered, surelyRemembered)
)

// An Address tells every replica how to verify a workflow's deliveries, so that only the one that runs it has to compile it.
type Address struct {
	Workflow mark.Workflow `json:"-"`
	// Digest, Resource and Account are as in the Record.
	Digest   string    `json:"digest"`
	Resource string    `json:"resource,omitempty"`
	Account  string    `json:"account,omitempty"`
	Webhooks []Webhook `json:"webhooks"`
}

// A Webhook is a trigger's key, and where its secret is.
type Webhook struct {
	Trigger string `json:"trigger"`
	Secret  string `json:"secret"`
	Key     string `json:"key"`
}

// An Inbox is the deliveries to one workflow. Any replica adds to it, and the shards take from it. It is one Secret, so
// that a single write gives a delivery its place in the order and marks it as seen.
type Inbox struct {
	Address Address `json:"-"`
	// Last is the number of the latest delivery.
	Last    int64      `json:"last,omitempty"`
	Waiting []*Waiting `json:"waiting,omitempty"`
	// Seen has the oldest first.
	Seen []Seen `json:"seen,omitempty"`
	// Webhooks are those whose keys the waiting deliveries have.
	Webhooks progress.Webhooks `json:"webhooks,omitempty"`

	version version
}

// A Waiting is a delivery that some subject has yet to deal with.
type Waiting struct {
	progress.Delivery
	Number int64 `json:"number"`
	// Triggers are the keys of those whose secret verified it.
	Triggers []string `json:"triggers"`
	// Done are the shards whose subjects have all dealt with it.
	Done []shard.Shard `json:"done,omitempty"`
}

// Seen is a digest of what makes a delivery the same as another, and when it came, in Unix seconds.
type Seen struct {
	Digest string `json:"d"`
	At     int64  `json:"t"`
}

// Until is when it is forgotten.
func (s Seen) Until() time.Time { return time.Unix(s.At, 0).Add(rememberedFor) }

func InboxKey(stateNamespace string, id mark.Workflow) kube.Key {
	return kube.Secrets.Key(stateNamespace, "flowd-inbox."+id.LabelValue())
}

// AddressOn reads the annotations of an inbox's Secret.
func AddressOn(secret *kube.Object) (address Address, err error) {
	if err := json.Unmarshal([]byte(secret.Annotation(addressAnnotation)), &address); err != nil {
		return Address{}, damaged(secret.Key, err)
	}
	address.Workflow = mark.ParseWorkflow(secret.Annotation(workflowAnnotation))
	return address, nil
}

// Version is that of the Secret, and empty if there is none.
func (i *Inbox) Version() string { return i.version.resourceVersion }

// Add puts a delivery last, unless it is a repeat. It returns how the delivery is remembered. One that it refuses
// leaves no trace.
func (i *Inbox) Add(delivery progress.Delivery, triggers []string, digest string) (_ Seen, isRepeat bool, err error) {
	now := delivery.Time
	i.Seen = slices.DeleteFunc(i.Seen, func(s Seen) bool { return !now.Before(s.Until()) })
	if at := slices.IndexFunc(i.Seen, func(s Seen) bool { return s.Digest == digest }); at >= 0 {
		return i.Seen[at], true, nil
	}
	before := *i
	if len(i.Seen) >= mostRemembered {
		if now.Sub(time.Unix(i.Seen[0].At, 0)) <= surelyRemembered {
			return Seen{}, false, ErrMemoryFull
		}
		i.Seen = i.Seen[1:]
	}
	// Subjects remember the last number that they took. The real time keeps numbers rising if the Secret is lost, or
	// comes back from a backup.
	i.Last = max(i.Last+1, time.Now().UnixMicro())
	seen := Seen{digest, now.Unix()}
	i.Seen, i.Waiting = append(i.Seen, seen), append(i.Waiting, &Waiting{Delivery: delivery, Number: i.Last, Triggers: triggers})
	if text := i.encode(); len(i.Waiting) > mostWaiting || len(text) > mostInboxExpanded || len(text) > mostInboxStored && len(pack(text).data) > mostInboxStored {
		*i = before
		return Seen{}, false, ErrBacklog
	}
	return seen, false, nil
}

// StoredAt is the real time at which Add gave a delivery its number, whatever the engine's clock said.
func StoredAt(number int64) time.Time { return time.UnixMicro(number) }

// Finish notes that a shard has dealt with some deliveries, and removes those that all shards have.
func (i *Inbox) Finish(done shard.Shard, numbers []int64) {
	i.Waiting = slices.DeleteFunc(i.Waiting, func(w *Waiting) bool {
		if !slices.Contains(numbers, w.Number) {
			return false
		}
		w.Done = slices.DeleteFunc(w.Done, func(other shard.Shard) bool { return other.Count != done.Count })
		Add(&w.Done, done)
		return len(w.Done) >= done.Total()
	})
}

// FollowRenames keeps the deliveries of each webhook whose id an edit has changed. It comes before Readdress.
func (i *Inbox) FollowRenames(present []*program.Webhook) {
	renamed := i.Webhooks.Follow(present)
	for _, w := range i.Waiting {
		for n, key := range w.Triggers {
			w.Triggers[n] = cmp.Or(renamed[key], key)
		}
	}
}

// Readdress gives the inbox to a version of its workflow, and returns how many deliveries have lost a trigger. A
// namesake with another identity gets nothing that was sent before it.
func (i *Inbox) Readdress(address Address) (dropped int) {
	if i.Address.Resource != address.Resource && i.Address.Account != address.Account {
		dropped, i.Waiting, i.Seen = len(i.Waiting), nil, nil
	}
	i.Address = address
	i.Waiting = slices.DeleteFunc(i.Waiting, func(w *Waiting) bool {
		before := len(w.Triggers)
		w.Triggers = slices.DeleteFunc(w.Triggers, func(key string) bool {
			return !slices.ContainsFunc(address.Webhooks, func(hook Webhook) bool { return hook.Trigger == key })
		})
		if len(w.Triggers) < before {
			dropped++
		}
		return len(w.Triggers) == 0
	})
	return dropped
}

func (i *Inbox) encode() []byte {
	text, _ := json.Marshal(i) // It is made of plain fields and of JSON.
	return text
}

func (i *Inbox) encodeAddress() string {
	text, _ := json.Marshal(i.Address) // Plain fields always marshal.
	return string(text)
}

// loadInbox gives an empty inbox if there is no Secret.
func loadInbox(ctx context.Context, client *kube.Client, key kube.Key, id mark.Workflow) (*Inbox, error) {
	secret, err := client.Get(ctx, kube.Secrets, key)
	if err != nil {
		return nil, fmt.Errorf("read state %s: %w", key, err)
	}
	inbox := &Inbox{version: versionOf(secret)}
	if secret == nil {
		return inbox, nil
	}
	content, err := contentOf(secret)
	if err != nil {
		return nil, err
	}
	if inbox.Address, err = AddressOn(secret); err != nil {
		return nil, err
	}
	if inbox.Address.Workflow != id {
		return nil, fmt.Errorf("state %s is that of workflow %s; take another name", key, inbox.Address.Workflow)
	}
	_, err = content.decode(key, inbox)
	if err == nil && slices.Contains(inbox.Waiting, nil) {
		err = damaged(key, errors.New("a delivery is null"))
	}
	return inbox, err
}

// untilFresh tries again while another write comes first, for long enough if all replicas get deliveries at once.
func untilFresh(ctx context.Context, swap func() error) (err error) {
	race := wait.Backoff{Steps: 20, Duration: 2 * time.Millisecond, Factor: 1.3, Jitter: 1}
	cutShort := wait.ExponentialBackoffWithContext(ctx, race, func(context.Context) (bool, error) {
		err = swap()
		return !kube.IsStale(err), nil
	})
	return cmp.Or(err, cutShort)
}

// UpdateInbox reads an inbox, and stores what change makes of it by compare-and-swap, if that differs. It may call
// change more than once, and stores nothing if that fails.
func UpdateInbox(ctx context.Context, client *kube.Client, stateNamespace string, id mark.Workflow, change func(*Inbox) error) (inbox *Inbox, err error) {
	key := InboxKey(stateNamespace, id)
	err = untilFresh(ctx, func() (err error) {
		if inbox, err = loadInbox(ctx, client, key, id); err != nil {
			return err
		}
		before, addressBefore := inbox.encode(), inbox.encodeAddress()
		if err := change(inbox); err != nil {
			return err
		}
		text, address := inbox.encode(), inbox.encodeAddress()
		if bytes.Equal(text, before) && address == addressBefore {
			return nil
		}
		inbox.version, err = store(ctx, client, key, inbox.version, map[string]any{
			"labels":      map[string]any{InboxLabel: id.LabelValue()},
			"annotations": map[string]any{workflowAnnotation: id.String(), addressAnnotation: address},
		}, pack(text))
		return err
	})
	return inbox, err
}

// DropInbox deletes the inbox, if the workflow has had one, and returns how many deliveries were waiting in it.
func (s *State) DropInbox(ctx context.Context) (dropped int, err error) {
	if !s.Record().Inbox {
		return 0, nil
	}
	key := InboxKey(s.key.Namespace, s.workflow)
	err = untilFresh(ctx, func() error {
		secret, err := s.client.Get(ctx, kube.Secrets, key)
		if secret == nil || secret.Annotation(workflowAnnotation) != s.workflow.String() {
			return err
		}
		var inbox Inbox
		if content, err := contentOf(secret); err == nil {
			_, _ = content.decode(key, &inbox) // A damaged one goes too.
		}
		dropped = len(inbox.Waiting)
		return remove(ctx, s.client, key, versionOf(secret))
	})
	if err != nil {
		return 0, fmt.Errorf("delete state %s: %w", key, err)
	}
	return dropped, s.Update(ctx, func(r *Record) { r.Inbox = false })
}
