package script

import (
	"cmp"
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

// EndOfTrial is the line that a script must end with in a trial.
const EndOfTrial = "end-of-script"

// patiencePerKill is added to a command's for each restart that it may have to wait for.
const patiencePerKill = 10 * time.Second

// A Trial is one run of a script in a crash test. It kills flowd as planned, and records what flowd does.
// In an ordinary run it is nil, and the methods that such a run calls allow for that.
type Trial struct {
	plan  crash.Plan
	world *world
	// writing lets one write through at a time, so that a kill falls between two.
	writing sync.Mutex

	mu     sync.Mutex
	record crash.Record
	ended  bool
	// line is that of the last action, and life is flowd's present one.
	line  int
	life  *life
	count map[crash.Write]int
	// places are the clusters, by the URL that flowd uses.
	places map[string]*place
	// keys are the idempotency keys so far.
	keys map[string]bool
	// firings holds the near end of each connection that flowd has opened, and is true if a tick or once did.
	firings map[string]bool
	// changes has the writes since it was last cleared, other than the engine's own events.
	changes []string
}

// A place is a cluster, and the kinds that flowd has tried to write there.
type place struct {
	// suffix is empty for the first cluster.
	suffix string
	client *kube.Client
	kinds  map[string]kube.Resource
}

// NewTrial is for one use.
func NewTrial(plan crash.Plan) *Trial {
	return &Trial{plan: plan, count: map[crash.Write]int{}, places: map[string]*place{}, keys: map[string]bool{}, firings: map[string]bool{}}
}

// Params takes those of a Suite, with whatever has been added to them.
func (t *Trial) Params(params testscript.Params) testscript.Params {
	setUp, condition := params.Setup, params.Condition
	params.Setup = func(env *testscript.Env) error {
		if err := setUp(env); err != nil {
			return err
		}
		w := env.Values[worldKey{}].(*world)
		w.trial, t.world = t, w
		env.Defer(func() {
			w.turn.Lock()
			defer w.turn.Unlock()
			w.stopEngine()
		})
		return nil
	}
	params.Condition = func(name string) (bool, error) {
		if name == crashCondition {
			return len(t.plan.Kills) > 0, nil
		}
		return condition(name)
	}
	params.Cmds = maps.Clone(params.Cmds)
	params.Cmds[EndOfTrial] = command{run: call.endTrial}.execute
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

// Record is for when the script has ended. It reports whether that got to its last line.
func (t *Trial) Record() (_ *crash.Record, complete bool) {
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

// patience is the extra time for the kills that are still to come, up to this line's.
func (t *Trial) patience(ts *testscript.TestScript) (extra time.Duration) {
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

// beginAction comes when flowd is at rest, before a command that changes something.
func (c call) beginAction() {
	if t := c.trial; t != nil {
		// A flowd that asks outside services may rightly find news there when it starts.
		if t.plan.Restarts && !t.hasDialled() {
			c.ts.Check(c.restartWritesNothing())
		}
		t.mu.Lock()
		t.line = lineOf(c.ts)
		t.meet(c.home.sandbox.Config().Host, "", c.home)
		for name, r := range c.remotes {
			t.meet(r.line.url(), " on "+name, r)
		}
		t.mu.Unlock()
	}
	c.requests.reset()
}

func (t *Trial) meet(url, suffix string, s *site) {
	t.places[url] = cmp.Or(t.places[url], &place{suffix, s.client, map[string]kube.Resource{}})
}

func (t *Trial) hasDialled() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.firings) > 0
}

// restartWritesNothing passes over a flowd that is down, or has yet to settle because something keeps failing.
func (c call) restartWritesNothing() error {
	if c.engine == nil || c.clock.backingOff() {
		return nil
	}
	t := c.trial
	c.engine.life.dead.Store(true)
	t.mu.Lock()
	t.changes = nil
	t.mu.Unlock()
	if err := c.settle(); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changes != nil {
		return fmt.Errorf("flowd had settled before this line, but after a restart it wrote:\n%s", indented(t.changes))
	}
	return nil
}

func (c call) endTrial() error {
	if err := c.restartWritesNothing(); err != nil {
		return err
	}
	c.stopEngine()
	t := c.trial
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, url := range slices.Sorted(maps.Keys(t.places)) {
		objects, err := t.places[url].endState(c.ctx)
		if err != nil {
			return err
		}
		t.record.Objects = append(t.record.Objects, objects...)
	}
	t.ended = true
	return nil
}

// kills tells how many there have been, and the line of the last action.
func (t *Trial) kills() (count, line int) {
	if t == nil {
		return 0, 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.record.Kills), t.line
}

func (t *Trial) hasKilled() bool {
	count, _ := t.kills()
	return count > 0
}

// excuses reports whether a kill may have changed what a command looks for: which writes flowd made, or what it reported.
func (t *Trial) excuses(name string, negated bool, args []string) bool {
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
