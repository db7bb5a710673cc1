package progress

import (
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/program"
)

// A Webhook is what a webhook with steps is recognised by, after an edit has changed its Key.
type Webhook struct {
	Key string `json:"key"`
	// Secret is NAME/KEY.
	Secret    string `json:"secret"`
	FirstStep string `json:"firstStep"`
}

// Webhooks are all those of one version of a workflow. Its inbox and its subjects each store them, and so come to the
// same conclusion about an edit.
type Webhooks []Webhook

// Follow takes the webhooks of the present version, and returns the new key for each old one that has changed. A webhook
// has been renamed if one with a new key has its secret, and still has its first step.
func (w *Webhooks) Follow(present []*program.Webhook) (renamed map[string]string) {
	before := *w
	present = lo.Filter(present, func(hook *program.Webhook, _ int) bool { return hook.Tick != nil })
	*w = lo.Map(present, func(hook *program.Webhook, _ int) Webhook {
		return Webhook{Key: hook.Key, Secret: secretOf(hook), FirstStep: lo.FirstOrEmpty(hook.Tick.Leaves)}
	})
	added := lo.Reject(present, func(hook *program.Webhook, _ int) bool { return before.has(hook.Key) })
	for _, old := range before {
		at := slices.IndexFunc(added, func(hook *program.Webhook) bool {
			return secretOf(hook) == old.Secret && slices.Contains(hook.Tick.Leaves, old.FirstStep)
		})
		if at >= 0 && !w.has(old.Key) {
			Put(&renamed, old.Key, added[at].Key)
			added = slices.Delete(added, at, at+1)
		}
	}
	return renamed
}

func (w Webhooks) has(key string) bool {
	return slices.ContainsFunc(w, func(hook Webhook) bool { return hook.Key == key })
}

func secretOf(hook *program.Webhook) string { return hook.Secret + "/" + hook.SecretKey }

// A Held is a delivery that a paused subject has taken out of the inbox, with its number there.
type Held struct {
	Delivery
	Number int64 `json:"number"`
}

// HoldsDeliveries reports whether some timer has any.
func (p *Progress) HoldsDeliveries() bool {
	return lo.SomeBy(lo.Values(p.Timers), func(t *Timer) bool { return len(t.Held) > 0 })
}
