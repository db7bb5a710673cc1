package interpreter

import (
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// FollowCronEdits keeps the timers of a cron that has no id when an edit changes its key: they go to a cron
// that has none yet and still has their first step. Going by position would hand a tick to another cron's steps.
func FollowCronEdits(p *progress.Progress, crons []*program.Cron) {
	taken := map[string]bool{}
	for _, t := range p.Timers {
		taken[t.Cron] = true
	}
	for _, key := range slices.Sorted(maps.Keys(p.Timers)) {
		t := p.Timers[key]
		if t.FirstStep == "" || slices.ContainsFunc(crons, func(cron *program.Cron) bool { return cron.Key == t.Cron }) {
			continue
		}
		heir := slices.IndexFunc(crons, func(cron *program.Cron) bool { return !taken[cron.Key] && slices.Contains(cron.Leaves, t.FirstStep) })
		if heir < 0 {
			continue
		}
		if renamed := crons[heir].Key + strings.TrimPrefix(key, t.Cron); p.Timers[renamed] == nil {
			delete(p.Timers, key)
			t.Cron, p.Timers[renamed] = crons[heir].Key, t
		}
	}
}
