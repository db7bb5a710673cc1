package script

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/testkit/crash"
)

// EndOfScript is the line that a script must end with in a crash test.
const EndOfScript = "end-of-script"

// patiencePerKill is added to a command's for each restart that it may have to wait for.
const patiencePerKill = 10 * time.Second

// A CrashRun is one run of a script in a crash test. It kills flowd as planned, and records what flowd does.
// In an ordinary run it is nil, and the methods that such a run calls allow for that.
type CrashRun struct {
	plan  crash.Plan
	flowd *runner
	// writing lets one write through at a time, so that a kill falls between two.
	writing sync.Mutex

	mu     sync.Mutex
	record crash.Record
	ended  bool
	// line is the number of the last action's line.
	line    int
	current *instance
	count   map[crash.Write]int
	// clusters are keyed by the URL that flowd uses.
	clusters map[string]*trackedCluster
	// keys are the idempotency keys so far.
	keys map[string]bool
	// changes has the writes since it was last cleared, other than the engine's own events.
	changes []string
}

// A trackedCluster is a cluster, with the kinds that flowd has tried to write there.
type trackedCluster struct {
	// suffix is empty for the first cluster.
	suffix string
	client *kube.Client
	kinds  map[string]kube.Resource
}

// NewCrashRun returns a CrashRun that can be used once.
func NewCrashRun(plan crash.Plan) *CrashRun {
	return &CrashRun{plan: plan, count: map[crash.Write]int{}, clusters: map[string]*trackedCluster{}, keys: map[string]bool{}}
}

// Params adds to what [Params] returned, which may have been added to already.
func (t *CrashRun) Params(params testscript.Params) testscript.Params {
	afterSetup(&params, func(_ *testscript.Env, s *session) {
		s.flowd.crashRun, t.flowd = t, s.flowd
		// What the first two runs have in common is taken for constant, so they must not share a cluster's credentials.
		s.clusters.discard = t.plan.Kills == nil && !t.plan.Restarts
	})
	condition := params.Condition
	params.Condition = func(name string) (bool, error) {
		if name == crashCondition {
			return len(t.plan.Kills) > 0, nil
		}
		return condition(name)
	}
	params.Cmds = maps.Clone(params.Cmds)
	params.Cmds[EndOfScript] = command{run: func(_ *session, c call) error { return t.end(c.ctx) }}.execute
	return params
}

// crashCondition is true in the replays of a crash test.
const crashCondition = "crash"

func ordinaryCondition(name string) (bool, error) {
	if name != crashCondition {
		return false, fmt.Errorf("unknown condition %q", name)
	}
	return false, nil
}

// Record returns what happened, once the script has ended, and whether the script got to its last line.
func (t *CrashRun) Record() (_ *crash.Record, complete bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	record := t.record
	return &record, t.ended
}

// lineOf reads a field that testscript does not export. Were it renamed, all lines would count as one.
func lineOf(ts *testscript.TestScript) int {
	if field := reflect.ValueOf(ts).Elem().FieldByName("lineno"); field.CanInt() {
		return int(field.Int())
	}
	return 0
}

// extraPatience is the time for the kills that are still to come, up to this line's.
func (t *CrashRun) extraPatience(ts *testscript.TestScript) (extra time.Duration) {
	if t == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.plan.Kills {
		if p.Line >= t.line && p.Line <= lineOf(ts) && !slices.Contains(t.record.Kills, p) {
			extra += patiencePerKill
		}
	}
	return extra
}

// beginAction notes the line of an action, and the clusters that flowd can reach from then on.
func (t *CrashRun) beginAction(c call, all *clusters) error {
	// A flowd that asks outside services may rightly find news there when it starts.
	if t.plan.Restarts && !t.flowd.calls.dialled.Load() {
		if err := t.restartWritesNothing(c.ctx); err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.line = lineOf(c.ts)
	t.addCluster(all.home.sandbox.Config().Host, "", all.home.client)
	for name, remote := range all.remotes {
		t.addCluster(remote.proxy.url(), " on "+name, remote.client)
	}
	return nil
}

func (t *CrashRun) addCluster(url, suffix string, client *kube.Client) {
	t.clusters[url] = cmp.Or(t.clusters[url], &trackedCluster{suffix, client, map[string]kube.Resource{}})
}

// restartWritesNothing kills flowd at rest and checks that. It skips a flowd that is down or is retrying a failure.
func (t *CrashRun) restartWritesNothing(ctx context.Context) error {
	if t.flowd.running == nil || t.flowd.clock.backingOff() {
		return nil
	}
	t.flowd.running.killed.Store(true)
	t.mu.Lock()
	t.changes = nil
	t.mu.Unlock()
	if err := t.flowd.settle(ctx); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changes != nil {
		return fmt.Errorf("flowd had settled before this line, but after a restart it wrote:\n%s", indented(t.changes))
	}
	return nil
}

func (t *CrashRun) end(ctx context.Context) error {
	if err := t.restartWritesNothing(ctx); err != nil {
		return err
	}
	t.flowd.stop()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, url := range slices.Sorted(maps.Keys(t.clusters)) {
		objects, err := t.clusters[url].endState(ctx)
		if err != nil {
			return err
		}
		t.record.Objects = append(t.record.Objects, objects...)
	}
	t.ended = true
	return nil
}

// kills tells how many there have been, and the line of the last action.
func (t *CrashRun) kills() (count, line int) {
	if t == nil {
		return 0, 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.record.Kills), t.line
}

func (t *CrashRun) hasKilled() bool {
	count, _ := t.kills()
	return count > 0
}

// excuses reports whether a kill may have changed what a command looks for: flowd's writes, its log or its events.
func (t *CrashRun) excuses(name string, negated bool, args []string) bool {
	if !t.hasKilled() {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch name {
	case "expect-writes", "expect-no-requests":
		return t.record.Kills[len(t.record.Kills)-1].Line == t.line
	case "expect-log":
		return !negated
	case "expect-event":
		return !negated && len(args) > 2 && slices.Contains(t.plan.Warnings, args[2])
	}
	return false
}
