package script

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/transport"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/fieldcheck"
	"flowd.dev/flowd/engine/internal/runtime/replica"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
)

// stateNamespace is the sandbox's default, as it would be for flowd run.
const stateNamespace = "default"

var errNotRunning = errors.New("flowd is not running")

// A runner is the flowd under test. It outlasts stops and kills.
type runner struct {
	options  Options
	sandbox  *sandbox.Sandbox
	clock    *clock
	requests recorder
	installs installs
	calls    outsideCalls
	log      logBuffer
	// fieldChecks is shared by the scripts of one [Params].
	fieldChecks *sync.Map
	// crashRun is nil outside a crash test.
	crashRun *CrashRun

	// inUse is held by the command that is running, and guards the fields below.
	inUse sync.Mutex
	// running is nil while flowd is down, and launch is how it was last started.
	running *instance
	launch  *launch
	// deliveries counts those that the script has sent.
	deliveries int
}

// start loads the workflows and returns once flowd is at rest.
func (r *runner) start(ctx context.Context, l *launch) error {
	files, err := loader.New(l.workflows, r.options.Workflows, l.options)
	if err != nil {
		return err
	}
	programs, err := files.First()
	if err != nil {
		return err
	}
	for _, p := range programs {
		r.rememberFieldChecks(p, fieldcheck.CRDs(programs))
	}
	if err := r.run(ctx, l, files, programs); err != nil {
		return err
	}
	return r.settle(ctx)
}

// rememberFieldChecks spares flowd checking the same program against the same schemas at each restart, which would
// take most of a crash test's time. A result with findings is not kept, since it names the files' paths.
func (r *runner) rememberFieldChecks(p *program.Program, crds []map[string]any) {
	check := p.Decisions
	if check == nil {
		return
	}
	p.Decisions = func(catalog *kinds.Catalog) *typecheck.Decisions {
		key := sha256.Sum256(fmt.Append(nil, p.Digest, crds, catalog.Published))
		if known, ok := r.fieldChecks.Load(key); ok {
			return known.(*typecheck.Decisions)
		}
		found := check(catalog)
		if found.Misread.Len()+found.Others.Len() == 0 {
			r.fieldChecks.Store(key, found)
		}
		return found
	}
}

func (r *runner) run(ctx context.Context, l *launch, files *loader.Loader, programs []*program.Program) error {
	next := &instance{files: files, programs: programs, log: &r.log}
	config := r.sandbox.Config()
	config.Impersonate.UserName = l.user
	config.Wrap(r.requests.wrap)
	config.Wrap(r.installs.wrap)
	if r.crashRun != nil {
		config.Wrap(r.crashRun.wrap(next))
	}
	if l.crashedAfter != nil {
		config.Wrap(next.crashAfterWrites(l.crashedAfter))
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return err
	}
	fields := fieldcheck.New(client)
	if err := fields.Admit(ctx, programs); err != nil {
		return err
	}
	dial := dialer.Anywhere
	if len(programs) == 0 {
		dial = l.hosts.Dial
	}
	options := controller.Options{
		Client: client, StateNamespace: stateNamespace, Clock: r.clock, Dial: r.calls.track(dial),
		Pool: capacity.NewPool(l.memory<<20, runtime.GOMAXPROCS(0)),
		Log:  slog.New(slog.NewTextHandler(next, &slog.HandlerOptions{ReplaceAttr: withoutTime})),
	}
	if !r.clock.virtualOnly {
		options.HungAfter = hungAfter
	}
	if r.crashRun != nil {
		r.crashRun.attach(next, &options)
	}
	next.replica = replica.New(replica.Options{Options: options, Steps: r.options.Steps, Fields: fields})
	r.running, r.launch = next, l
	if len(programs) == 0 {
		return next.replica.RunResources(unrecorded(ctx))
	}
	next.replica.SetFiles(programs)
	return nil
}

func withoutTime(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return attr
}

func (r *runner) stop() {
	if r.running != nil {
		r.running.stop()
		r.running = nil
	}
}

