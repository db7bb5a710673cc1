package interpreter

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// mostFormerKeys is how many edits of a cron its timers remember.
const mostFormerKeys = 50

// FollowCronEdits keeps the timers of a cron that has no id when an edit changes its key: they go to a cron
// that has none yet and still has their first step. Going by position would hand a tick to another cron's steps.
func FollowCronEdits(p *progress.Progress, crons []*program.Cron) {
	isCurrent := func(key string) bool {
		return slices.ContainsFunc(crons, func(cron *program.Cron) bool { return cron.Key == key })
	}
	unused := withoutTimers(p, crons)
	var lost []string
	for _, key := range slices.Sorted(maps.Keys(p.Timers)) {
		t := p.Timers[key]
		// What is made under a key from now on belongs to the cron that has it now.
		if t.Former = slices.DeleteFunc(t.Former, isCurrent); isCurrent(t.Cron) {
			continue
		}
		heir, found := lo.Find(unused, func(cron *program.Cron) bool { return slices.Contains(cron.Leaves, t.FirstStep) })
		if !found || p.Timers[keyUnder(heir, key, t)] != nil {
			lost = append(lost, key)
			continue
		}
		delete(p.Timers, key)
		p.Timers[keyUnder(heir, key, t)] = t
		t.Cron, t.Former = heir.Key, formerKeys(t, heir.Key)
	}
	bequeath(p, lost, withoutTimers(p, crons))
}

// FollowWebhookEdits keeps the timer of a webhook whose id an edit has changed, with its tick and what it has been delivered.
func FollowWebhookEdits(p *progress.Progress, hooks []*program.Webhook) {
	for old, key := range p.Webhooks.Follow(hooks) {
		if t := p.Timers[old]; t != nil {
			delete(p.Timers, old)
			p.Timers[key], t.Cron, t.Former = t, key, formerKeys(t, key)
		}
	}
}

// bequeath handles an edit that leaves no way to recognise a cron, such as one to both its schedule and its first step.
// If just one cron has gone and one has come, the new timers start afresh, but own what the old ones made.
func bequeath(p *progress.Progress, lost []string, unused []*program.Cron) {
	gone := lo.UniqMap(lost, func(key string, _ int) string { return p.Timers[key].Cron })
	if len(gone) != 1 || len(unused) != 1 || !progress.IsUnnamed(gone[0]) && !progress.IsUnnamed(unused[0].Key) {
		return
	}
	for _, key := range lost {
		t, heir := p.Timers[key], unused[0]
		p.Timers[keyUnder(heir, key, t)] = &progress.Timer{Cron: heir.Key, Former: formerKeys(t, heir.Key)}
	}
}

func withoutTimers(p *progress.Progress, crons []*program.Cron) []*program.Cron {
	taken := map[string]bool{}
	for _, t := range p.Timers {
		taken[t.Cron] = true
	}
	return lo.Reject(crons, func(cron *program.Cron, _ int) bool { return taken[cron.Key] || cron.OnDelivery })
}

// keyUnder is the key that a timer has under another cron.
func keyUnder(heir *program.Cron, key string, t *progress.Timer) string {
	return heir.Key + strings.TrimPrefix(key, t.Cron)
}

func formerKeys(t *progress.Timer, heir string) []string {
	keys := append(lo.Without(t.Former, heir), t.Cron)
	return keys[max(0, len(keys)-mostFormerKeys):]
}
