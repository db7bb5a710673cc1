package model

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/steps"
)

// flowd is the engine under test, through its restarts.
type flowd struct {
	w        *scenario
	files    []string
	registry string
	edition  int
	// slips are mistakes to put in the files, as pairs of an old and a new text.
	slips    []string
	programs []*program.Program
	// silence is how soon flowd gives up a silent watch.
	silence time.Duration
	// between, if set, sits between flowd and the faults.
	between interceptor

	// With no shards there is one process, which takes no Lease.
	shards    int
	processes []*process
	// These counts of requests leave out watches and Leases. writes also leaves out the workflows' status.
	answered, inFlight, writes atomic.Int64
	// sent counts all writes, including those of the workflows' status.
	sent  atomic.Int64
	clock quickClock
}

func (f *flowd) prepare(w *scenario, registry string) {
	f.w, f.registry, f.silence = w, registry, 1500*time.Millisecond
	f.divide(1, 0)
	f.use("testdata/workflows.yaml")
}

// divide sets the numbers of replicas and shards, and must be called before flowd starts.
func (f *flowd) divide(replicas, shards int) {
	f.shards, f.processes = shards, nil
	for i := range replicas {
		f.processes = append(f.processes, &process{flowd: f, name: fmt.Sprint("r", i)})
	}
}

func (f *flowd) use(files ...string) {
	f.files = files
	f.load()
	f.deliver()
}

// load makes a version that no process has yet.
func (f *flowd) load() {
	w := f.w
	edit := strings.NewReplacer(append([]string{
		"edition: {default: 0}", fmt.Sprintf("edition: {default: %d}", f.edition), "SCENARIO", w.name, "REGISTRY", f.registry,
	}, f.slips...)...)
	dir := w.t.TempDir()
	for _, file := range f.files {
		text, err := os.ReadFile(file)
		w.check(err)
		w.check(os.WriteFile(filepath.Join(dir, filepath.Base(file)), []byte(edit.Replace(string(text))), 0o600))
	}
	files, err := loader.New([]string{dir}, nil, compile.Options{Steps: steps.Builtin(), Namespace: w.name})
	w.check(err)
	f.programs, err = files.First()
	w.check(err)
}

func (f *flowd) edit() {
	f.edition++
	f.load()
	f.deliver()
}

func (f *flowd) each(do func(*process)) {
	for _, p := range f.processes {
		do(p)
	}
}

func (f *flowd) deliver() { f.each((*process).receive) }
func (f *flowd) start()   { f.each((*process).start) }
func (f *flowd) stop()    { f.each((*process).stop) }

func (f *flowd) kill() {
	f.each(func(p *process) { p.killed.Store(true) })
	f.each((*process).kill)
}

// quiet means that every shard is being run, and none has anything left to do. It ends back-offs first.
func (f *flowd) quiet() bool {
	f.clock.endBackOffs()
	if f.clock.running.Load() > 0 || !f.balanced() {
		return false
	}
	// A report of status may wake the others.
	before := f.sent.Load()
	for _, p := range f.processes {
		if p.running != nil && !p.running.Settled(f.w.t.Context()) {
			return false
		}
	}
	return f.clock.running.Load() == 0 && (f.shards == 0 || f.sent.Load() == before)
}

// balanced reports whether the running processes hold all Leases, in fair shares.
func (f *flowd) balanced() bool {
	if f.shards == 0 {
		return true
	}
	leases := f.w.list(kube.Leases, f.w.name)
	for _, workflow := range f.programs {
		var shares []int
		total := 0
		for _, p := range f.processes {
			if p.running != nil {
				share := len(p.shardsOf(mark.WorkflowOf(workflow), leases))
				shares, total = append(shares, share), total+share
			}
		}
		if total != f.shards || slices.Max(shares)-slices.Min(shares) > 1 {
			return false
		}
	}
	return true
}

// A quickClock tells the real time, and keeps back-offs short so that retries meet the faults that follow.
type quickClock struct {
	controller.SystemClock
	// running counts the back-offs, and ends has a function that ends each.
	running atomic.Int64
	ends    sync.Map
}

func (c *quickClock) Retry(backoff time.Duration, do func()) func() {
	c.running.Add(1)
	finish := func(last func()) {
		if _, pending := c.ends.LoadAndDelete(&do); pending {
			last()
			c.running.Add(-1)
		}
	}
	end := func() { finish(do) }
	c.ends.Store(&do, end)
	timer := time.AfterFunc(min(backoff/2, time.Second), end)
	return func() {
		timer.Stop()
		finish(func() {})
	}
}

// endBackOffs spares a test that waits for flowd from waiting them out.
func (c *quickClock) endBackOffs() {
	for _, end := range c.ends.Range {
		end.(func())()
	}
}

// patience is how long anything may take, on a busy machine.
const patience = time.Minute

func eventually(holds func() bool) bool { return within(patience, 20*time.Millisecond, holds) }

// within checks less often if a check is slow, or the checks would starve what they are waiting for.
func within(limit, every time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); ; {
		began := time.Now()
		if held := holds(); held || time.Now().After(deadline) {
			return held
		}
		<-time.After(max(every, min(2*time.Since(began), time.Second)))
	}
}
