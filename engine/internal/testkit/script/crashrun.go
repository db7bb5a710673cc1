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
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
)

// EndOfScript is the line that a script must end with in a crash test.
const EndOfScript = "end-of-script"

// patiencePerKill is added to a command's patience for each restart that it may have to wait for.
const patiencePerKill = 10 * time.Second

// A CrashRun is one run of a script in a crash test. It kills flowd as planned, and records what flowd does.
// In an ordinary run it is nil, and the methods that such a run calls allow for that.
type CrashRun struct {
	plan    crash.Plan
	session *session
	// avoid has the sandboxes that this run must not get.
	avoid []*sandbox.Sandbox
	// writing lets one write through at a time, so that a kill falls between two.
	writing sync.Mutex

	mu     sync.Mutex
	record crash.Record
	ended  bool
	// line is the number of the last action's line.
	line    int
	current *instance
	count   map[crash.Write]int
	// clusters are keyed by their suffix.
	clusters map[string]*trackedCluster
	// keys are the idempotency keys so far.
	keys map[string]bool
	// changes has the writes since it was last cleared, other than the engine's own events.
	changes []string
}

// A trackedCluster is a cluster, with the kinds that flowd has tried to write there.
type trackedCluster struct {
	*cluster
	// suffix follows the names of its objects in messages. It is empty for the first cluster.
	suffix  string
	written map[string]kube.Resource
}

// NewCrashRun returns a CrashRun that can be used once. previous is nil for a script's first run.
func NewCrashRun(plan crash.Plan, previous *CrashRun) *CrashRun {
	run := &CrashRun{plan: plan, count: map[crash.Write]int{}, clusters: map[string]*trackedCluster{}, keys: map[string]bool{}}
	// What the first two runs have in common is taken for constant, so they must not share a cluster's credentials.
	// Only the second run has restarts.
	if plan.Restarts {
		run.avoid = previous.session.clusters.taken
	}
	return run
}

// crashRunKey finds the CrashRun among the values of a script's environment.
type crashRunKey struct{}

// join comes before the script takes its first sandbox.
func (run *CrashRun) join(s *session) {
	run.session = s
	s.flowd.crashRun, s.clusters.avoid = run, run.avoid
}

// Params adds to what [Params] returned, which may have been added to already.
func (run *CrashRun) Params(params testscript.Params) testscript.Params {
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Values[crashRunKey{}] = run
		return setUp(env)
	}
	ordinary := params.Condition
	params.Condition = func(name string) (bool, error) {
		if name == crashCondition {
			return len(run.plan.Kills) > 0, nil
		}
		return ordinary(name)
	}
	params.Cmds = maps.Clone(params.Cmds)
	params.Cmds[EndOfScript] = command{run: func(_ *session, c call) error { return run.end(c.ctx) }}.execute
	return params
}

// Record returns what happened, once the script has ended, and whether the script got to its last line.
func (run *CrashRun) Record() (_ *crash.Record, complete bool) {
	run.mu.Lock()
	defer run.mu.Unlock()
	record := run.record
	return &record, run.ended
}

// lineOf reads a field that testscript does not export. Were it renamed, all lines would count as one.
func lineOf(ts *testscript.TestScript) int {
	if field := reflect.ValueOf(ts).Elem().FieldByName("lineno"); field.CanInt() {
		return int(field.Int())
	}
	return 0
}

// extraPatience is the time for the kills that are still to come, up to this line's.
func (run *CrashRun) extraPatience(ts *testscript.TestScript) (extra time.Duration) {
	if run == nil {
		return 0
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	for _, p := range run.plan.Kills {
		if p.Line >= run.line && p.Line <= lineOf(ts) && !slices.Contains(run.record.Kills, p) {
			extra += patiencePerKill
		}
	}
	return extra
}

// beginAction notes the line of an action, and the clusters that flowd can reach from then on.
func (run *CrashRun) beginAction(c call, all *clusters) error {
	// A flowd that asks outside services may rightly find news there when it starts.
	if run.plan.Restarts && !run.session.flowd.calls.dialled.Load() {
		if err := run.restartWritesNothing(c.ctx); err != nil {
			return err
		}
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	run.line = lineOf(c.ts)
	run.addCluster(all.home, "")
	for name, remote := range all.remotes {
		run.addCluster(remote, " on "+name)
	}
	return nil
}

func (run *CrashRun) addCluster(c *cluster, suffix string) {
	run.clusters[suffix] = cmp.Or(run.clusters[suffix], &trackedCluster{c, suffix, map[string]kube.Resource{}})
}

// clusterAt returns the cluster that flowd reaches at a URL, directly or through its kubeconfig. It needs run.mu.
func (run *CrashRun) clusterAt(url string) *trackedCluster {
	for _, c := range run.clusters {
		if url == c.client.Host() || url == c.proxy.url() {
			return c
		}
	}
	return nil
}

// restartWritesNothing kills flowd at rest, and fails if the next instance writes anything.
// It skips a flowd that is down or is retrying a failure.
func (run *CrashRun) restartWritesNothing(ctx context.Context) error {
	if run.session.flowd.running == nil || run.session.flowd.clock.backingOff() {
		return nil
	}
	run.session.flowd.running.killed.Store(true)
	run.mu.Lock()
	run.changes = nil
	run.mu.Unlock()
	if err := run.session.flowd.settle(ctx); err != nil {
		return err
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.changes != nil {
		return fmt.Errorf("flowd had settled before this line, but after a restart it wrote:\n%s", indented(run.changes))
	}
	return nil
}

func (run *CrashRun) end(ctx context.Context) error {
	if err := run.restartWritesNothing(ctx); err != nil {
		return err
	}
	run.session.flowd.stop()
	var resources [][]string
	var made []string
	for _, name := range slices.Sorted(maps.Keys(run.session.servers)) {
		held, its := run.session.servers[name].endState(name)
		resources, made = append(resources, held...), append(made, its...)
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	for _, suffix := range slices.Sorted(maps.Keys(run.clusters)) {
		objects, err := run.clusters[suffix].endState(ctx)
		if err != nil {
			return err
		}
		run.record.Objects = append(run.record.Objects, objects...)
	}
	run.record.Objects, run.record.Made = append(run.record.Objects, resources...), append(run.record.Made, made...)
	run.ended = true
	return nil
}

// kills tells how many there have been, and the line of the last action.
func (run *CrashRun) kills() (count, line int) {
	if run == nil {
		return 0, 0
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	return len(run.record.Kills), run.line
}

func (run *CrashRun) hasKilled() bool {
	count, _ := run.kills()
	return count > 0
}

// excuses reports whether a kill may have changed what a command looks for: flowd's writes, its log or its events.
func (run *CrashRun) excuses(name string, negated bool, args []string) bool {
	if !run.hasKilled() {
		return false
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	switch name {
	case "expect-writes", "expect-no-requests":
		return run.record.Kills[len(run.record.Kills)-1].Line == run.line
	case "expect-log":
		return !negated
	case "expect-event":
		return !negated && len(args) > 2 && slices.Contains(run.plan.Warnings, args[2])
	}
	return false
}