// close is stop for when no command is running.
func (r *runner) close() {
	r.inUse.Lock()
	defer r.inUse.Unlock()
	r.stop()
}

// revive starts a flowd that has been killed again, on the workflows that it was running.
func (r *runner) revive() {
	dead := r.running
	if dead == nil || !dead.killed.Load() {
		return
	}
	programs, _ := dead.replica.Accepted(dead.programs)
	dead.stop()
	if err := r.run(context.Background(), r.launch, dead.files, programs); err != nil {
		fmt.Fprintln(&r.log, "flowd could not start again:", err)
	}
}

// settle waits until flowd has seen all that has happened, and has nothing more to do about it.
func (r *runner) settle(ctx context.Context) error {
	if r.running == nil {
		return nil
	}
	return r.poll(ctx, func() error {
		settled := r.running.replica.Settled(cache.AtRevision(unrecorded(ctx), r.sandbox.Revision))
		if settled && r.installs.ended(ctx, r.sandbox.Config) && !r.running.killed.Load() && !r.clock.endBackOffs(briefPause) {
			return nil
		}
		return errors.New("flowd does not come to rest; its last requests were:\n" + r.requests.last())
	})
}

func (r *runner) await(ctx context.Context, check func() error) error {
	return r.poll(ctx, func() error {
		err := check()
		// One round of retries comes between two checks, so that a check sees each state that flowd rests in.
		if err != nil && r.clock.endBackOffs(anyPause) && r.settle(ctx) == nil {
			err = check()
		}
		return err
	})
}

func (r *runner) poll(ctx context.Context, check func() error) error {
	var last error
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		r.revive()
		err := check()
		if err == nil {
			return nil
		}
		// A check that the deadline cut short says less than the one before.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-r.sandbox.Done():
			return errors.Join(last, r.sandbox.Err())
		case <-time.After(pause):
		}
	}
}

var errCrashed = errors.New("flowd has crashed")

// An instance is flowd from one start until it is stopped or killed.
type instance struct {
	files    *loader.Loader
	programs []*program.Program
	replica  *replica.Replica
	log      io.Writer
	// A killed instance logs nothing, and cannot reach its own cluster. In a crash test it can reach nothing at all.
	killed atomic.Bool
}

func (i *instance) Write(p []byte) (int, error) {
	if i.killed.Load() {
		return len(p), nil
	}
	return i.log.Write(p)
}

// stop waits for no request, as a stand-in that holds one answers only at a later line of the script.
func (i *instance) stop() {
	i.replica.CutCalls()
	i.replica.Stop()
}

// kill logs the reason, as the instance's last line.
func (i *instance) kill(reason ...any) {
	fmt.Fprintln(i, reason...)
	i.killed.Store(true)
}

// send passes a request on, unless the instance has been killed. If the server accepts the request, landed is told
// the status, and reports whether the instance is now dead and so must not see the reply.
func (i *instance) send(next http.RoundTripper, sent *http.Request, landed func(int) bool) (*http.Response, error) {
	if i.killed.Load() {
		return nil, errCrashed
	}
	reply, err := next.RoundTrip(sent)
	if err != nil || reply.StatusCode >= http.StatusMultipleChoices || !landed(reply.StatusCode) {
		return reply, err
	}
	reply.Body.Close()
	return nil, errCrashed
}

// crashAfterWrites implements start --crashing. A write that an earlier instance was killed after is let through,
// or flowd would never get past one that it cannot tell has landed.
func (i *instance) crashAfterWrites(crashedAfter *sync.Map) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(sent *http.Request) (*http.Response, error) {
			return i.send(next, sent, func(status int) (dead bool) {
				request := describeRequest(sent, status)
				if !request.wrote || !isRecorded(sent) {
					return false
				}
				_, repeated := crashedAfter.LoadOrStore(request.line+"\n"+bodyOf(sent), true)
				if !repeated {
					i.kill("crashed after", request.line)
				}
				return !repeated
			})
		})
	}
}
